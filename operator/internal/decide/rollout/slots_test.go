package rollout

import (
	"fmt"
	"testing"
	"time"

	"math/rand/v2"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Members ask for slots, use them and give them back at random, and the class sees each a little late.
func TestNoMoreSlotsAreOutThanTheLimit(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		c, limit := newClass(map[string][]string{"stable": {"1.0.0"}}), 1+random.IntN(3)
		c.Class.Spec.Rollout.MaxConcurrent = new(intstr.FromInt(limit))
		var truth []Member
		for i := range 6 {
			truth = append(truth, follower(fmt.Sprint("canary-", i), "1.0.0"))
		}
		c.Members = append(c.Members, truth...)
		swaps := 0
		for range 300 {
			i := random.IntN(len(truth))
			switch member, slot := &truth[i], c.Record.Slots[truth[i].Namespace]; {
			case random.IntN(2) == 0:
				c.Members[i] = *member
			case member.Slot != 0:
				member.Slot, member.SlotReleased = 0, member.Slot
			case slot != 0 && slot != member.SlotReleased:
				member.Slot, member.WantsSlot = slot, false
				swaps++
			default:
				member.WantsSlot = true
			}
			c.Record = Decide(c.Input, time.Unix(0, 0)).Record
			held := 0
			for _, member := range truth {
				if member.Slot != 0 {
					held++
				}
			}
			if held > limit || len(c.Record.Slots) > limit {
				t.Fatalf("seed %d: %d swaps hold %v, with a limit of %d", seed, held, c.Record.Slots, limit)
			}
		}
		if swaps <= limit {
			t.Errorf("seed %d: only %d swaps got a slot", seed, swaps)
		}
	}
}

func TestAContextThatWasMadeAnewHoldsNoSlot(t *testing.T) {
	c := newClass(map[string][]string{"stable": {"1.0.0"}}, follower("canary", "1.0.0"))
	c.Members[0].WantsSlot = true
	c.Record = Decide(c.Input, time.Unix(0, 0)).Record
	held := len(c.Record.Slots)
	c.Members[0] = Member{Namespace: "canary", Wave: c.Members[0].Wave}
	if left := Decide(c.Input, time.Unix(0, 0)).Record.Slots; held != 1 || len(left) > 0 {
		t.Errorf("of %d slots, %v are left", held, left)
	}
}
