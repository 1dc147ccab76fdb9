package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// These tests are about what the page shows: that it is right, complete and can be found.

func inHours(hours int) string {
	return time.Now().Add(time.Duration(hours) * time.Hour).Truncate(time.Hour).UTC().Format(time.RFC3339)
}

func TestARolloutThatFailedEverywhereIsNotGreen(t *testing.T) {
	c := parallel(t, "fails")
	a := fleet(c, "rollout: {maxFailures: 100, checks: {startup: {imagePull: 1s}}}", "a")[0]
	both := openBoth(c, serveAdmin(c, only(a)).URL())
	c.Publish("1.1.0", scenario.Broken.String())
	c.Channel("stable", "1.0.0", "1.1.0")
	both.shows(".class[data-key=fails] .pill.bad", "Failed")
	both.shows(".class[data-key=fails] .rollout", "1 failed (fails-a)", "!Complete", "!done")
	both.shows(".opened", "1.1.0 has failed", "Recent", "cannot be pulled", "Retry")
}

func TestTheTimelineShowsWhatWillHappen(t *testing.T) {
	c := parallel(t, "week")
	a := fleet(c, "", "a")[0]
	both := openBoth(c, serveTenant(c, a).URL())
	const strip, details = ".context .strip", ".opened dl"
	both.shows(strip, "Open all week")
	both[0].shows("#contexts .days", "6 12 18")
	both[1].shows("#contexts .days", "12", "!12 18")

	c.SetContext(a, `windows: [{kind: deny, schedule: "0/15 * * * *", duration: 2m}]`)
	both.shows(strip, "Closed on and off")
	both.shows(details, "This week Closed on and off")
	both.shows(".legend", "On and off", "Not known", "Stays stopped")

	t.Log("windows that status has no room for are not taken for none")
	c.SetContext(a, "")
	distant := strings.Repeat(`{kind: deny, start: "2127-01-01T00:00:00Z"}, `, 29)
	var crowded []client.Object
	for i, last := range []string{
		`start: "2127-01-01T00:00:00Z"`, `start: "2127-01-01T00:00:00Z"`, `end: "` + inHours(3) + `"`,
	} {
		crowded = append(crowded, c.Apply(fmt.Sprintf(
			`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: w%d, namespace: week-a},
  spec: {appliesTo: {}, windows: [%s{kind: deny, %s}]}}`, i, distant, last)))
	}
	both.shows(strip, "Stays stopped from", "Not known from", "!Open all week")
	for _, object := range crowded {
		c.Delete(object)
	}

	t.Log("a namespace's pause outlasts the class's")
	c.Patch(scenario.NamespaceNamed(a), pausedFor("restoring"))
	c.Patch(c.Class(),
		`metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-until: "`+inHours(2)+`"}}`)
	both.shows("#pauses", "class week", "namespace week-a")
	both.shows(strip, "Paused from", "!until")
	both.shows(details, "no start is scheduled")

	t.Log("a suspended controller does not start when its pause ends")
	c.Patch(scenario.NamespaceNamed(a), `metadata: {annotations: null}`)
	c.Patch(c.ContextIn(a), `metadata: {annotations: {stagger.dev/suspend: "true"}}`)
	both.shows(details, "it stays stopped until it is resumed", "!may run again")
	both.shows(strip, "Stays stopped")

	t.Log("nor does one whose window is missing")
	c.Patch(c.ContextIn(a), `metadata: {annotations: null}`)
	c.SetContext(a, "windowRefs: [{name: missing}]")
	c.Await(a, scenario.Stalled(v1alpha1.ReasonWindowNotFound))
	c.Patch(c.Class(), `metadata: {annotations: null}`)
	both.shows("#pauses", "Nothing is paused")
	both.shows(strip, "Stays stopped", "!Open all week")
}

