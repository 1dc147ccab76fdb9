package dashboard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These run only when asked, and alone: see docs/dev/testing.md.

func (p *page) screenshot(name string) {
	p.T.Helper()
	if dir := os.Getenv("STAGGER_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(p.tab, chromedp.FullScreenshot(100))
		p.Must(err)
		p.Must(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
	}
}

func TestScreenshots(t *testing.T) {
	if os.Getenv("STAGGER_SCREENSHOTS") == "" {
		t.Skip("set STAGGER_SCREENSHOTS to a folder")
	}
	// These windows must be open while the scene is set up, whatever the time of day.
	dailyIn := func(hours int) string { return fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+hours)%24) }
	c := world.Case(t, "databases")
	workload := scenario.Workload{
		Container: "resources: {requests: {cpu: 500m, memory: 768Mi}}, readinessProbe: {tcpSocket: {port: 8080}}",
		PodSpec:   `serviceAccountName: "controller-${INSTANCE}"`,
	}
	for _, version := range []string{"1.3.2", "1.4.0", "1.5.0"} {
		c.Publish(version, scenario.ThingCRD("size: {type: integer}"), scenario.Access, workload.String())
	}
	c.Channel("stable", "1.3.2", "1.4.0")
	c.SetClass(`rollout: {maxConcurrent: 100%, checks: {objects: {}},
  waves: [{name: canary, namespaces: ["*-dev"], soak: 1s}, {name: staging, namespaces: ["*-staging"]},
    {name: prod, approval: Manual}]}`)
	specs := map[string]string{
		"billing-prod": `version: 1.3.2`,
		"checkout-prod": `windows: [{kind: deny, schedule: "` + dailyIn(20) +
			`", duration: 3h, description: Daily backup}]`,
		"search-staging": `windows: [{kind: deny, schedule: "` + dailyIn(15) + `", duration: 7h}]`,
	}
	namespaces := strings.Fields("billing-dev billing-prod billing-staging checkout-dev checkout-prod " +
		"checkout-staging ledger-prod search-dev search-prod search-staging")
	for _, namespace := range namespaces {
		c.SetContext(namespace, specs[namespace])
	}
	for _, namespace := range namespaces {
		c.Await(namespace, scenario.Ready)
	}
	c.Patch(c.ContextIn("billing-staging"), `metadata: {annotations: {stagger.dev/pause: "true",
  stagger.dev/pause-reason: "Database migration (by billing-oncall)", stagger.dev/pause-until: "`+inHours(20)+`"}}`)
	c.Await("billing-staging", scenario.Paused)
	c.Channel("stable", "1.3.2", "1.4.0", "1.5.0")
	c.Await("search-staging", scenario.Runs("1.5.0"))
	c.Await("checkout-prod", scenario.Waits("WaitingForApproval"))
	c.Await("checkout-staging", scenario.Runs("1.5.0"))
	c.Patch(c.Class(),
		`spec: {overrides: [{namespaces: [checkout-staging, search-staging], sleep: {when: Empty, after: 1s}}]}`)
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: release-freeze},
  spec: {appliesTo: {namespaces: ["*-prod"]},
  windows: [{kind: deny, blocks: Upgrades, start: "` + inHours(70) + `", end: "` + inHours(130) + `",
    description: Quarter-end close}]}}`)
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: weekend},
  spec: {appliesTo: {namespaces: ["*-dev"]},
  windows: [{kind: deny, schedule: "0 20 * * FRI", duration: 58h, timeZone: Europe/Berlin, manualSync: true,
    description: Nobody is working}]}}`)
	c.Patch(c.ContextIn("search-dev"), `metadata: {annotations: {stagger.dev/suspend: "true",
  stagger.dev/suspend-reason: "Attaching a debugger (by search-team)", stagger.dev/suspend-until: "`+inHours(4)+`"}}`)
	c.Patch(scenario.NamespaceNamed("ledger-prod"), `metadata: {annotations: {stagger.dev/pause: "true",
  stagger.dev/pause-reason: "Restoring from backup (by platform-admin)"}}`)
	c.Await("ledger-prod", scenario.Paused)

	p := open(c, serve(c, Options{Cluster: "eu-west"}, "platform-admin", "system:masters").URL(),
		"Europe/Berlin", desktop)
	p.shows(".waves", "Approve", "1 pinned")
	p.shows(".class", "2 of 10 asleep", "!Settings cfg-")
	p.shows("#pauses", "search-dev")
	p.press("checkout-prod/databases")
	p.shows(".opened", "Version 1.4.0 is ready")
	p.eval(`() => { document.activeElement.blur(); scrollTo(0, 0) }`)
	for _, scheme := range []string{"light", "dark"} {
		p.prefer(scheme)
		p.screenshot(scheme)
	}
	p.press("New window for databases in checkout-prod")
	p.shows("#preview", "Coming occurrences")
	p.screenshot("new-window")
}

// TestThousandContexts reports times and judges none. Its Contexts are paused, so that it needs no pods.
func TestThousandContexts(t *testing.T) {
	if os.Getenv("STAGGER_MEASURE") == "" {
		t.Skip("set STAGGER_MEASURE")
	}
	c := world.Case(t, "many")
	c.Release("1.0.0")
	c.SetClass("")
	var last string
	for i := range 1000 {
		last = c.Tenant(fmt.Sprintf("%04d", i),
			fmt.Sprintf(`{paused: true, windows: [{kind: deny, schedule: "%d %d * * *", duration: 3h}]}`, i%60, i/60))
	}
	c.Await(last, scenario.Paused)

	start := time.Now()
	server := serveAdmin(c, Options{})
	t.Logf("reading the cluster: %v", time.Since(start))
	p := open(c, server.URL(), viewersZone, desktop)
	var reloads []int
	for range 7 {
		p.do(chromedp.Reload())
		// The page takes the time itself, because shows looks only now and then.
		took, err := strconv.Atoi(p.eval(`async () => {
			while (!document.getElementById("pages").textContent.includes("of 1000")) {
				await new Promise((resolve) => setTimeout(resolve, 5));
			}
			document.body.offsetHeight;
			return Math.round(performance.now());
		}`))
		c.Must(err)
		reloads = append(reloads, took)
	}
	slices.Sort(reloads)
	t.Logf("from reload to a full page, median of 7: %d ms, of %v", reloads[3], reloads)
	t.Logf("a redraw with layout, median of 21: %s ms", p.eval(`async () => {
		const { redraw } = await import("./store.js");
		return Array.from({ length: 21 }, () => {
			const start = performance.now();
			redraw();
			document.body.offsetHeight;
			return Math.round(performance.now() - start);
		}).sort((a, b) => a - b)[10];
	}`))
	p.screenshot("thousand")
	p.keys("/" + last)
	p.shows("#contexts", last, "!many-0000")
	start = time.Now()
	c.Patch(c.ContextIn(last), `spec: {version: 1.0.0}`)
	p.shows("#contexts", "pinned")
	t.Logf("from an edit to the page: %v", time.Since(start))
}
