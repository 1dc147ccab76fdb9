package main

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestTheRuntimesMemoryLimitFollowsThePods(t *testing.T) {
	for name, test := range map[string]struct {
		pod, runtime string
		want         int64
		refused      bool
	}{
		"a pod's limit":      {pod: "1000000000", want: 800_000_000},
		"outside a pod":      {want: math.MaxInt64},
		"the admin's own":    {pod: "1000000000", runtime: "900MiB", want: math.MaxInt64},
		"a limit with units": {pod: "1Gi", want: math.MaxInt64, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
			t.Setenv(podLimitVariable, test.pod)
			t.Setenv("GOMEMLIMIT", test.runtime)
			err := tuneMemory(t.Context())
			if got := debug.SetMemoryLimit(-1); got != test.want || (err != nil) != test.refused {
				t.Errorf("the limit is %d with error %v, want %d", got, err, test.want)
			}
		})
	}
}

func TestALargeHeapIsCollectedMoreEagerly(t *testing.T) {
	for live, want := range map[uint64]int{0: 70, 8 << 20: 70, 12 << 20: 50, 200 << 20: 35} {
		if got := gcPercentFor(live); got != want {
			t.Errorf("with %d bytes in use, the heap may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
