package plan_test

import (
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func (w *world) pauseAll(paused bool, names ...string) {
	for _, name := range names {
		w.setPaused(w.tenant(name), paused)
	}
}

func (w *world) expectTakenByAtMost(version string, limit int) {
	w.t.Helper()
	if got := w.tookVersion(version); len(got) > limit {
		w.fail("%s has run in %v: %+v", version, got, w.rollouts)
	}
}

func TestACanaryWithoutObjectsProvesNothingForThoseThatAreAway(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d", "e")
	w.editObject(w.tenant("a"), false)
	w.pauseAll(true, "b", "c", "d", "e")
	w.settle()
	bad := w.release(breaksObjects)
	w.runFor(10)
	w.pauseAll(false, "b", "c", "d", "e")
	w.runFor(30)
	w.expectTakenByAtMost(bad, 3)
}

func TestAWaveThatIsAddedDuringAFirstSoakOpensNoOther(t *testing.T) {
	for _, soak := range []v1alpha1.Duration{"", "30m"} {
		t.Run("soak="+string(soak), func(t *testing.T) {
			w := canaryWorld(t, 0, nil, "a", "b", "c", "d", "e")
			bad := w.release(breaksObjects)
			w.runFor(1)
			w.class.Spec.Rollout.Waves = []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"a"}, Soak: soak}}
			w.editClass("admin declares a canary wave")
			w.runFor(30)
			w.expectTakenByAtMost(bad, 2)
		})
	}
}

func TestTheLeaderCheckHoldsForACanaryThatWasPaused(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{elects: true}, &v1alpha1.Rollout{
		Waves: []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"dev"}, Soak: "5m"}},
	}, "dev", "prod")
	w.pauseAll(true, "dev")
	w.settle()
	bad := w.release(neverLeads)
	w.runFor(1)
	w.pauseAll(false, "dev")
	w.runFor(30)
	w.expectTaken(bad, "dev")
}

func TestTheLeaderCheckHoldsForACanaryWhosePodHasJustBeenReplaced(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	a := w.tenant("a")
	w.renewLease(a)
	w.evict(a)
	// The new pod waits for the old one's Lease to run out.
	w.shape.elects = false
	bad := w.release(neverLeads)
	w.catchUp()
	w.shape.elects = true
	w.runFor(30)
	w.expectTaken(bad, "a")
}

func TestADoubtOutlastsItsContextsNextSoak(t *testing.T) {
	for name, then := range map[string]func(*world, *tenant){
		"secret":   (*world).rotateSecret,
		"deletion": (*world).deleteContext,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldOf(t, 1, packageShape{secret: true}, checkedWorld(t).class.Spec.Rollout,
				"canary-1", "canary-2", "rest")
			next, doubter := w.release(sound), w.tenant("canary-2")
			w.runFor(1)
			w.editObject(doubter, true)
			w.sabotage(doubter, true)
			w.settle()
			w.expectRollout(next, v1alpha1.RolloutProgressing, "the soak in canary-2 ended in doubt")
			then(w, doubter)
			w.settle()
			w.expectTaken(next, "canary-1", "canary-2")
		})
	}
}

func TestAnEditAfterADoubtfulFirstSoakProvesNothing(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{secret: true}, &v1alpha1.Rollout{
		FirstSoak: "5m", Checks: &v1alpha1.Checks{Probe: thingProbe()},
		Waves: []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"dev"}}},
	}, "dev", "prod-1", "prod-2")
	bad, dev := w.release(failsNewWork), w.tenant("dev")
	w.runFor(1)
	clear(dev.probes)
	w.settle()
	w.expectTaken(bad, "dev")
	w.rotateSecret(dev)
	w.settle()
	w.expectTaken(bad, "dev")
}

func TestSettingsReachManyPastAVersionThatWaitsForAnAdmin(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d", "e", "f", "g")
	w.release(sound)
	for _, name := range []string{"a", "b", "c"} {
		w.runFor(1)
		w.pauseAll(true, name)
	}
	settings := w.changeSettings(sound, false)
	w.runFor(60)
	if got := w.tenant("g").template.Settings; got != settings {
		w.fail("g runs %s: %+v", got, w.rollouts[len(w.rollouts)-1].Message)
	}
}

func TestAnApprovalToBeginIsNoneForFailedCanaries(t *testing.T) {
	w := newWorld(t, 0, &v1alpha1.Rollout{
		FirstSoak: "5m", MaxFailures: 3,
		Waves: []v1alpha1.Wave{{Name: "all", Namespaces: []string{"*"}, Approval: v1alpha1.ApprovalManual}},
	}, "a", "b", "c", "d", "e")
	bad := w.release(crashes)
	w.approve("all", bad)
	w.settle()
	w.expectTakenByAtMost(bad, 4)
}

func TestStatusSaysThatACanaryIsNotReady(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b")
	w.release(neverLeads)
	w.runFor(9)
	if message := w.rollouts[0].Message; strings.Contains(message, "to run it alone") {
		w.fail("a has held no Lease for 9 minutes, and status says: %s", message)
	}
}

