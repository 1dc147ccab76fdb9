package metrics

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/process"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestOnlyTheLeaderReportsObjects(t *testing.T) {
	var c Collector
	stopFirst := c.Lead(Objects{})
	stopSecond := c.Lead(Objects{})
	stopFirst()
	if c.objects.Load() == nil {
		t.Error("an operator that ended took the place of a later one with it")
	}
	stopSecond()
	if testutil.ToFloat64(&c) != 0 {
		t.Error("a collector that does not lead says that it does")
	}
}

type scraped struct {
	*scenario.Case
	address string
}

// page gives Stagger's own part of /metrics.
func (s scraped) page() (string, error) {
	response, err := http.Get("http://" + s.address + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	var own strings.Builder
	for line := range strings.Lines(string(body)) {
		if strings.Contains(line, "stagger_") {
			own.WriteString(line)
		}
	}
	return own.String(), err
}

// await waits for a scrape that has each text, or lacks it if it begins with "!".
func (s scraped) await(texts ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		page, err := s.page()
		for _, text := range texts {
			if text, absent := strings.CutPrefix(text, "!"); err == nil && strings.Contains(page, text) == absent {
				err = fmt.Errorf("want %s present=%t in:\n%s", text, !absent, page)
			}
		}
		return err
	})
}

func (s scraped) awaitArgoHealth(kind, namespace, name, want string) {
	s.T.Helper()
	s.Eventually(func() error {
		object := s.Named("stagger.dev/v1alpha1", kind, namespace, name)
		s.Must(s.Get(object))
		if got, message := argoHealth(s.T, object); got != want {
			return fmt.Errorf("Argo CD would call %s %s %s (%s), want %s", kind, name, got, message, want)
		}
		return nil
	})
}

