package dashboard

import (
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// Each of these tests reads what a dialog predicts, confirms it, and then checks that the operator does just that.

func TestResumeEndsOnlyTheEntryThatWasChosen(t *testing.T) {
	c := parallel(t, "both")
	a := fleet(c, "", "a")[0]
	c.Patch(c.Class(), `metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: by kim,
  stagger.dev/suspend: "true", stagger.dev/suspend-reason: "debugging (by lee)"}}`)
	c.Await(a, scenario.Paused)
	p := open(c, serveAdmin(c, only(a)).URL(), viewersZone, desktop)
	p.press("Resume class both")
	p.says("This ends the pause of class both by kim", "This leaves the suspension of class both by lee",
		"!start at once")
	p.submit("but something else still holds 1 of 1 Context")
	if annotation(c, c.Class(), v1alpha1.SuspendAnnotation) == "" {
		t.Fatal("lee's suspension has ended too")
	}
	c.Await(a, scenario.InPhase(v1alpha1.PhaseSuspended))
	p.press("Resume class both from its suspension")
	p.says("This ends the suspension of class both by lee", "This lets 1 controller (both-a/both) start at once.")
	p.submit("Asked to resume")
	c.Await(a, scenario.Runs("1.0.0"))
}

func TestAnApprovalSaysWhoMovesAndWhen(t *testing.T) {
	c := parallel(t, "moves")
	const rollout = `rollout: {waves: [{name: canary, namespaces: [moves-dev]}, {name: prod, approval: Manual}]`
	all := fleet(c, rollout+"}", "dev", "a", "frozen", "pinned")
	dev, a, frozen, pinned := all[0], all[1], all[2], all[3]
	c.SetContext(pinned, "version: 1.0.0")
	c.SetContext(frozen, `windows: [{kind: deny, blocks: Upgrades, end: "`+inHours(72)+`"}]`)
	p := open(c, serveAdmin(c, only(all...)).URL(), viewersZone, desktop)
	const card, approve = ".class[data-key=moves]", "Approve 1.1.0 of moves for wave prod"
	c.Release("1.0.0", "1.1.0")
	c.Await(frozen, scenario.Waits(v1alpha1.ReasonWaitingForApproval))
	p.shows(card, "canary 1 of 1", "prod 0 of 3 1 pinned, waits for approval")
	p.press(approve)
	p.says("This lets 1 namespace of wave prod move", "1 more namespace will follow later", "upgrades are held",
		"It leaves out 1", "!anyway")
	p.cancel()

	t.Log("a canary that has passed and is paused is not said to have missed its soak")
	c.SetContext(dev, "paused: true")
	p.shows(card, "it has passed its soak in wave canary", "moves-dev is stopped")
	p.press(approve)
	p.says("it has passed its soak in wave canary", "!No canary")
	p.cancel()

	t.Log("a hold shows, and no move is promised")
	c.SetClass(rollout + ", hold: true}")
	p.shows(card, "On hold: spec.rollout.hold", "Rollout of 1.1.0 stable On hold", "!Progressing")
	p.press(approve)
	p.says("Nothing moves for now: spec.rollout.hold", "Once that ends, 1 namespace of wave prod", "!This lets")
	p.cancel()

	t.Log("under a pause of the class, those that move on resume are counted")
	c.SetClass(rollout + "}")
	c.Patch(c.Class(), pausedFor("incident (by kim)"))
	p.shows(card, "Rollout of 1.1.0 stable Paused", "1 pinned, 2 stopped")
	p.press(approve)
	p.says("Nothing moves for now: paused by", "Once that ends, 1 namespace of wave prod will move to 1.1.0")
	p.submit("but nothing moves for now")
	p.press("Resume class moves")
	p.says("Another version has been waiting for 1 controller (moves-a/moves)")
	p.submit("Asked to resume")
	c.Await(a, scenario.Runs("1.1.0"))
	c.Await(frozen, scenario.Runs("1.0.0"), scenario.Waits(v1alpha1.ReasonUpgradeWindowClosed))
	p.shows(card, "Complete, 2 of 4 left behind", "1 outside its upgrade window, 1 pinned", "!Retry")
}

func TestAWindowSaysWhatItStopsAndStarts(t *testing.T) {
	c := parallel(t, "gates")
	a := fleet(c, "", "a")[0]
	p := open(c, serveTenant(c, a).URL(), viewersZone, desktop)
	windowNamed := func(name, window string) {
		c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: ` + name +
			`, namespace: gates-a}, spec: {appliesTo: {}, windows: [` + window + `]}}`)
	}
	const stops = "This stops 1 controller (gates-a/gates) at once"

	t.Log("an allow window that has not begun stops the controller")
	p.press("New window for gates in gates-a")
	p.set("kind", "allow")
	p.set("happens", "once")
	p.set("start", "2127-03-01T14:00")
	p.fill("name", "later")
	p.says(stops, "Create anyway")
	p.submit("Created window later")
	c.Await(a, scenario.Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed))
	p.shows(".context", "Stopped window closed", "!Paused")
	p.shows("#pauses", "A window has stopped 1 controller.")

	t.Log("a field that changes during the last check is previewed before anything is written")
	p.press("New window for gates in gates-a")
	p.set("kind", "allow")
	p.says()
	p.eval(`() => {
		const form = document.querySelector("dialog[open] form");
		const set = (name, value) => {
			form.elements[name].value = value;
			form.elements[name].dispatchEvent(new Event("input", { bubbles: true }));
		};
		set("name", "trap"), set("schedule", "0 10 1-7 * 0"), form.requestSubmit();
		set("schedule", "0 0 1 1 *"), set("duration", "1m");
	}`)
	p.says("It reaches 1 Context", "!ORed", "!Working", "!anyway")
	p.cancel()

	t.Log("the deletion of the one that is open stops it too")
	windowNamed("open", `{kind: allow, start: "2020-01-01T00:00:00Z"}`)
	c.Await(a, scenario.Runs("1.0.0"))
	p.press("Delete window open in gates-a")
	p.says("It is active now.", stops, "Delete anyway")
	p.cancel()

	t.Log("a window that a teammate has turned into a freeze is not deleted unseen")
	p.press("Delete window later in gates-a")
	p.says("It reaches 1 Context", "!at once", "!anyway")
	windowNamed("later", `{kind: deny, start: "2020-01-01T00:00:00Z"}`)
	p.submit("Nothing was done, because the cluster has changed")
	p.says("It is active now.", "This lets 1 controller (gates-a/gates) start at once.")
	c.Await(a, scenario.Paused)
	p.submit("Deleted window later")
	c.Await(a, scenario.Runs("1.0.0"))
}

func TestAPinSaysWhenItTakesEffect(t *testing.T) {
	c := parallel(t, "pins")
	c.Release("0.9.0", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", `windows: [{kind: deny, blocks: Upgrades, end: "`+inHours(5)+`"}]`)
	c.Await(a, scenario.Runs("1.0.0"))
	p := open(c, serveTenant(c, a).URL(), viewersZone, desktop)
	// typeAndEnter leaves the dialog no time for a preview.
	typeAndEnter := func(field, text string) {
		p.says()
		p.eval(`(name, text) => { const e = document.querySelector("dialog[open]").firstElementChild.elements[name];
			e.value = text; e.dispatchEvent(new Event("input", { bubbles: true })); e.form.requestSubmit() }`,
			field, text)
	}

	t.Log("the tenant's own freeze does not hold its pin, and Enter need not wait for the preview")
	p.press("Pin pins in pins-a")
	p.says("It stays on 1.0.0.")
	typeAndEnter("version", "0.9.0")
	p.shows("#toast", "Pinned pins in pins-a to 0.9.0", "!but")
	c.Await(a, scenario.Runs("0.9.0"))

	t.Log("the admin's does, and a warning is read before anything is done")
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: pins}, spec: {
  appliesTo: {contexts: [pins]}, windows: [{kind: deny, blocks: Upgrades, end: "` + inHours(72) + `"}]}}`)
	p.shows(".lane", "imposed")
	p.press("Pin pins in pins-a")
	typeAndEnter("version", "1.0.0")
	p.says("Read the warning", "does not change for now", "ClusterReconcileWindow pins until", "!cluster has changed")
	p.submit("Pinned pins in pins-a to 1.0.0, but that has to wait")
	c.Await(a, scenario.Runs("0.9.0"), scenario.Waits(v1alpha1.ReasonUpgradeWindowClosed))

	t.Log("a refusal by RBAC is shown as one")
	p.press("New window for pins in pins-a")
	p.fill("name", "elsewhere")
	typeAndEnter("namespace", "default")
	p.says("forbidden", "!Nothing was done")
}

func TestAPinOrARetryDuringASwapThatFails(t *testing.T) {
	c := parallel(t, "midway")
	a := fleet(c, "rollout: {maxFailures: 5, checks: {startup: {imagePull: 1h}}}", "a")[0]
	p := open(c, serveTenant(c, a).URL(), viewersZone, desktop)
	c.Publish("1.1.0", scenario.Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	p.shows(".context", "1.0.0 → 1.1.0", "swapping")
	p.press("Pin midway in midway-a")
	p.says("This ends the swap to 1.1.0 that is under way, and goes back to 1.0.0.")
	p.fill("version", "1.1.0")
	p.says("The swap to 1.1.0 is under way, and goes on.")
	p.cancel()

	c.SetClass("rollout: {maxFailures: 5, hold: true, checks: {startup: {imagePull: 1s}}}")
	c.Await(a, scenario.Stalled(v1alpha1.ReasonRolledBack))
	p.press("Retry midway in midway-a")
	p.says("as soon as the rollout allows", "it is not known whether its rollout is on hold")
}
