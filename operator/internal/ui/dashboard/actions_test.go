package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about saying what an action will do before it, and what it did after.

func pausedFor(reason string) string {
	return `metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: "` + reason + `"}}`
}

func tickReplace(p *page) {
	p.T.Helper()
	p.says("Replace it, though somebody else set it")
	p.focus("dialog[open] [name=replace]")
	p.keys(" ")
}

func TestNobodyUndoesAPauseUnawares(t *testing.T) {
	c := parallel(t, "hold")
	a := fleet(c, "", "a")[0]
	c.Patch(c.ContextIn(a), pausedFor("restoring (by alice)"))
	both := openBoth(c, serveAdmin(c, only(a)).URL())
	for _, p := range both {
		c.Patch(c.Class(), pausedFor("do not resume (by lee)"))
		p.press("Pause class hold")
		p.says(`This replaces the pause of class hold by lee ("do not resume"), which was set with no end.`,
			"Pause anyway")
		p.fill("for", "20s")
		p.submit("stays as it is unless you tick Replace")
		tickReplace(p)
		c.Patch(c.Class(), pausedFor("data loss (by max)"))
		p.submit("Nothing was done")
		p.says(`by max ("data loss")`)
		p.submit("stays as it is unless you tick Replace")
		if until := annotation(c, c.Class(), v1alpha1.PauseUntilAnnotation); until != "" {
			t.Fatalf("a pause that the dialog had not shown now ends at %s", until)
		}
		p.fill("for", "")
		tickReplace(p)
		p.submit("Asked to pause class hold")
		if reason := annotation(c, c.Class(), v1alpha1.PauseReasonAnnotation); reason != "by kim" {
			t.Errorf("the reason is %q", reason)
		}
		p.press("Pause class hold")
		p.says("This replaces the pause of class hold by kim", "!somebody else")
		p.submit("Asked to pause class hold")
	}

	t.Log("a row shows each pause that holds it, with the cure for that one")
	both.shows(".opened .pauses", "class hold Paused by kim", "hold in hold-a Paused restoring by alice")
	both.shows(".opened dl", "kubectl stagger resume --class hold", "!patch")
	for _, p := range both {
		p.press("Resume hold in hold-a, from this row")
		p.says(`This ends the pause of hold in namespace hold-a by alice ("restoring")`, "still held",
			"ControllerClass hold")
		p.cancel()
	}

	t.Log("a resume that is not enough says so")
	c.SetClass("paused: true")
	for _, p := range both {
		c.Patch(c.Class(), pausedFor("incident"))
		p.shows(".opened .pauses", "incident")
		p.press("Resume class hold, from this row")
		p.says("it is paused by spec.paused")
		p.submit("but spec.paused still stops every controller")
	}
	if annotation(c, c.ContextIn(a), v1alpha1.PauseAnnotation) == "" {
		t.Error("the tenant's own pause is gone")
	}
}