func TestRealOperator(t *testing.T) {
	world, err := scenario.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Stop)
	s := scraped{Case: world.Case(t, "db")}
	// Built first, or another package's test could take the port meanwhile.
	binary, err := testcluster.Build(t.Context(), "./operator/cmd/stagger-operator")
	s.Must(err)
	ports, err := process.FreePorts(1)
	s.Must(err)
	s.address = fmt.Sprint("127.0.0.1:", ports[0])
	s.Must(world.RunOperator(binary, "--metrics-secure=false", "--metrics-bind-address", s.address))

	s.Release("1.0.0")
	s.SetClass(`rollout: {progressDeadline: 2m, waves: [{name: canary, namespaces: [db-a], approval: Manual}]}`)
	a, b := s.Tenant("a", ""), s.Tenant("b", "")
	s.await("stagger_leader 1", `stagger_swaps_total{class="db"} 0`,
		`stagger_class_info{class="db",released_version="1.0.0"} 1`,
		`stagger_context_info{context="db",namespace="db-a",phase="Running",version="1.0.0"} 1`,
		`stagger_context_info{context="db",namespace="db-b",phase="Running",version="1.0.0"} 1`)
	s.awaitArgoHealth("Context", a, "db", "Healthy")
	s.awaitArgoHealth("ControllerClass", "", "db", "Healthy")

	t.Log("stops, and whether they end")
	const stopped = `stagger_context_stopped_since_timestamp_seconds{context="db",`
	s.Patch(s.ContextIn(a),
		`metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/pause-until: "2999-01-01T00:00:00Z"}}`)
	s.Patch(s.ContextIn(b), `metadata: {annotations: {stagger.dev/suspend: "true"}}`)
	s.await(stopped+`expires="true",namespace="db-a",reason="Paused"}`,
		`stagger_context_suspended_since_timestamp_seconds`+
			`{context="db",expires="false",namespace="db-b",set_on="Context"}`)
	s.awaitArgoHealth("Context", a, "db", "Suspended")
	s.awaitArgoHealth("Context", b, "db", "Suspended")
	freeze := s.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: freeze},
  spec: {appliesTo: {namespaces: [db-a]}, windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}]}}`)
	unreadable := s.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow,
  metadata: {name: never, namespace: db-a},
  spec: {windows: [{kind: deny, schedule: "0 0 30 2 *", duration: 1h}]}}`)
	const ofFreeze = `{kind="ClusterReconcileWindow",namespace="",window="freeze"} `
	s.await(stopped+`expires="false",namespace="db-a",reason="WindowClosed"}`, "stagger_window_active"+ofFreeze+"1",
		"stagger_window_contexts"+ofFreeze+"1",
		fmt.Sprint("stagger_window_endless_deny_since_timestamp_seconds", ofFreeze,
			float64(freeze.GetCreationTimestamp().Unix())),
		`stagger_window_stalled{kind="ReconcileWindow",namespace="db-a",window="never"} 1`)
	s.awaitArgoHealth("Context", a, "db", "Healthy")
	s.awaitArgoHealth("ClusterReconcileWindow", "", "freeze", "Healthy")
	s.awaitArgoHealth("ReconcileWindow", a, "never", "Degraded")
	s.Delete(freeze)
	s.Delete(unreadable)
	for _, namespace := range []string{a, b} {
		s.Patch(s.ContextIn(namespace), `metadata: {annotations: null}`)
		s.Await(namespace, scenario.Runs("1.0.0"))
	}
	s.await("!stagger_window_", "!stagger_context_stopped", "!stagger_context_suspended")

	t.Log("sleep")
	s.Patch(s.Class(), `spec: {manages: [{kind: PodTemplate}], sleep: {when: Empty, after: 1s}}`)
	s.await(`stagger_sleeping_contexts{class="db"} 2`, `stagger_sleep_freed_cpu_cores{class="db"} 0`)
	s.awaitArgoHealth("Context", a, "db", "Healthy")
	s.Patch(s.Class(), `spec: {manages: null, sleep: {when: Empty}}`)
	s.await(`stagger_wake_ups_total{cause="CannotSleep",class="db"} 2`,
		`stagger_wake_up_duration_seconds_count{class="db"} 2`)

	t.Log("a rollout that fails")
	s.Publish("1.1.0", scenario.Broken.String())
	s.Channel("stable", "1.0.0", "1.1.0")
	s.await(`stagger_rollout_wave_needs_approval{channel="stable",class="db",version="1.1.0",wave="canary"} 1`,
		`stagger_rollout_wave_contexts{channel="stable",class="db",state="pending",version="1.1.0",wave="canary"} 1`)
	s.Patch(s.Class(), `spec: {rollout: {approved: [{wave: canary, version: 1.1.0}]}}`)
	s.await(`stagger_swaps_total{class="db"} 1`, `stagger_context_behind{context="db",namespace="db-a"`)
	s.Await(a, scenario.Is(v1alpha1.ConditionReady, false, v1alpha1.ReasonSwapping, "missing:1.1.0 cannot be pulled"))
	// Shortened only now, so that a busy machine cannot miss the deadline for another cause.
	s.Patch(s.Class(), `spec: {rollout: {progressDeadline: 1s}}`)
	s.await(`stagger_rollbacks_total{class="db"} 1`)
	s.Patch(s.Class(), `spec: {rollout: {progressDeadline: 2m}}`)
	s.await(`stagger_rollout_halted{channel="stable",class="db",version="1.1.0"} 1`,
		`stagger_class_stalled{class="db",reason="Halted"} 1`)
	s.awaitArgoHealth("ControllerClass", "", "db", "Degraded")

	t.Log("faults of a tenant and of the source")
	s.SetContext(b, `version: 0.9.0`)
	s.await(`stagger_context_stalled{context="db",namespace="db-b",reason="VersionNotFound"} 1`)
	s.awaitArgoHealth("Context", b, "db", "Degraded")
	s.Patch(s.Class(), `spec: {source: {path: nowhere}}`)
	s.await(`stagger_class_source_error{class="db"`)
	page, err := s.page()
	s.Must(err)
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", problems, err)
	}

	t.Log("series go with their objects")
	s.Delete(s.ContextIn(a))
	s.await(`!namespace="db-a"`, `namespace="db-b"`)
	s.Delete(s.ContextIn(b))
	s.Delete(s.Class())
	s.await(`!"db"`, "stagger_leader 1")
}
