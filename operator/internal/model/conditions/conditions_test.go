package conditions

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAtMostOneStateHoldsAndRepeatingItChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var list []metav1.Condition
	for i := range 200 {
		state := []func(string, string) State{Ready, Working, Stalled, Idle}[random.IntN(4)]("Reason", "message")
		now := time.Unix(int64(i), 5)
		first := New(list, 1, now)
		first.State(state)
		list = first.List()
		for _, condition := range list {
			if (condition.Status == metav1.ConditionTrue) != (condition.Type == state.Holds) {
				t.Fatalf("%+v after %+v", condition, state)
			}
		}
		again := New(list, 1, now.Add(time.Hour))
		again.State(state)
		if !reflect.DeepEqual(again.List(), list) {
			t.Fatalf("%+v became %+v", list, again.List())
		}
	}
}

func TestShortenCutsBetweenCharacters(t *testing.T) {
	text := strings.Repeat("aé€😀", 10)
	for limit := 3; limit <= len(text); limit++ {
		got := Shorten(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(text, strings.TrimSuffix(got, "…")) {
			t.Fatalf("limit %d: %q", limit, got)
		}
	}
}
