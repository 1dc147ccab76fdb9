package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// These tell how lost nodes, drains, quotas and rotating Secrets meet a rollout.

func TestASleeperBesideAPodOnADeadNodeWakesDespiteANewVersion(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{}, "a")
	a := w.tenants[0]
	w.letSleep(v1alpha1.SleepWhenSettled, "")
	a.stuck = true
	w.wait(time.Hour)
	a.ghost, a.pod, a.stuck = a.pod, nil, false
	w.wait(time.Minute)
	w.release(sound)
	w.wait(time.Minute)
	w.editObject(a, true)
	w.wait(time.Hour)
	if a.pod == nil {
		w.fail("the sleeper never wakes")
	}
}

func TestASecretStopsNoReplacementThatIsStillStarting(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{secret: true}, &v1alpha1.Rollout{}, "a")
	a := w.tenants[0]
	w.killNode(a)
	w.kubernetes(a) // the replacement exists, and is not ready yet
	w.rotateSecret(a)
	w.pass(a, -1)
	w.wait(time.Hour)
	if a.pod == nil {
		w.fail("no controller for an hour")
	}
}

func TestAVersionStopsNoReplacementThatIsStillStarting(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{}, "a")
	a := w.tenants[0]
	w.flaws["1.0.0"] = neverReady // the replacement pulls its image for a minute
	w.killNode(a)
	w.release(sound)
	w.wait(time.Minute)
	w.flaws["1.0.0"] = sound
	w.wait(time.Hour)
	if a.pod == nil {
		w.fail("no controller for an hour")
	}
}

func TestAShortLackOfRoomHaltsNothing(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{MaxConcurrent: nil}, "a", "b")
	for _, t := range w.tenants {
		t.overQuota, t.quotaUnseen = true, true
	}
	w.release(sound)
	for _, t := range w.tenants {
		for !t.record.Attempt.IsRollback() {
			w.wait(time.Minute)
		}
		w.wait(5 * time.Minute) // the old revision finds no room either
		t.overQuota = false
	}
	w.wait(time.Hour)
	if w.record().Halted("1.1.0") {
		w.fail("a good version is halted")
	}
}

func TestRotationsDoNotPostponeTheRollbackForEver(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{secret: true}, &v1alpha1.Rollout{}, "a")
	a := w.tenants[0]
	w.release(neverReady)
	for range 15 {
		w.wait(8 * time.Minute)
		if a.record.Revision.Version == "1.0.0" {
			return
		}
		w.rotateSecret(a)
	}
	w.fail("down for two hours on a version that is never ready")
}

func TestARotationDuringTheRollbackStillSettlesTheCure(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{secret: true}, &v1alpha1.Rollout{}, "a", "b")
	w.release(unschedulable)
	for _, t := range w.tenants {
		for !t.record.Attempt.IsRollback() || t.pod == nil || t.pod.revision.Version != "1.0.0" {
			if t.record.Attempt.IsRollback() {
				w.kubernetes(t)
				w.pass(t, -1)
			} else {
				w.step(time.Minute)
				w.pass(t, -1)
			}
		}
		w.rotateSecret(t)
		w.pass(t, -1)
	}
	w.wait(time.Hour)
	if !w.record().Halted("1.1.0") {
		w.fail("a version that failed in two namespaces is not halted")
	}
}

func TestARotationBeforeTheCheckFailsAndThenAPauseLetNothingThrough(t *testing.T) {
	w, broken := soakingABrokenVersion(t)
	w.rotateSecret(broken)
	w.catchUp()
	broken.object.sabotaged = true
	w.wait(3 * time.Minute)
	w.setPaused(broken, true)
	w.wait(time.Hour)
	if w.tenants[2].record.Revision.Version != "1.0.0" {
		w.fail("production has the version that broke the canary")
	}
}

func TestARollbackBehindADeadNodeLetsNothingThroughAndSaysSo(t *testing.T) {
	w := checkedWorld(t)
	broken := w.tenants[0]
	w.editObject(w.tenants[1], false)
	w.release(breaksObjects)
	w.catchUp()
	w.killNode(broken)
	for range 40 {
		w.wait(3 * time.Minute)
	}
	if rest := w.rollouts[0].Waves[1]; !rest.Unproved || !strings.Contains(rest.WaitingFor, broken.name) {
		w.fail("the next wave waits for %s", rest.WaitingFor)
	}
	broken.ghost = nil
	w.settle()
	w.expectHalts("1.1.0")
}

func TestRotationsDoNotKeepAGoodVersionFromItsProof(t *testing.T) {
	spec := &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"canary*"}, Soak: "1h"}}}
	w := newWorldOf(t, 0, packageShape{secret: true}, spec, "canary", "prod")
	w.release(sound)
	for range 20 {
		w.wait(45 * time.Minute)
		w.rotateSecret(w.tenants[0])
	}
	if w.tenants[1].record.Revision.Version != "1.1.0" {
		w.fail("prod still waits after 15 hours")
	}
}

func TestALateDrainIsNotTheVersionsFault(t *testing.T) {
	w, canary, _ := canaryAndProd(t)
	w.release(neverReady) // stands for a pod that needs six minutes to start
	w.wait(5 * time.Minute)
	w.evict(canary)
	w.wait(5 * time.Minute)
	if canary.record.Revision.Version != "1.1.0" {
		w.fail("rolled back although no pod had more than five of the ten minutes")
	}
}
