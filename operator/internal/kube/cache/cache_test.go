package cache

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Answers to writes, late watch events and new lists arrive in any order. The cache must end as
// the cluster is, and never show a state older than a write whose answer it has had.
func TestACacheConvergesAndNeverForgetsAWrite(t *testing.T) {
	type event struct {
		object  *corev1.ConfigMap
		deleted bool
	}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := New(Options[corev1.ConfigMap]{
			Reduce: Whole[corev1.ConfigMap],
			Groups: func(*corev1.ConfigMap) []string { return []string{"all"} },
		})
		watch := feed[corev1.ConfigMap]{m}
		var live *corev1.ConfigMap
		var events []event
		var answers []*corev1.ConfigMap
		version, floor := 1, ""
		deliver := func() {
			if next := events[0]; next.deleted {
				_ = watch.Delete(next.object)
			} else {
				_ = watch.Update(next.object)
			}
			events = events[1:]
		}
		for range 40 {
			switch step := random.IntN(10); {
			case step < 4:
				version++
				next := &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{
						Name:            "a",
						UID:             types.UID(fmt.Sprint(version)),
						ResourceVersion: fmt.Sprint(version),
					},
				}
				if live != nil {
					next.UID = live.UID
				}
				deleted := live != nil && step == 0
				events, live = append(events, event{next, deleted}), next
				if deleted {
					live = nil
				} else {
					answers = append(answers, next)
				}
			case step < 6 && len(answers) > 0:
				m.Put(answers[0])
				floor, answers = answers[0].ResourceVersion, answers[1:]
			case step < 9 && len(events) > 0:
				deliver()
			case step == 9:
				var list []any
				events = nil
				if live != nil {
					list = append(list, live)
				}
				_ = watch.Replace(list, fmt.Sprint(version))
			}
			if got := m.Get("", "a"); got != nil && floor != "" && newer(floor, got.ResourceVersion) {
				t.Fatalf("seed %d: shows version %s after writing %s", seed, got.ResourceVersion, floor)
			}
		}
		for len(events) > 0 {
			deliver()
		}
		for _, late := range answers {
			m.Put(late)
		}
		if got := m.Get("", "a"); got != live || (len(m.Group("all")) == 1) != (live != nil) {
			t.Fatalf("seed %d: ends with %v, want %v", seed, got, live)
		}
	}
}
