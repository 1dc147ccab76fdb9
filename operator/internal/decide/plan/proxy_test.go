package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func proxiedWorld(t *testing.T, wanted *v1alpha1.Checks, namespaces ...string) *world {
	w := newWorldOf(t, 0, packageShape{proxied: true}, &v1alpha1.Rollout{Checks: wanted}, namespaces...)
	w.class.Spec.Rollout.FirstSoak, w.lacksRight = "", map[string]bool{}
	return w
}

func (w *world) expectRefusals(t *tenant, want ...string) {
	w.t.Helper()
	var got []string
	for _, refusal := range t.context.Status.Refusals {
		got = append(got, refusal.Request)
	}
	if !slices.Equal(got, want) {
		w.fail("%s lists the refusals %q, want %q", t.name, got, want)
	}
}

func TestTheLogIsReadHalfAMinuteAfterAStartAndWhenAsked(t *testing.T) {
	w := proxiedWorld(t, nil, "a")
	a := w.tenant("a")
	w.expectRefusals(a, "get /livez/ping")
	w.lacksRight["1.0.0"], w.logReads = true, 0
	w.restart(time.Hour)
	w.runFor(3)
	w.expectRefusals(a, "get /livez/ping")

	w.tenantRetries(a)
	w.catchUp()
	w.expectRefusals(a, "list secrets in the namespace a", "get /livez/ping")

	w.lacksRight["1.0.0"] = false
	w.evict(a)
	w.catchUp()
	w.step(29 * time.Second)
	w.catchUp()
	w.expectRefusals(a, "list secrets in the namespace a", "get /livez/ping")
	w.step(time.Second)
	w.runFor(3)
	w.expectRefusals(a, "get /livez/ping")
	if w.logReads != 2 {
		w.fail("the log was read %d times, want once for the request and once for the new pod", w.logReads)
	}
}

func TestARefusalThatThePreviousRevisionGotTooHoldsNothingUp(t *testing.T) {
	w := proxiedWorld(t, nil, "a", "b")
	good := w.release(sound)
	w.runFor(6)
	w.expectVersions(good, good)
}

func TestANewRefusalEndsTheSoakInDoubt(t *testing.T) {
	w := proxiedWorld(t, nil, "a", "b", "c", "d", "e")
	bad := w.release(sound)
	w.lacksRight[bad] = true
	w.runFor(14)
	w.expectTaken(bad, "a")
	w.settle()
	if len(w.tookVersion(bad)) > 4 || len(w.record().Halts) > 0 {
		w.fail("%v took the version, and the halts are %v", w.tookVersion(bad), w.record().Halts)
	}
	w.expectRollout(bad, v1alpha1.RolloutProgressing, "RBAC refuses")
}

func TestARefusalThatEndsLetsTheSoakEnd(t *testing.T) {
	w := proxiedWorld(t, nil, "a", "b")
	next := w.release(sound)
	w.lacksRight[next] = true
	w.runFor(7)
	w.expectTaken(next, "a")
	w.lacksRight[next] = false
	w.runFor(1)
	w.expectVersions(next, next)
}

func TestTheRefusalsOfAnUnprovedRevisionExcuseNothing(t *testing.T) {
	w := proxiedWorld(t, nil, "a", "b")
	w.lacksRight[w.release(sound)] = true
	w.runFor(2)
	second := w.release(sound)
	w.lacksRight[second] = true
	w.runFor(10)
	w.expectTaken(second, "a")
}

func TestRefusalsAreOnlyListedIfTheCheckIsOffOrHasNothingToCompareWith(t *testing.T) {
	off := proxiedWorld(t, &v1alpha1.Checks{Disabled: &[]v1alpha1.CheckName{v1alpha1.CheckRefusals}}, "a", "b")
	unknown := proxiedWorld(t, nil, "a", "b")
	unknown.logProblem = "no route"
	for _, tenant := range unknown.tenants {
		tenant.record.ProxyLog = nil
	}
	for _, w := range []*world{off, unknown} {
		next := w.release(sound)
		w.lacksRight[next] = true
		w.runFor(1)
		w.logProblem = ""
		w.tenantRetries(w.tenant("a"))
		w.runFor(5)
		w.expectVersions(next, next)
		w.expectRefusals(w.tenant("a"), "list secrets in the namespace a", "get /livez/ping")
	}
}

func TestALogThatCannotBeReadAnyMoreProvesNothing(t *testing.T) {
	w := proxiedWorld(t, nil, "a", "b")
	next := w.release(sound)
	w.catchUp()
	w.logProblem = "no route"
	w.runFor(10)
	w.expectTaken(next, "a")
	if notes := strings.Join(w.tenant("a").context.Status.Notes, " "); !strings.Contains(notes, "no route") {
		w.fail("the notes are %q", notes)
	}
}

func TestANewImageOfTheProxyComesWithTheNextVersion(t *testing.T) {
	w := proxiedWorld(t, nil, "a")
	a, first := w.tenant("a"), w.proxyImage
	pod := a.pod.UID
	w.restart(0)
	w.loseRecord(a)
	w.settle()
	if a.pod.UID != pod || a.record.Revision.ProxyImage != first || first == w.proxyImage {
		w.fail("pod %s has become %s, with the image %s", pod, a.pod.UID, a.record.Revision.ProxyImage)
	}
	w.release(sound)
	w.settle()
	if a.template.ProxyImage != w.proxyImage {
		w.fail("the new version has the image %s, want %s", a.template.ProxyImage, w.proxyImage)
	}
}

func TestAFirstStartThatHasFailedGetsTheCorrectedImage(t *testing.T) {
	w := proxiedWorld(t, nil, "a")
	a := w.tenant("a")
	w.deleteContext(a)
	w.runUntilQuiet(deadline)
	w.proxyImage = missingImage
	w.createContext(a)
	w.runUntilQuiet(deadline)
	if a.context.Status.Phase != v1alpha1.PhaseStalled {
		w.fail("the phase is %s", a.context.Status.Phase)
	}
	w.restart(0)
	w.runUntilQuiet(deadline)
	if a.context.Status.Phase != v1alpha1.PhaseRunning || a.template.ProxyImage != w.proxyImage {
		w.fail("the status is %+v, with the image %s", a.context.Status, a.template.ProxyImage)
	}
}

func TestANewImageOfTheProxyBringsNoFailedRevisionBack(t *testing.T) {
	w := proxiedWorld(t, nil, "a")
	a := w.tenant("a")
	w.deleteContext(a)
	bad := w.release(neverReady)
	w.runUntilQuiet(deadline)
	w.createContext(a)
	w.editSpec(a, func(spec *v1alpha1.ContextSpec) { spec.Values = map[string]string{"MODE": "fine"} })
	w.runFor(15)
	for _, allowed := range []string{"<" + bad, ""} {
		w.allow(allowed)
		w.runFor(15)
	}
	pod := a.pod.UID
	w.restart(0)
	w.runFor(15)
	if a.pod.UID != pod || a.template.Version != "1.0.0" {
		w.fail("pod %s has become %s of version %s", pod, a.pod.UID, a.template.Version)
	}
}