func TestAPauseOfTheClassDoesNotMakeItsCanaryOverdue(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	good := w.release(sound)
	w.runFor(1)
	w.class.Spec.Paused = true
	w.editClass("admin pauses the class")
	w.runFor(60)
	w.class.Spec.Paused = false
	w.editClass("admin resumes the class")
	w.runFor(1)
	w.expectTaken(good, "a")
}

func TestANewContextProvesNoLeader(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{elects: true}, &v1alpha1.Rollout{
		Waves: []v1alpha1.Wave{{Name: "dev", Namespaces: []string{"dev"}, Soak: "5m"}},
	}, "dev", "prod")
	w.deleteContext(w.tenant("dev"))
	w.settle()
	bad := w.release(neverLeads)
	w.runFor(1)
	w.createContext(w.tenant("dev"))
	w.runFor(30)
	w.expectTaken(bad, "dev")
}

func TestWithoutAProbeNewWorkThatFailsLeavesTheVersionInDoubt(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d")
	bad := w.release(failsNewWork)
	for _, name := range []string{"a", "b", "c"} {
		w.runFor(1)
		w.editObject(w.tenant(name), true)
		w.runFor(14)
	}
	w.settle()
	w.expectTaken(bad, "a", "b", "c")
	w.expectRollout(bad, v1alpha1.RolloutProgressing, "waits for approval")
}

func TestAVersionThatEndedInDoubtEverywhereIsNotComplete(t *testing.T) {
	w := canaryWorld(t, 0, &v1alpha1.Checks{Probe: thingProbe()}, "a")
	next := w.release(failsNewWork)
	w.runFor(1)
	clear(w.tenant("a").probes)
	w.settle()
	w.expectRollout(next, v1alpha1.RolloutProgressing, "no canary of wave rest has proved it: a (check probe")
	w.approve("rest", next)
	w.settle()
	w.expectRollout(next, v1alpha1.RolloutComplete, "")
}

func TestOneTenantThatIsAwayHoldsUpNobodyWithoutObjects(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c")
	w.editObject(w.tenant("a"), false)
	w.editObject(w.tenant("b"), false)
	w.pauseAll(true, "c")
	w.settle()
	good := w.release(sound)
	w.runFor(11)
	w.expectTaken(good, "a", "b")
	w.expectRollout(good, v1alpha1.RolloutComplete, "")
	if w.counting {
		w.fail("the objects are watched for a tenant that is away")
	}
	w.pauseAll(false, "c")
	w.runFor(1)
	w.expectRollout(good, v1alpha1.RolloutProgressing, "its canary c")
}

func TestAnApprovalReachesAContextThatHasMissedItsTurn(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d")
	a := w.tenant("a")
	a.renders = slow
	good := w.release(sound)
	w.runFor(10)
	a.renders = noFault
	for _, name := range []string{"b", "c", "d"} {
		w.runFor(1)
		w.pauseAll(true, name)
	}
	w.runFor(5)
	w.approve("rest", good)
	w.runFor(60)
	if a.template.Version != good {
		w.fail("a runs %s: %s\n%s", a.template.Version, w.rollouts[0].Message, w.describeContexts())
	}
}

func TestAnApprovalReachesACanaryThatTriesAgain(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a", "b", "c", "d")
	a, good := w.tenant("a"), w.release(sound)
	w.runFor(1)
	w.sabotage(a, true)
	w.runFor(3)
	for _, name := range []string{"b", "c"} {
		w.pauseAll(true, name)
		w.runFor(1)
	}
	w.runFor(15)
	w.expectRollout(good, v1alpha1.RolloutProgressing, "no canary of wave rest has proved it")
	w.pauseAll(true, "d")
	w.tenantRetries(a)
	w.runFor(1)
	w.approve("rest", good)
	w.runFor(60)
	if a.template.Version != good {
		w.fail("a runs %s: %s\n%s", a.template.Version, w.rollouts[0].Message, w.describeContexts())
	}
}

func TestSettingsThatOnlyChangeARoleGetACanaryAfterAnUpgradeOfStagger(t *testing.T) {
	w := newWorldOf(t, 0, packageShape{tried: true}, &v1alpha1.Rollout{FirstSoak: "5m"}, "a", "b")
	for _, tenant := range w.tenants {
		stored := tenant.record
		stored.Revision.OwnRoles, stored.LastKnownGood.OwnRoles, tenant.template.OwnRoles = false, false, false
		stored.Objects[0].Hash, stored.Objects[0].Workload.PodHash = stored.Revision.ID(), stored.Revision.ID()
	}
	w.settle()
	w.onlyRights = w.changeSettings(sound, false)
	w.runFor(2)
	a, b := w.tenant("a").record, w.tenant("b").record
	if !a.Attempt.InSoak() || !a.Revision.OwnRoles || b.Revision.Settings == w.onlyRights {
		w.fail("a has %+v, and b has %+v", a.Revision, b.Revision)
	}
}

func TestAContextThatWavesSkipStillLeavesAnExcludedVersion(t *testing.T) {
	w := canaryWorld(t, 0, nil, "a")
	w.breakWindows(w.tenant("a"), true)
	next := w.release(sound)
	w.allow(">=" + next)
	w.settle()
	w.expectVersions(next)
}