func TestManyPausesCanBeCountedAndFound(t *testing.T) {
	c := parallel(t, "crowd")
	a := c.Tenant("a", "")
	// A Context is paused even if it has no class, and so these need no namespaces and no pods.
	for i := range 52 {
		c.Apply(fmt.Sprintf(`{apiVersion: stagger.dev/v1alpha1, kind: Context,
  metadata: {name: a%02d, namespace: crowd-a}, spec: {paused: true}}`, i))
	}
	c.Patch(c.ContextIn(a), pausedFor("moving the database (by morgan)"))
	both := openBoth(c, serveTenant(c, a).URL())
	both.shows("#pause-count", "53 in all, 52 by spec.paused")
	both.shows("#pauses li:first-child", "moving the database by morgan")
	both.press("Next page of pauses")
	both.shows("#pause-pages", "11–20 of 53")
	for _, words := range []string{"morgan", "paused DATABASE"} {
		both.filter(words)
		both.shows("#pause-count", "1 of 53 match")
		both.shows("#contexts", "crowd-a crowd", "!a00")
		both.filter("nobody")
		both.shows("#contexts", "No Context matches")
	}
	for i := range 52 {
		c.Delete(c.Named("stagger.dev/v1alpha1", "Context", a, fmt.Sprintf("a%02d", i)))
	}
}

func TestChecksLogsAndHistory(t *testing.T) {
	c := parallel(t, "soak")
	workload := scenario.Workload{Annotations: standin.Log + `: "\e[1;31m` + markup + `\e[0m\n"`}.String()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, scenario.ThingCRD("size: {type: integer}"), workload)
	}
	c.Channel("stable", "1.0.0")
	c.SetClass(`rollout: {waves: [{name: canary, namespaces: [soak-a], soak: 1h}], checks: {objects: {}}}`)
	a := c.Tenant("a", "")
	c.Await(a, scenario.Runs("1.0.0"))
	both := openBoth(c, serveAdmin(c, only(a)).URL())
	c.Channel("stable", "1.0.0", "1.1.0")
	both.shows(".class[data-key=soak]", "waits for its soak", "objects passing in 1", "Findings", "readiness",
		"Checks startup, leader, objects, refusals, webhooks; not in use: probe", "those of version 1.1.0")
	both.shows(".opened dl", "Checks Passing objects", "Version 1.1.0 is ready", "Swapping version 1.0.0 for 1.1.0")

	both.press("Logs of soak in soak-a")
	both.shows("#logs", markup, "played:1.1.0", "![1;31m", "![0m")
	for _, p := range both {
		if n := p.eval(`() => document.querySelectorAll("#logs script, #logs img").length`); n != "0" {
			t.Errorf("a log became %s elements", n)
		}
		p.cancel()
	}

	c.SetContext(a, "paused: true")
	both.shows(".opened dl", "Stopping the controller")
	both.shows(".context", "Paused")
	both.press("Logs of soak in soak-a")
	both.shows("#logs", "has no pod")
}

func TestAClassNamesItsChart(t *testing.T) {
	c := parallel(t, "chart")
	repository, source := c.ChartRepository("example")
	repository.Publish("example", "1.0.0", chartrepo.Pack(c.PlayedChart("1.0.0")))
	c.SetClass(`{source: ` + source + `, allowedVersions: ">=1", helm: {values: {watchNamespace: "${NAMESPACE}"}}}`)
	both := openBoth(c, serveAdmin(c, only("default")).URL())
	both.shows(".class[data-key=chart]", "released 1.0.0", "From Helm chart example from http")
}

func TestSleepersAndWhatTheySave(t *testing.T) {
	c := parallel(t, "nap")
	c.Publish("1.0.0", scenario.ThingCRD("size: {type: integer}"),
		scenario.Workload{Container: "resources: {requests: {cpu: 200m, memory: 384Mi}}"}.String())
	c.Channel("stable", "1.0.0")
	c.SetClass("sleep: {when: Empty, after: 1h}")
	a := c.Tenant("a", "")
	both := openBoth(c, serveTenant(c, a).URL())
	both.shows(".class[data-key=nap]", "Sleep 1 of 1 asleep, which frees 0.2 CPU and 384 MiB of memory")
	both.shows(".context", "Sleeping the namespace holds no managed object")
	both.shows(".opened", "Why the namespace holds no managed object", "asleep since",
		"kubectl stagger wake nap -n nap-a")

	both[1].press("Wake nap in nap-a")
	both[1].fill("for", "2h")
	both[1].submit("Asked nap in nap-a to wake", "!has not acted")
	both.shows(".opened", "Running", "not asleep", "(Requested)")
	both.shows(".class[data-key=nap]", "0 of 1 asleep")
	both[0].press("Wake nap in nap-a")
	both[0].says("This replaces a request to keep nap in namespace nap-a awake until", "Wake anyway")
}
