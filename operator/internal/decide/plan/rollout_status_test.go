package plan_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// These tests are about what a rollout's status says, and not about what the rollout does.

func soakedCanary(later ...v1alpha1.Wave) *v1alpha1.Rollout {
	canary := v1alpha1.Wave{Name: "canary", Namespaces: []string{"dev"}, Soak: "30m"}
	return &v1alpha1.Rollout{Waves: append([]v1alpha1.Wave{canary}, later...)}
}

func (w *world) expectNobodyIsAsked() {
	w.t.Helper()
	for _, status := range w.rollouts {
		if status.Command != "" ||
			slices.ContainsFunc(status.Waves, func(wave v1alpha1.WaveStatus) bool { return wave.NeedsApproval }) {
			w.fail("an approval is asked for: %+v", status)
		}
	}
}

func TestAnInterruptedSoakIsNotCompleteThoughNobodyWaits(t *testing.T) {
	w := newWorld(t, 0, soakedCanary(), "dev")
	good := w.release(sound)
	w.runFor(5)
	w.pauseAll(true, "dev")
	w.runFor(60)
	w.expectRollout(good, v1alpha1.RolloutProgressing, "proof, because no Context of wave canary has proved it")
	w.expectNobodyIsAsked()
	w.pauseAll(false, "dev")
	w.runFor(40)
	w.expectRollout(good, v1alpha1.RolloutComplete, "")
}

func TestARolloutBeforeAnEmptyManualWaveStaysComplete(t *testing.T) {
	w := newWorld(t, 0, soakedCanary(v1alpha1.Wave{Name: "prod", Approval: v1alpha1.ApprovalManual}), "dev")
	good := w.release(sound)
	for _, paused := range []bool{false, true} {
		w.pauseAll(paused, "dev")
		w.runFor(40)
		w.expectRollout(good, v1alpha1.RolloutComplete, "")
		w.expectNobodyIsAsked()
	}
}

func TestACanaryThatWasRolledBackDoesNotWaitForItsSoak(t *testing.T) {
	w := newWorld(t, 0, soakedCanary(), "dev", "prod")
	good, dev := w.release(sound), w.tenant("dev")
	w.runFor(1)
	w.sabotage(dev, true)
	w.runFor(5)
	w.expectRollout(good, v1alpha1.RolloutProgressing, "a rollback to show whether the change is to blame")
	w.expectCondition(dev, v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonRolledBack,
		"finding out whether the rollback has cured that")
	if failure := w.rollouts[0].Waves[0].Failure; !strings.HasPrefix(failure, "in dev, ") {
		w.fail("the wave gives the cause %q", failure)
	}
}

func TestSettingsThatHaveFailedSomewhereStayListed(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{MaxFailures: 5, Waves: []v1alpha1.Wave{{Name: "all", Soak: "30m"}}}, "a", "b")
	settings := w.changeSettings(sound, true)
	w.runFor(3)
	w.sabotage(w.tenant("a"), true)
	w.runFor(90)
	w.expectRollout(settings, v1alpha1.RolloutComplete, "")
	if wave := w.rollouts[len(w.rollouts)-1].Waves[0]; wave.Failed != 1 || wave.Failure == "" {
		w.fail("got %+v", w.rollouts)
	}
}
