package timing

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestEarliestAndLatestAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		times := make([]time.Time, random.IntN(5))
		for i := range times {
			if random.IntN(3) > 0 {
				times[i] = time.Unix(random.Int64N(10), 0)
			}
		}
		set := slices.DeleteFunc(slices.SortedFunc(slices.Values(times), time.Time.Compare), time.Time.IsZero)
		if len(set) == 0 {
			set = []time.Time{{}}
		}
		if !Earliest(times...).Equal(set[0]) || !Latest(times...).Equal(set[len(set)-1]) {
			t.Errorf("%v has the earliest %v and the latest %v", times, Earliest(times...), Latest(times...))
		}
	}
}

func TestARetryDoublesItsDelayUpToTheLongest(t *testing.T) {
	var retry Retry
	now := time.Unix(100, 0)
	if retry.IsDue(now) {
		t.Error("a retry that nobody asked for is due")
	}
	for _, want := range []time.Duration{3, 6, 10, 10} {
		due := retry.Next(now, Backoff{First: 3, Longest: 10})
		if due.Sub(now) != want || retry.IsDue(now) || !retry.IsDue(due) {
			t.Errorf("it is due after %s, want %s", due.Sub(now), want)
		}
	}
}
