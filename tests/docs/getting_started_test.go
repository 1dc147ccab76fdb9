// Package docs_test follows the manual's walk-throughs as a reader would.
package docs_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var (
	// Commands that only read are repeated until the cluster has caught up, as a reader would.
	onlyReads = regexp.MustCompile(`^kubectl (-n \S+ )?(get|stagger status|stagger explain) .*\n$`)
	// Times and ages differ from run to run.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z|\b(\d+[hms])+\b`)
)

func TestTheDemoRunsToItsEnd(t *testing.T) {
	t.Parallel()
	demo := newTerminal(t).start(t, demoCommand)
	demo.await(t, "All of that was checked")
	if code := demo.ExitCode(); code != 0 {
		t.Errorf("it exits with %d:\n%s", code, demo.LogTail())
	}
}

// The subtests take turns with one cluster. Getting started comes first, because it lists all Contexts.
func TestThePagesWorkOnTheLocalCluster(t *testing.T) {
	t.Parallel()
	charts := startUpstream(t)
	first := newTerminal(t, charts.trust)
	cluster := first.start(t, clusterCommand)
	second := first
	second.dir, second.pasted = t.TempDir(), cluster.await(t, `(?m)^ +export .*\n`)

	// The cluster itself suggests these commands.
	second.mustRun(t, cluster.await(t, `(?m)(^ +kubectl .*\n)+\n`))

	t.Run("getting started", func(t *testing.T) { followGettingStarted(t, second, charts) })
	t.Run("README", func(t *testing.T) { followReadme(t, second, charts) })
	t.Run("dashboard", func(t *testing.T) { openDashboard(t, second) })

	kubeconfig := second.mustRun(t, `printf %s "$KUBECONFIG"`)
	cluster.pressCtrlC(t)
	if _, err := os.Stat(kubeconfig); !os.IsNotExist(err) && os.Getenv(testcluster.KeepVariable) == "" {
		t.Errorf("Ctrl-C has left %s (%v):\n%s", kubeconfig, err, cluster.LogTail())
	}
}

func followGettingStarted(t *testing.T, term terminal, charts upstream) {
	const chart = "sealed-secrets"
	charts.release(t, chart, "2.18.4", "2.18.5")
	// The reader's repository also lists older and newer versions. The page must neither show nor fetch them.
	for _, version := range []string{"2.18.3", "2.18.6", "2.20.0"} {
		charts.Publish(chart, version, nil)
	}
	pinnedPods := map[string]bool{}
	for _, s := range readPage(t, gettingStarted).steps {
		follow(t, term, charts.redirectStep(t, chart, s))
		for pod := range strings.Lines(term.mustRun(t, "kubectl get pods -A -l stagger.dev/namespace=legacy -o name")) {
			pinnedPods[pod] = true
		}
	}
	if len(pinnedPods) != 1 {
		t.Errorf("the page says that the pinned team keeps its pod, but it has had %v", pinnedPods)
	}
}

func followReadme(t *testing.T, term terminal, charts upstream) {
	const chart = "reloader"
	charts.release(t, chart, "2.2.15", "2.2.16")
	shown := readReadme(t)
	term.mustRun(t, "kubectl create namespace team-a")
	for _, manifest := range shown.manifests {
		term.mustRun(t, "kubectl apply -f - <<'END'\n"+charts.redirect(t, chart, manifest)+"END")
	}
	for _, s := range shown.steps {
		follow(t, term, charts.redirectStep(t, chart, s))
	}
	// The README's window holds only upgrades, so the controller starts on any day of the week.
	follow(t, term, step{
		script: "kubectl -n team-a get ctx reloader -o " +
			"jsonpath='{.status.phase} {.status.currentVersion} {.status.windows[*].kind}{.status.windows[*].error}'\n",
		prints: "Running 2.2.16 deny",
	})
	follow(t, term, step{
		script: "kubectl get pods -A -l stagger.dev/namespace=team-a -o jsonpath={..spec.initContainers[*].name}\n",
		prints: "stagger-proxy",
	})
}

func openDashboard(t *testing.T, term terminal) {
	dashboard := term.start(t, dashboardCommand)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		dashboard.await(t, `http://127\.0\.0\.1:\S+\s`), nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(body), "<title>Stagger") {
		t.Errorf("the dashboard answers %s (%v):\n%s", response.Status, err, body)
	}
	dashboard.pressCtrlC(t)
}

func follow(t *testing.T, term terminal, s step) {
	t.Helper()
	run := func() error {
		out, err := term.run(t, s.script)
		if err == nil && stable(out) != stable(s.prints) {
			err = fmt.Errorf("%s\nprinted:\n%s\nin place of:\n%s", s.script, out, s.prints)
		}
		return err
	}
	if onlyReads.MatchString(s.script) {
		eventually(t, run)
	} else if err := run(); err != nil {
		t.Fatal(err)
	}
}

func stable(output string) (text string) {
	for line := range strings.Lines(varying.ReplaceAllString(output, "TIME")) {
		text += strings.Join(strings.Fields(line), " ") + "\n"
	}
	return text
}
