//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// A breakage is a release with one mistake in its manifests.
type breakage struct {
	class string
	// The mistake replaces what the pattern matches.
	pattern, replacement string
	// halt matches what the class must give as the reason.
	halt string
	// shared is true for a mistake in the webhook, from which no canary protects.
	shared bool
}

var breakages = []breakage{
	{class: "missing-right", pattern: `.*\[configmaps\].*\n`, halt: "probe"},
	{class: "wrong-port", pattern: "targetPort: 9443", replacement: "targetPort: 8443", halt: "webhook", shared: true},
	{class: "lost-binding", pattern: `.*\nkind: RoleBinding\n.*gadget-secrets.*\n.*\n.*\n---\n`, halt: "probe"},
	{
		class: "never-leader", pattern: "--leader-election-namespace=.*",
		replacement: "--leader-election-namespace=kube-system", halt: "holds no Lease",
	},
	{class: "wrong-flag", pattern: "--namespace=", replacement: "--watch-namespace=", halt: "restarted"},
}

// Each class has no waves, and no setting but a probe. So most of the time goes into Stagger's default waits.
func TestNoBrokenVersionPassesTheCanary(t *testing.T) {
	site := newInstallation(t, defaultNamespace)
	site.follow(t, "With Helm")
	world, sources := joinCluster(t)

	// t.Parallel would run only as many at once as there are cores, and the waits would add up.
	var classes sync.WaitGroup
	for _, b := range breakages {
		classes.Go(func() {
			t.Run(b.class, func(t *testing.T) {
				fleet := startGadgetFleet(world.Case(t, b.class), sources)
				releaseBrokenVersion(fleet, b)
				releaseGoodVersion(fleet)
			})
		})
	}
	classes.Wait()
	if !t.Failed() {
		site.removeFully(t, "Uninstall with Helm")
	}
}

func releaseBrokenVersion(f *gadgetFleet, b breakage) {
	mistake := regexp.MustCompile(b.pattern)
	if found := mistake.FindAllString(f.manifest, -1); len(found) != 1 {
		f.T.Fatalf("the pattern matches %q, want one place", found)
	}
	f.Publish(brokenVersion, mistake.ReplaceAllLiteralString(f.manifest, b.replacement))
	if b.shared {
		stop := f.watchWebhook()
		defer func() { expectShortOutage(f.T, stop()) }()
	}
	released := time.Now()
	f.Channel("stable", firstVersion, brokenVersion)

	halted := f.awaitRollout(brokenVersion, api.RolloutHalted)
	f.T.Logf("halted after %s: %s", time.Since(released).Round(time.Second), halted.Message)
	if !regexp.MustCompile(b.halt).MatchString(halted.Message) {
		f.T.Errorf("the reason does not match %q", b.halt)
	}
	f.Eventually(func() error { return f.sharedObjectsAt(firstVersion) })
	f.awaitWebhook()
	for _, namespace := range append([]string{f.pinned}, f.followers...) {
		f.Await(namespace, scenario.On(firstVersion))
		f.awaitWork(namespace, "after-the-halt")
	}
	expectOnlyCanariesHadIt(f, halted, b)
}

func expectShortOutage(t *testing.T, seen webhookOutages) {
	t.Logf("the Service had the wrong port for %s, and a pinned tenant's writes failed for %s",
		seen.wrongPort.length(), seen.failedWrites.length())
	if seen.wrongPort.began.IsZero() {
		t.Error("the Service never had the wrong port, so the release proved nothing")
	}
	for _, o := range []outage{seen.wrongPort, seen.failedWrites} {
		if after := o.ended.Sub(seen.wrongPort.began); o.ongoing || after > 30*time.Second {
			t.Errorf("the webhook was still broken %s after the Service changed, want it back within 30s", after)
			return
		}
	}
}

func expectOnlyCanariesHadIt(f *gadgetFleet, halted api.RolloutStatus, b breakage) {
	var canaries, reached []string
	for _, wave := range halted.Waves {
		canaries = append(canaries, wave.Canaries...)
	}
	for _, namespace := range f.tenants() {
		if slices.Contains(f.Observer.Versions(f.Name, namespace), brokenVersion) {
			reached = append(reached, namespace)
		}
	}
	f.T.Logf("%s ran in %v", brokenVersion, reached)
	want := 1
	if b.shared {
		want = 0
	}
	if len(reached) != want || (want > 0 && !slices.Contains(canaries, reached[0])) {
		f.T.Errorf("want it in %d namespaces, and only among the canaries %v", want, canaries)
	}
}

func releaseGoodVersion(f *gadgetFleet) {
	f.Publish(goodVersion, f.manifest)
	released := time.Now()
	f.Channel("stable", firstVersion, brokenVersion, goodVersion)
	f.awaitRollout(goodVersion, api.RolloutComplete)
	f.T.Logf("%s was complete after %s", goodVersion, time.Since(released).Round(time.Second))
	f.Await(f.pinned, scenario.Runs(firstVersion))
	f.Await(f.paused, scenario.Paused)

	// A right that only the old version had would go with its last copy, so work is tried after that.
	f.SetContext(f.pinned, "")
	f.SetContext(f.paused, "")
	for _, namespace := range f.tenants() {
		f.Await(namespace, scenario.Runs(goodVersion), scenario.UpToDate)
	}
	for _, namespace := range f.tenants() {
		f.awaitWork(namespace, "last")
		f.awaitNoProbe(namespace)
	}
	f.Must(f.sharedObjectsAt(goodVersion))
	f.awaitWebhook()
}
