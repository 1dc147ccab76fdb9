package integration_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/process"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// startPrometheus runs a real server that scrapes one address, and labels its series with a namespace.
func startPrometheus(c *Case, port int, target, namespace string) (url string) {
	c.T.Helper()
	if _, err := exec.LookPath("prometheus"); err != nil && os.Getenv("CI") == "" {
		c.T.Skip("prometheus is not on PATH")
	}
	dir, address := c.T.TempDir(), fmt.Sprint("127.0.0.1:", port)
	config := fmt.Sprintf("scrape_configs: [{job_name: example, scrape_interval: 1s, "+
		"static_configs: [{targets: [%q], labels: {namespace: %q}}]}]", target, namespace)
	c.Must(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	server, err := process.Start(exec.Command("prometheus", "--config.file="+filepath.Join(dir, "config.yaml"),
		"--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address), filepath.Join(dir, "log"))
	c.Must(err)
	c.T.Cleanup(server.Kill)
	return "http://" + address
}

func TestAQueryOfARealPrometheusCatchesAVersionThatFailsToReconcile(t *testing.T) {
	c := parallel(t, "prometheus")
	ports, err := process.FreePorts(2)
	c.Must(err)
	metrics := fmt.Sprint("127.0.0.1:", ports[0])
	canary, rest := c.Tenant("canary", ""), c.Tenant("rest", "")
	url := startPrometheus(c, ports[1], metrics, canary)
	repository, source := c.ChartRepository("example")
	publish := func(version, verbs string) {
		files, err := chartrepo.Example(version)
		c.Must(err)
		files["templates/rbac.yaml"] = strings.Replace(files["templates/rbac.yaml"],
			"create, update, patch, delete", verbs, 1)
		repository.Publish("example", version, chartrepo.Pack(files))
	}
	class := func(rollout string) {
		c.SetClass(fmt.Sprintf(`source: %s
allowedVersions: ">=1.0.0 <2"
helm: {values: {watchNamespace: "${NAMESPACE}"}}
overrides: [{namespaces: ["*-canary"], helm: {values: {metricsAddress: %q}}}]
%s`, source, metrics, rollout))
		c.AwaitClass()
	}
	queries := func(list string) string {
		return fmt.Sprintf("checks: {prometheus: {url: %q, interval: 1s, queries: [%s]}}", url, list)
	}
	publish("1.0.0", "create, update, patch, delete")
	class("")
	c.Await(canary, Runs("1.0.0"))
	c.Await(rest, Runs("1.0.0"))
	widget := c.Apply("{apiVersion: example.stagger.dev/v1alpha1, kind: Widget, metadata: {name: one, namespace: " +
		canary + "}, spec: {message: hi}}")
	awaitField(c, widget, "1.0.0", "status", "controllerVersion")
	spared := c.Pod(rest)

	// The counter starts at zero with each pod. A conflict now and then is an error too, so a few pass.
	const errorCount = `{name: errors, max: 5, ` +
		`query: 'sum(controller_runtime_reconcile_errors_total{namespace="${NAMESPACE}"})'}`
	class(canaryWith("1h", queries(errorCount)))
	publish("1.1.0", "create")
	c.Await(canary, On("1.0.0"), Stalled(api.ReasonRolledBack, "check query/errors", "above the maximum of 5"))
	c.AwaitClass(Stalled(api.ReasonHalted, "query/errors", "the rollback cured that"))
	c.StillRuns(rest, spared)

	class(canaryWith("2s", queries(errorCount+`, {name: none, max: 1, query: 'up{namespace="${INSTANCE}"}'},
  {name: nan, max: 1, query: 0/0},
{name: several, max: 1, query: '{job="example", __name__=~"up|scrape_duration_seconds"}'},
{name: wrong, min: "0.5", query: "sum("}`)))
	publish("1.2.0", "create, update, patch, delete")
	for name, words := range map[string]string{
		"none":    "no data",
		"nan":     "NaN",
		"several": "2 series",
		"wrong":   "parse error",
	} {
		awaitCheck(c, canary, "query/"+name, api.CheckInconclusive, words)
	}
	awaitCheck(c, canary, "query/errors", api.CheckPassing, "its value is")
	c.StillRuns(rest, spared)
	class(canaryWith("2s", queries(errorCount)))
	c.Await(rest, Runs("1.2.0"))
}

// It runs alone, because beside other tests the pause can take as long as the query's time limit.
func TestAPrometheusThatHangsDelaysNoPause(t *testing.T) {
	c := world.Case(t, "slow-query")
	var asked atomic.Int32
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Add(1)
		<-release
	}))
	t.Cleanup(server.Close)
	t.Cleanup(func() { close(release) })
	all := fleet(c, "", "a-canary", "b-canary")
	c.SetClass(canaryWith("1h", fmt.Sprintf(
		"maxConcurrent: 2, checks: {prometheus: {url: %q, interval: 1s, queries: [{name: up, query: up, min: 1}]}}",
		server.URL)))
	c.AwaitClass()
	c.Release("1.0.0", "1.1.0")
	c.Eventually(func() error {
		if asked.Load() < 2 {
			return fmt.Errorf("the server has had %d requests", asked.Load())
		}
		return nil
	})
	// A Context has one pass at a time. Had its pass asked the query, it would have recorded a timeout first.
	c.SetContext(all[0], "paused: true")
	c.Await(all[0], Paused)
	awaitCheck(c, all[1], "query/up", api.CheckWaiting, "no result yet")
}

