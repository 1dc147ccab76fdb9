package plan_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// pinnedTo gives a world with the versions 1.0.0 to 1.3.0, in which prod runs its pin.
func pinnedTo(t *testing.T, pin string) (*world, *tenant) {
	w := newWorld(t, 1,
		&v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"canary"}, Soak: "5m"}}},
		"canary", "prod")
	for range 3 {
		w.release(sound)
		w.settle()
	}
	prod := w.tenants[1]
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Version = pin })
	w.settle()
	return w, prod
}

func (w *world) wantPod(t *tenant, version string) {
	w.t.Helper()
	got := ""
	if t.pod != nil {
		got = t.pod.revision.Version
	}
	if got != version {
		w.fail("%s has a pod of %q, want %q: %+v", t.name, got, version, t.context.Status)
	}
}

func TestAnExcludedPinGivesWayToTheNearestAllowedVersion(t *testing.T) {
	for _, c := range []struct{ pin, allowed, want string }{
		{"1.1.0", "!=1.1.0", "1.2.0"},
		{"~1.1", "!=1.1.0", "1.2.0"},
		{"1.1.0", "1.0.0 || 1.3.0", "1.3.0"},
		{"1.2.0", "<1.2.0", "1.1.0"},
	} {
		w, prod := pinnedTo(t, c.pin)
		before := prod.pod.revision.Version
		w.allow(c.allowed)
		w.settle()
		w.wantPod(prod, c.want)
		status := prod.context.Status
		saysWhy := func(i v1alpha1.IgnoredSetting) bool { return strings.Contains(i.Message, "is not in force") }
		if status.Phase != v1alpha1.PhaseRunning || !slices.ContainsFunc(status.Ignored, saysWhy) {
			w.fail("the status does not say why the pin is not in force: %+v", status)
		}
		// It is still a pin, so it follows no release, and it holds again once it may.
		w.release(sound)
		w.settle()
		w.wantPod(prod, c.want)
		w.allow("")
		w.settle()
		w.wantPod(prod, before)
	}
}

func TestAnExcludedPinGoesOnIfTheNearestVersionIsBroken(t *testing.T) {
	w := newWorld(t, 1, &v1alpha1.Rollout{}, "a")
	a := w.tenants[0]
	w.editSpec(a, func(spec *v1alpha1.ContextSpec) { spec.Version = "1.0.0" })
	for _, flaw := range []flaw{neverReady, sound} {
		w.release(flaw)
		w.settle()
	}
	w.allow(">=1.1.0")
	w.settle()
	w.wantPod(a, "1.2.0")
}

func TestAnExcludedPinWaitsForItsWaveAndWindowButDoesNotStartAgain(t *testing.T) {
	w, prod := pinnedTo(t, "1.3.0")
	w.release(sound)
	w.allow("!=1.3.0")
	w.catchUp()
	w.wantPod(prod, "1.3.0")

	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Paused = true })
	w.catchUp()
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Paused = false })
	w.catchUp()
	w.wantPod(prod, "")
	w.settle()
	w.wantPod(prod, "1.4.0")

	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) {
		spec.Windows = []v1alpha1.Window{{Kind: "deny", Blocks: "Upgrades", Start: "2020-01-01T00:00:00Z"}}
	})
	w.allow("<1.3.0")
	w.settle()
	w.wantPod(prod, "1.4.0")
	waits := meta.FindStatusCondition(prod.context.Status.Conditions, v1alpha1.ConditionUpToDate)
	if waits.Reason != v1alpha1.ReasonUpgradeWindowClosed {
		w.fail("it waits for %+v", waits)
	}
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Windows = nil })
	w.settle()
	w.wantPod(prod, "1.2.0")
}

func TestANewPinToAnExcludedVersionMovesNothing(t *testing.T) {
	w, prod := pinnedTo(t, "1.3.0")
	w.allow("!=1.1.0")
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Version = "1.1.0" })
	w.settle()
	w.wantPod(prod, "1.3.0")
	if prod.context.Status.Phase != v1alpha1.PhaseStalled {
		w.fail("the mistake is not reported: %+v", prod.context.Status)
	}
}

func TestAPauseOutlastsItsClass(t *testing.T) {
	// The operator may have got no further than the scale-down.
	for _, writes := range []int{1, -1} {
		w := newWorld(t, 1, &v1alpha1.Rollout{}, "a")
		a := w.tenants[0]
		w.class.Spec.Paused = true
		w.pass(a, writes)
		w.classGone = true
		w.elapse(deadline)
		w.wantPod(a, "")

		w.classGone, w.class.Spec.Paused = false, false
		w.settle()
		w.wantPod(a, "1.0.0")
	}
}

func TestATenantsOwnPauseEndsWithoutTheClassUnlessThatWasPausedToo(t *testing.T) {
	for classPaused, want := range map[bool]string{false: "1.0.0", true: ""} {
		w := newWorld(t, 1, &v1alpha1.Rollout{}, "a")
		a := w.tenants[0]
		a.context.Spec.Paused = true
		w.settle()
		w.class.Spec.Paused = classPaused
		w.settle()
		w.classGone, a.context.Spec.Paused = true, false
		w.elapse(deadline)
		w.wantPod(a, want)
	}
}
