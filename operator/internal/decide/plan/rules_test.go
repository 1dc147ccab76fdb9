package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Each test here is one rule, told as a short story in the model of world_test.go. The invariants of
// the simulation are checked along the way.

// canaryAndProd gives a class whose wave "canary" soaks for five minutes before the wave "rest".
func canaryAndProd(t *testing.T, namespaces ...string) (w *world, canary, prod *tenant) {
	spec := &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"canary*"}, Soak: "5m"}}}
	w = newWorld(t, 0, spec, append(namespaces, "canary", "prod")...)
	return w, w.tenant("canary"), w.tenant("prod")
}

func (w *world) tenant(name string) *tenant {
	return w.tenants[slices.IndexFunc(w.tenants, func(t *tenant) bool { return t.name == name })]
}

func (w *world) expectRuns(t *tenant, version, settings string) {
	w.t.Helper()
	want := (record.Subjects{Version: version, Settings: settings})
	if t.pod == nil || !t.pod.Ready || t.pod.revision.Subjects() != want {
		w.fail("%s has the pod %+v, want a ready one of %v", t.name, t.pod, want)
	}
}

// expectCondition wants a condition with a reason, and the words in its message.
func (w *world) expectCondition(t *tenant, conditionType string, status metav1.ConditionStatus, reason, words string) {
	w.t.Helper()
	found := meta.FindStatusCondition(t.context.Status.Conditions, conditionType)
	if found.Status != status || found.Reason != reason || !strings.Contains(found.Message, words) {
		w.fail("%s has %+v, want %s with %s and %q", t.name, found, status, reason, words)
	}
}

func (w *world) expectRollout(subject string, state v1alpha1.RolloutState, words string) {
	w.t.Helper()
	if !slices.ContainsFunc(w.rollouts, func(r v1alpha1.RolloutStatus) bool {
		return r.Version == subject && r.State == state && strings.Contains(r.Message, words)
	}) {
		w.fail("the rollouts are %+v, want %s to be %s with %q", w.rollouts, subject, state, words)
	}
}

func (w *world) expectHalts(subjects ...string) {
	w.t.Helper()
	if got := slices.Sorted(slices.Values(w.record().HaltedIDs())); !slices.Equal(got, subjects) {
		w.fail("halted are %v, want %v", got, subjects)
	}
}

func (w *world) wait(duration time.Duration) {
	w.catchUp()
	w.step(duration)
	w.catchUp()
}

func TestAPauseIsReportedOnlyOnceThePodIsGone(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	prod.stuck = true
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Paused = true })
	w.catchUp()
	w.expectCondition(prod, v1alpha1.ConditionPaused, metav1.ConditionFalse, v1alpha1.ReasonStopping, "waiting for pod")
	w.settle()
	w.expectCondition(prod, v1alpha1.ConditionPaused, metav1.ConditionTrue, v1alpha1.ReasonPaused, "spec.paused")
}

func TestARequestThatCannotBeMetChangesNothing(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	w.editSpec(prod, func(spec *v1alpha1.ContextSpec) { spec.Version = "9.9.9" })
	w.settle()
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.expectCondition(prod, v1alpha1.ConditionStalled, metav1.ConditionTrue,
		v1alpha1.ReasonVersionNotFound, "available: 1.0.0")
}