func TestAQueryThatCannotBeAnsweredProvesNothingUntilAnApproval(t *testing.T) {
	c := parallel(t, "noanswer")
	var authorization, query atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		query.Store(r.FormValue("query"))
		http.Error(w, "no entry for "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: stagger-system},
  stringData: {token: "hush\n", ca.crt: %q}}`,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	all := fleet(c, "", "canary", "rest")
	c.SetClass(canaryWith("1s",
		fmt.Sprintf(`progressDeadline: 15s, checks: {prometheus: {url: %q, secretRef: {name: CLASS}, interval: 1s,
queries: [{name: up, query: 'up{version="${VERSION}"}', min: 1}]}}`, server.URL)))
	c.AwaitClass()
	c.Release("1.0.0", "1.1.0")
	c.AwaitEvent(all[0], "ChecksInconclusive")
	c.AwaitClass(Is(api.ConditionUpToDate, false, api.ReasonRollingOut, "wave rest waits for approval"))
	c.Await(all[0], Runs("1.1.0"))
	c.Await(all[1], On("1.0.0"), Waits(api.ReasonWaitingForWave))
	check := awaitCheck(c, all[0], "query/up", api.CheckInconclusive, "403")
	if strings.Contains(check.Message, "hush") {
		t.Errorf("status repeats the token: %s", check.Message)
	}
	if authorization.Load() != "Bearer hush" || query.Load() != `up{version="1.1.0"}` {
		t.Errorf("the server was asked %q with %q", query.Load(), authorization.Load())
	}
	c.Patch(c.Class(), `{"spec": {"rollout": {"approved": [{"wave": "rest", "version": "1.1.0"}]}}}`)
	c.Await(all[1], Runs("1.1.0"))
}

func TestATokenIsNotSentToAPlainPrometheus(t *testing.T) {
	c := parallel(t, "plain-query")
	var asked, loggedIn atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		loggedIn.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "scalar", "result": [0, "1"]}}`)
	}))
	t.Cleanup(server.Close)
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: stagger-system},
  stringData: {token: hush}}`)
	all := fleet(c, "", "canary", "rest")
	class := func(secretRef string) {
		c.SetClass(canaryWith("1s", fmt.Sprintf(
			`checks: {prometheus: {url: %q, %s interval: 1s, queries: [{name: up, query: up, min: 1}]}}`,
			server.URL, secretRef)))
		c.AwaitClass()
	}
	class("secretRef: {name: CLASS},")
	c.Release("1.0.0", "1.1.0")
	awaitCheck(c, all[0], "query/up", api.CheckInconclusive,
		"not sent over plain HTTP; give prometheus.url an https:// address")
	c.Sync(all[1])
	c.Await(all[1], On("1.0.0"), Waits(api.ReasonWaitingForWave))
	if asked.Load() {
		t.Error("the server was asked")
	}

	class("")
	c.Await(all[1], Runs("1.1.0"))
	if !asked.Load() || loggedIn.Load() {
		t.Errorf("without the Secret, asked is %t and logged in is %t", asked.Load(), loggedIn.Load())
	}
}
