package dashboard

import (
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about showing a state with its real cause.

func TestAFailureThatHaltsNothingHasItsCauseAndARetry(t *testing.T) {
	c := parallel(t, "tolerated")
	a := fleet(c, `rollout: {maxFailures: 5, checks: {startup: {imagePull: 1s}},
  waves: [{name: canary, namespaces: [tolerated-a]}, {name: prod, namespaces: [tolerated-b]}]}`, "a", "b")[0]
	p := open(c, serveAdmin(c, only(a)).URL(), viewersZone, phone)
	c.Publish("1.1.0", scenario.Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	p.shows(".class[data-key=tolerated] .rollout", "Progressing Retry", "It failed in tolerated-a", "cannot be pulled",
		"rest 0 of 0 empty", "!its soak")
	p.press("Retry 1.1.0 of tolerated")
	p.says("the namespaces in which it has failed try it again", "!halt")
}

func TestNobodyIsAskedToApproveAnEmptyWave(t *testing.T) {
	c := parallel(t, "vacant")
	a := fleet(c, `rollout: {waves: [{name: canary, namespaces: [vacant-a]}, {name: prod, approval: Manual}]}`, "a")[0]
	p := open(c, serveAdmin(c, only(a)).URL(), viewersZone, desktop)
	c.Release("1.0.0", "1.1.0")
	p.shows(".class[data-key=vacant] .rollout", "Rollout of 1.1.0 stable Complete", "!Approve")

	t.Log("the wave is still closed to a namespace that comes later")
	c.Await(c.Tenant("b", ""), scenario.Runs("1.0.0"), scenario.Waits(v1alpha1.ReasonWaitingForApproval))
	p.shows(".class[data-key=vacant] .rollout", "Progressing", "Approve")
}

func TestATeamSeesAllItsNamespaces(t *testing.T) {
	c := parallel(t, "team")
	all := fleet(c, "", "dev", "prod", "other")
	p := open(c, serveTenant(c, all[:2]...).URL(), viewersZone, phone)
	p.shows("body", "Namespaces team-dev, team-prod", "team-dev team 1.0.0", "team-prod team 1.0.0", "!team-other")
	p.press("team-prod/team")
	p.press("Pause team in team-prod")
	p.says("This stops the controller.")
	p.submit("Asked to pause")
	p.shows("#pauses", "team in team-prod Paused")
}

func TestAContextWithoutAClassListsThoseItMayUse(t *testing.T) {
	c := parallel(t, "aa-typo")
	a := c.Tenant("a", "")
	p := open(c, serveTenant(c, a).URL(), viewersZone, desktop)
	p.shows(".opened", "ControllerClass aa-typo not found")
	// These names sort before those of other tests' classes, of which the message has room for only some.
	classes := map[string]string{"aa-open": "{}", "aa-private": "{namespaceSelector: {matchLabels: {team: other}}}"}
	for name, spec := range classes {
		c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ControllerClass, metadata: {name: ` + name + `}, spec: ` +
			spec + `}`)
	}
	p.shows(".opened", "This namespace may use: aa-open", "!aa-private")
	c.Patch(scenario.NamespaceNamed(a), `metadata: {labels: {team: other}}`)
	p.shows(".opened", "This namespace may use: aa-open, aa-private")
	c.Delete(c.Named("stagger.dev/v1alpha1", "ControllerClass", "", "aa-open"))
	p.shows(".opened", "This namespace may use: aa-private")
}

func TestWhatIsLeftOverIsListed(t *testing.T) {
	c := parallel(t, "kept")
	a := fleet(c, "", "a")[0]
	own := c.Await(a).Status.ControllerNamespace
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: ` + own + `}}`)
	p := open(c, serveAdmin(c, only(a)).URL(), viewersZone, phone)
	p.shows("main", "kept-a kept", "!Left over")
	c.Delete(c.ContextIn(a))
	p.shows("#leftovers-card", "Left over", "Namespace "+own, "class kept · tenant kept-a")
}