func TestAHaltedVersion(t *testing.T) {
	c := parallel(t, "halt")
	const class = `rollout: {checks: {startup: {imagePull: 1s}}, waves: [{name: canary, namespaces: [halt-canary]}, ` +
		`{name: prod, approval: Manual}]}`
	all := fleet(c, class, "canary", "prod")
	canary, prod := all[0], all[1]
	both := openBoth(c, serveAdmin(c, Options{}).URL())
	both.filter("halt-")
	const card = ".class[data-key=halt]"

	t.Log("an approval says that nothing has proved the version, and who moves")
	c.SetContext(c.Name+"-pinned", "version: 1.0.0")
	c.Await(c.Name+"-pinned", scenario.Runs("1.0.0"))
	c.Patch(c.ContextIn(canary), `metadata: {annotations: {stagger.dev/suspend: "true"}}`)
	c.Await(canary, scenario.InPhase(v1alpha1.PhaseSuspended))
	c.Publish("1.1.0", scenario.Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	both.shows(card, "prod 0 of 2 1 pinned")
	both.press("Approve 1.1.0 of halt for wave prod")
	for _, p := range both {
		p.says("No canary has proved 1.1.0", "This lets 1 namespace of wave prod move to 1.1.0.", "It leaves out 1")
	}

	t.Log("it is refused once the version has halted")
	c.Patch(c.ContextIn(canary), `metadata: {annotations: null}`)
	c.AwaitClass(scenario.Stalled(v1alpha1.ReasonHalted))
	for _, p := range both {
		p.submit("1.1.0 cannot be approved, because it is halted")
		p.cancel()
	}
	both.shows(card+" .rollout", "Rollout of 1.1.0 stable Halted", "canary 0 of 1 1 failed (halt-canary)", "!done")

	t.Log("it cannot be pinned")
	both.press(prod + "/halt")
	both.press("Pin halt in halt-prod")
	for _, p := range both {
		p.shows("#offered", "1.0.0", "!1.1.0")
		p.fill("version", "1.1.0")
		p.submit("that version is halted; it can have 1.0.0")
		p.cancel()
	}

	t.Log("neither a suspension nor a newer version hides the cause")
	c.Patch(c.Class(), `metadata: {annotations: {stagger.dev/suspend: "true"}}`)
	c.AwaitClass(scenario.Is(v1alpha1.ConditionSuspended, true, ""))
	both.shows(card+" .rollout", "Rollout of 1.1.0 stable Halted", "cannot be pulled")
	c.Patch(c.Class(), `metadata: {annotations: null}`)

	t.Log("the failed row offers the retry that works")
	both.press(canary + "/halt")
	both.shows(".opened", "Stalled", "cannot be pulled", "kubectl stagger retry --class halt --version 1.1.0")
	both.press("Retry 1.1.0 for the class of halt in halt-canary")
	for _, p := range both {
		p.says("This lifts the halt of 1.1.0 for the whole class")
		p.cancel()
	}
	c.Publish("1.2.0", scenario.Workload{}.String())
	c.Channel("stable", "1.0.0", "1.1.0", "1.2.0")
	both.shows(card+" .rollout", "Rollout of 1.2.0", "Earlier release 1.1.0 Halted", "cannot be pulled")
	c.Await(canary, scenario.Runs("1.2.0"))
	c.Await(prod, scenario.Waits(v1alpha1.ReasonWaitingForApproval))
	both[1].press("Lift halt 1.1.0 of halt")
	both[1].says("No namespace tries it again", "only lets tenants pin 1.1.0", "Lift halt anyway")
	both[1].submit("Asked to lift the halt of 1.1.0 for class halt, but no namespace tries it again")
	both.shows(card+" .rollout", "Rollout of 1.2.0", "!Halted")
}

func TestATenantIsOfferedOnlyWhatItCanHave(t *testing.T) {
	c := parallel(t, "offer")
	a := fleet(c, "", "a")[0]
	both := openBoth(c, serveTenant(c, a).URL())
	both.press("Pin offer in offer-a")
	for _, p := range both {
		p.fill("version", "9.9.9")
		p.submit("no such version", "it can have 1.0.0")
		p.activate("#offered button")
		p.says("!no such version")
		p.cancel()
	}
	c.SetClass("tenantMay: []")
	c.Eventually(func() error {
		if offered := c.Await(a).Status.AvailableVersions; len(offered) > 0 {
			return fmt.Errorf("status still offers %v", offered)
		}
		return nil
	})
	for _, p := range both {
		p.press("Pin offer in offer-a")
		p.submit("tenantMay does not include Pin")
		p.cancel()
	}
	if pinned := c.Await(a).Spec.Version; pinned != "" {
		t.Errorf("it is pinned to %s", pinned)
	}

	t.Log("each pause that the class forbids gets a warning, and none looks as if it were in force")
	c.SetContext(a, "version: 1.0.0")
	c.Await(a, scenario.Noted("spec.version"))
	for _, p := range both {
		p.press("Pause offer in offer-a")
		p.says("This has no effect", "tenantMay does not include Pause", "!This stops", "Pause anyway")
		p.submit("but that has no effect")
	}
	both.shows("#pauses", "offer in offer-a Ignored", "!Paused")
	both.shows(".context", "pin ignored", "Running")
	both.shows(".opened dl", `because its pin to "1.0.0" is ignored`, "!stagger unpin")
	both[0].press("New window for offer in offer-a")
	both[0].says("It reaches no Context", "tenantMay does not include Schedule", "!It reaches 1")
	both[0].cancel()

	t.Log("an override is named as the cause of the version")
	c.SetClass(`overrides: [{namespaces: [offer-a], version: "~1.0"}]`)
	both.shows(".context", "set by the class")
	both.shows(".opened dl", `an override of the class asks for "~1.0"`, "!follows")
}

func TestAWindowsReachIsToldBeforehand(t *testing.T) {
	c := parallel(t, "reach")
	a := fleet(c, "", "a")[0]
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: Context, metadata: {name: reach-other, namespace: reach-a},
  spec: {windowRefs: [{name: used}]}}`)
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: used, namespace: reach-a},
  spec: {windows: [{kind: deny, start: "2127-01-01T00:00:00Z"}]}}`)
	both := openBoth(c, serveAdmin(c, only(a)).URL())
	both.press("reach-a/reach")
	for i, p := range both {
		p.press("Delete window used in reach-a")
		p.says("reach-other in namespace reach-a refers to it", "Delete anyway")
		p.cancel()

		name := []string{"desktop", "phone"}[i]
		p.press("New window for reach in reach-a")
		p.says("It reaches 1 Context (reach-a/reach).")
		narrowest := p.eval(`() => Math.min(...[...document.querySelectorAll(".fields label:not([hidden])")].map(e ` +
			`=> e.offsetWidth)) > 200`)
		if narrowest != "true" {
			t.Errorf("at %d px, a field of the form is too narrow", p.width)
		}
		p.fill("name", "My Window")
		p.submit("cannot be a name: use lower-case letters", "![a-z")
		p.fill("name", name)
		p.says("!cannot be a name")
		p.fill("schedule", "0 25 * * *")
		p.shows("#preview .error", "25", "!windows[0]")
		p.set("happens", "once")
		p.set("start", "2127-03-01T14:00")
		p.set("end", "2127-03-01T13:00")
		p.shows("#preview .error", "13:00", "!T07:30", "!windows[0]")
		p.set("end", "21270-03-01T13:00")
		p.shows("#preview .error", "a year has four digits")
		p.says()
		p.set("happens", "recurring")
		p.fill("schedule", "0 3 1 1 *")
		p.fill("duration", "1m")
		p.fill("contexts", "raech")
		p.submit(`no class or Context is named "raech"`)
		p.fill("contexts", "reach")
		p.submit("Created window " + name)
		p.shows("#windows", name+" reach-a · for reach · reaches 1")
		if focused := p.eval(`() => document.activeElement.dataset.key`); !strings.HasPrefix(focused, "New window") {
			t.Errorf("at %d px, the dialog left the focus on %q", p.width, focused)
		}
	}
}
