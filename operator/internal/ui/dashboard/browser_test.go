package dashboard

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

const markup = `<script>document.title='x'</script><img src=x>`

func TestAdminSteersByKeyboard(t *testing.T) {
	c := parallel(t, "db")
	c.Release("1.0.0")
	c.SetClass(`rollout: {waves: [{name: canary, namespaces: [db-a]}, {name: prod, approval: Manual}]}`)
	a, b := c.Tenant("a", ""), c.Tenant("b", "")
	p := open(c, serveAdmin(c, Options{}).URL(), viewersZone, desktop)
	p.shows("header", "User kim")
	if hash := p.eval(`() => location.hash`); hash != "" {
		t.Error("the token stays in the address")
	}
	p.do(chromedp.Reload())
	p.shows("#connection", "Live")
	p.keys("/db-")
	p.shows("#contexts", "db-a db 1.0.0 Running", "db-b db 1.0.0 Running")

	t.Log("a rollout arrives live, and is approved")
	p.focus(`[data-key="db-b/db"]`)
	c.Release("1.0.0", "1.1.0")
	p.shows(`.class[data-key=db]`, "1.1.0 1 db-a 1.0.0 1 db-b", "Rollout of 1.1.0", "canary 1 of 1",
		"prod 0 of 1", "Approve")
	if focused := p.eval(`() => document.activeElement.dataset.key`); focused != "db-b/db" {
		t.Errorf("updates moved the focus to %s", focused)
	}
	p.press("Approve 1.1.0 of db for wave prod")
	p.submit("Approved 1.1.0")
	c.Await(b, scenario.Runs("1.1.0"))

	t.Log("pause and resume")
	p.press("db-a/db")
	p.press("Pause db in db-a")
	p.keys(markup + "\tsoon")
	p.submit("soon")
	p.fill("for", "2h")
	p.submit("Asked to pause")
	until, err := time.Parse(time.RFC3339, c.Await(a, scenario.Paused).Annotations[v1alpha1.PauseUntilAnnotation])
	c.Must(err)
	zone, err := time.LoadLocation(viewersZone)
	c.Must(err)
	p.shows("#pauses", "db in db-a Paused "+markup+" by kim · until", until.In(zone).Format("15:04"))
	p.shows(".opened", "It is stopped", markup)
	p.shows(".opened .strip", "Paused from")
	p.press("Resume db in db-a")
	p.submit("Asked to resume")
	c.Await(a, scenario.Runs("1.1.0"))
	p.shows("#pauses", "!db-a")

	t.Log("pin and unpin")
	p.press("Pin db in db-a")
	p.keys("1.0.0\r")
	c.Await(a, scenario.Runs("1.0.0"))
	p.shows(".opened", "1.0.0pinned")
	p.press("Unpin db in db-a")
	p.submit("Unpinned")
	c.Await(a, scenario.Runs("1.1.0"))

	t.Log("a Context that goes, and both colour schemes")
	c.Delete(c.ContextIn(b))
	p.shows("#contexts", "!db-b")
	const background = `() => getComputedStyle(document.body).backgroundColor`
	p.prefer("light")
	light := p.eval(background)
	p.prefer("dark")
	if p.eval(background) == light {
		t.Error("the dark scheme has the light background")
	}
}

func TestTenantSeesAndChangesOnlyTheirOwn(t *testing.T) {
	c := parallel(t, "dns")
	c.Release("1.0.0")
	c.SetClass("")
	own := c.Tenant("own", "")
	c.Tenant("other", "")
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: nightly},
  spec: {appliesTo: {contexts: [dns]},
  windows: [{kind: deny, blocks: Upgrades, schedule: "0 3 * * *", duration: 2h, description: "` + markup + `"}]}}`)
	c.Await(own, scenario.Runs("1.0.0"))
	p := open(c, serveTenant(c, own).URL(), viewersZone, desktop)
	p.shows("body", "Namespace dns-own", "dns-own dns 1.0.0 Running", "!dns-other")

	t.Log("the admin's window and pause show, though the tenant can read neither")
	p.shows(".lane", "nightly ClusterReconcileWindow", "imposed", markup)
	p.shows(".context .strip", "No upgrades from", "08:30 until", "10:30")
	c.Patch(c.Class(),
		`metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-reason: "incident (by kim)"}}`)
	p.shows("#pauses", "class dns Paused incident by kim · no end set", "!Resume")
	c.Patch(c.Class(), `metadata: {annotations: null}`)
	p.shows("#pauses", "Nothing is paused")

	t.Log("a window is previewed, refused elsewhere, created and deleted")
	p.press("New window for dns in dns-own")
	p.fill("name", "always")
	p.fill("schedule", "0 0 30 2 *")
	p.shows("#preview .error", "never")
	p.fill("schedule", "15 7 * * *")
	p.fill("duration", "1h")
	p.shows("#preview li:nth-child(5)", "07:15", "08:15")
	p.fill("duration", "25h")
	p.shows("#preview", "Active now")
	p.fill("namespace", "dns-other")
	p.submit("forbidden")
	p.fill("namespace", own)
	p.submit("Created window always")
	c.Await(own, scenario.Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed))
	p.shows("#windows", "always", "reaches 1", "15 7 * * * for 25h")
	p.shows(".context .strip", "Closed")
	p.press("Delete window always in dns-own")
	p.keys(kb.Escape)
	p.press("Delete window always in dns-own")
	p.submit("Deleted window")
	c.Await(own, scenario.Runs("1.0.0"))
	p.shows("#windows", "!always")

	if n := p.eval(`() => document.querySelectorAll("main script, main img").length`); n != "0" {
		t.Errorf("a description became %s elements", n)
	}
}
