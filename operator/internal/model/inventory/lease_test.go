package inventory

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var podStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func endedPod(kind schema.GroupKind, name string) EndedPod {
	return EndedPod{
		Pod:     Pod{Name: name, Workload: Key{GroupKind: kind, Namespace: "own"}},
		Started: podStart, Finished: podStart.Add(time.Minute),
	}
}

func leaseOf(holder string) Lease {
	return Lease{Namespace: "own", Holder: holder, Acquired: podStart, Renewed: podStart.Add(time.Minute)}
}

func TestWhichLeasesAPodHasLeft(t *testing.T) {
	for name, test := range map[string]struct {
		change                  func(*Lease)
		deployment, statefulSet bool
	}{
		"its name":                       {func(*Lease) {}, true, true},
		"its name and an id":             {func(l *Lease) { l.Holder = "app-0_3f2a" }, true, true},
		"its name and more with hyphens": {func(l *Lease) { l.Holder = "app-0-external" }, true, false},
		"a longer name":                  {func(l *Lease) { l.Holder = "app-01" }, false, false},
		"nobody":                         {func(l *Lease) { l.Holder, l.FreedFrom = "", "app-0" }, false, false},
		"another namespace":              {func(l *Lease) { l.Namespace = "other" }, false, false},
		"renewed in its last second":     {func(l *Lease) { l.Renewed = l.Renewed.Add(time.Second - 1) }, true, true},
		"renewed after its end":          {func(l *Lease) { l.Renewed = l.Renewed.Add(time.Second) }, false, false},
		"never renewed":                  {func(l *Lease) { l.Renewed = time.Time{} }, false, false},
		"acquired before its start":      {func(l *Lease) { l.Acquired = podStart.Add(-1) }, true, false},
	} {
		lease := leaseOf("app-0")
		test.change(&lease)
		for kind, want := range map[schema.GroupKind]bool{Deployment: test.deployment, StatefulSet: test.statefulSet} {
			if got := lease.IsLeftBy(endedPod(kind, "app-0")); got != want {
				t.Errorf("%s, in a %s: left is %t", name, kind.Kind, got)
			}
		}
	}
}

// Tenants choose their namespaces' names, and so a part of the names of pods that share a namespace.
func TestNoStatefulSetsPodLeavesAnothersLease(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	podName := func() string {
		name := "app"
		for range 1 + random.IntN(3) {
			name += []string{"-0", "-1", "0", "-app", "app"}[random.IntN(5)]
		}
		return fmt.Sprint(name, "-", random.IntN(2))
	}
	for range 10_000 {
		ended, holder := podName(), podName()
		lease := leaseOf(holder + []string{"", "_3f2a"}[random.IntN(2)])
		if left := lease.IsLeftBy(endedPod(StatefulSet, ended)); left != (ended == holder) {
			t.Fatalf("pod %s has left the Lease of %s: %t", ended, lease.Holder, left)
		}
	}
}