func TestAVersionReachesTheNextWaveAfterItsSoak(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.release(sound)
	w.wait(4 * time.Minute)
	w.expectRuns(canary, "1.1.0", "cfg-0")
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.wait(time.Minute)
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestABadVersionIsRolledBackAndHalted(t *testing.T) {
	for _, flaw := range []flaw{neverReady, crashes, isEvicted} {
		w, canary, prod := canaryAndProd(t)
		w.release(flaw)
		w.settle()
		w.expectHalts("1.1.0")
		w.expectRuns(canary, "1.0.0", "cfg-0")
		w.expectRuns(prod, "1.0.0", "cfg-0")
		if available := prod.context.Status.AvailableVersions; !slices.Equal(available, []string{"1.0.0"}) {
			t.Errorf("a tenant is offered %v", available)
		}
	}
}

func TestASoakBeginsAnewWithANewPod(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.release(sound)
	w.wait(4 * time.Minute)
	w.evict(canary)
	w.wait(4 * time.Minute)
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.wait(time.Minute)
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestASoakStandsStillDuringAPause(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.release(sound)
	w.wait(4 * time.Minute)
	w.editSpec(canary, func(spec *v1alpha1.ContextSpec) { spec.Paused = true })
	w.wait(time.Hour)
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.editSpec(canary, func(spec *v1alpha1.ContextSpec) { spec.Paused = false })
	w.wait(time.Minute)
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestAWaveThatLosesItsMembersHasProvedNothing(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.release(neverReady)
	w.catchUp()
	w.deleteContext(canary)
	w.settle()
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.expectRollout("1.1.0", v1alpha1.RolloutProgressing, "wave canary has a soak but no Context")
}

func TestAnEditDuringASoakKeepsTheGoodRevision(t *testing.T) {
	w, canary, _ := canaryAndProd(t)
	w.release(sound)
	w.wait(time.Minute)
	w.editSpec(canary, func(spec *v1alpha1.ContextSpec) { spec.Values = map[string]string{"MODE": "fine"} })
	w.catchUp()
	if good := canary.context.Status.LastKnownGood; good.Version != "1.0.0" {
		t.Errorf("a rollback would lead to %v, which has not soaked", good)
	}
}

func TestGoingBackToEarlierSettingsTakesTheWavesAgain(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	patched := w.changeSettings(sound, true)
	w.settle()
	w.release(needsPatch)
	w.settle()
	w.useSettings("cfg-0")
	w.settle()
	w.expectHalts("cfg-0")
	w.expectRuns(canary, "1.1.0", patched)
	if takes := prod.takes; len(takes) > 0 {
		t.Errorf("prod took %v", takes)
	}
}

func TestAVersionAndSettingsThatWereProvedTogetherMoveOnTogether(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	w.release(needsPatch)
	patched := w.changeSettings(sound, true)
	w.settle()
	w.expectRuns(prod, "1.1.0", patched)
	if len(prod.takes) != 1 {
		t.Errorf("prod took %v, want one swap", prod.takes)
	}
}

func TestSettingsAreNotProvedByAnotherVersion(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.editSpec(canary, func(spec *v1alpha1.ContextSpec) { spec.Version = "1.0.0" })
	w.approve("rest", w.release(sound))
	w.settle()
	changed := w.changeSettings(sound, false)
	w.settle()
	w.expectRuns(canary, "1.0.0", changed)
	w.expectRuns(prod, "1.1.0", "cfg-0")
	w.expectRollout(changed, v1alpha1.RolloutProgressing, "together with version 1.1.0")
}

func TestAVersionIsNotBlamedForBadSettings(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	w.release(sound)
	bad := w.changeSettings(neverReady, false)
	w.settle()
	w.expectHalts(bad)
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestAHaltedVersionIsTriedAgainWithOtherSettingsOnly(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	w.release(needsPatch)
	w.settle()
	w.expectHalts("1.1.0")
	w.changeSettings(sound, false)
	w.settle()
	w.expectHalts("1.1.0")
	w.useSettings("cfg-0")
	w.catchUp()
	w.expectHalts("1.1.0")
	patched := w.changeSettings(sound, true)
	w.settle()
	w.expectHalts()
	w.expectRuns(prod, "1.1.0", patched)
}

func TestARetryLiftsOneHalt(t *testing.T) {
	w, _, _ := canaryAndProd(t)
	for range 3 {
		w.release(neverReady)
		w.settle()
	}
	w.class.Spec.Rollout.Hold = true
	w.retry("")
	w.catchUp()
	w.expectHalts("1.1.0", "1.2.0")
	w.retry("v1.1.0")
	w.catchUp()
	w.expectHalts("1.2.0")
}

func TestPodsThatAreNeverScheduledCountInTheSecondNamespace(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{}, "a", "b", "c", "d")
	mistyped := w.changeSettings(unschedulable, false)
	w.settle()
	w.expectHalts(mistyped)
	if tried := slices.DeleteFunc(w.withContext(), func(t *tenant) bool { return len(t.takes) == 0 }); len(tried) != 2 {
		t.Errorf("%d namespaces went down, want 2", len(tried))
	}
}

func TestARolloutThatFailedEverywhereIsNoSuccess(t *testing.T) {
	for _, spec := range []*v1alpha1.Rollout{{MaxFailures: 100}, {MaxFailures: 100, FirstSoak: "5m"}} {
		w := newWorld(t, 0, spec, "a", "b")
		w.release(unschedulable)
		w.settle()
		w.expectRollout("1.1.0", v1alpha1.RolloutFailed, "a, b")
	}
}

func TestNewContextsHoldUpNoWave(t *testing.T) {
	w, _, prod := canaryAndProd(t, "canary-preview")
	preview := w.tenant("canary-preview")
	w.deleteContext(preview)
	w.settle()
	w.release(sound)
	w.wait(4 * time.Minute)
	w.createContext(preview)
	w.wait(time.Minute)
	w.expectRuns(prod, "1.1.0", "cfg-0")
}

func TestAContextThatIsDeletedInMidSwapFreesItsSlot(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{}, "a", "b")
	first := w.tenant("a")
	first.stuck = true
	w.release(sound)
	w.catchUp()
	w.deleteContext(first)
	w.catchUp()
	w.expectRuns(w.tenant("b"), "1.1.0", "cfg-0")
}

func TestLostRecordsLetNoHaltedSettingsThrough(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	bad := w.changeSettings(neverReady, false)
	w.settle()
	before := prod.pod
	w.loseRecord(canary)
	w.loseRecord(prod)
	w.loseClassRecord()
	w.settle()
	w.expectHalts(bad)
	w.expectRuns(canary, "1.0.0", "cfg-0")
	if prod.pod != before {
		t.Error("prod was restarted")
	}
}

func TestARecordThatIsLostInMidSwapStillRollsBack(t *testing.T) {
	w, canary, prod := canaryAndProd(t)
	w.release(neverReady)
	w.catchUp()
	w.loseRecord(canary)
	w.settle()
	w.expectRuns(canary, "1.0.0", "cfg-0")
	w.expectRuns(prod, "1.0.0", "cfg-0")
	w.expectRollout("1.1.0", v1alpha1.RolloutProgressing, "no Context of wave canary has proved it")
}

func TestAManagerThatKeepsScalingToZeroIsNamed(t *testing.T) {
	w, _, prod := canaryAndProd(t)
	starts := 0
	for range 60 {
		if scale := *prod.workload.Scale; scale.Replicas > 0 {
			scale.Replicas, scale.ScaledBy, starts = 0, "downscaler", starts+1
			prod.setScale(scale)
		}
		w.step(time.Second)
	}
	w.expectCondition(prod, v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonFieldConflict,
		`"downscaler" keeps changing /spec/replicas`)
	if starts > 6 {
		t.Errorf("%d starts in a minute", starts)
	}
	w.settle()
	w.expectCondition(prod, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonRunning, "")
}
