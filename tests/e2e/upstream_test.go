//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func needUpstream(t *testing.T, program string) {
	if !strings.Contains(os.Getenv("UPSTREAM"), program) {
		t.Skip("its images take minutes to build; run: make e2e UPSTREAM=1")
	}
}

// This is the worked example of docs/packaging.md: a program that knows nothing of Stagger.
func TestUpstreamController(t *testing.T) {
	needUpstream(t, "kube-state-metrics")
	const older, newer = "2.19.1", "2.20.0"
	site := newInstallation(t, defaultNamespace)
	site.follow(t, "With Helm")
	site.followPage(t, "docs/packaging.md", "Run it")
	team, bystander := exporter{"team-a"}, exporter{"team-b"}
	team.awaitVersion(t, newer)
	bystander.awaitVersion(t, newer)
	untouched := pods(t, bystander.namespace)

	for _, e := range []exporter{team, bystander} {
		e.createConfigMap(t, "first")
	}
	team.awaitExported(t, "first")
	bystander.awaitExported(t, "first")
	if metrics := kubectl(t, team.scrape(t, "metrics")); strings.Contains(metrics, bystander.namespace) {
		t.Errorf("%s's copy exports %s's objects:\n%s", team.namespace, bystander.namespace, metrics)
	}

	team.apply(t, `{"version": "`+older+`"}`)
	team.createConfigMap(t, "during-swap")
	team.awaitVersion(t, older)
	team.awaitExported(t, "during-swap")

	team.apply(t, `{"version": "`+older+`", "paused": true}`)
	await(t, team.context(), "condition=Paused")
	if left := pods(t, team.namespace); left != "" {
		t.Errorf("Paused is true beside the pods %s", left)
	}
	if _, err := tryKubectl("", team.scrape(t, "metrics")); err == nil {
		t.Error("a paused controller served metrics")
	}
	team.createConfigMap(t, "during-pause")
	bystander.createConfigMap(t, "during-pause")
	bystander.awaitExported(t, "during-pause")

	team.apply(t, `{"values": {"POD_LABELS": "tier"}}`)
	team.awaitVersion(t, newer)
	team.awaitExported(t, "during-pause")
	kubectl(t, "-n "+team.namespace+" run labelled --image local.test/busybox:1 --labels tier=web")
	awaitOutput(t, team.scrape(t, "metrics"), `label_tier="web"`)
	// Its program ignores SIGTERM, and would hold up the namespace's deletion.
	kubectl(t, "-n "+team.namespace+" delete pod labelled --now")

	bystander.awaitVersion(t, newer)
	if now := pods(t, bystander.namespace); now == "" || now != untouched {
		t.Errorf("the bystander's pods are %q; they were %q", now, untouched)
	}
	site.removeFully(t, "Uninstall with Helm")
}

// An exporter is one namespace's kube-state-metrics.
type exporter struct{ namespace string }

func (e exporter) context() string { return "-n " + e.namespace + " ctx/kube-state-metrics" }

func (e exporter) apply(t *testing.T, spec string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": "kube-state-metrics", "namespace": %q}, "spec": %s}`, e.namespace, spec))
}

// scrape gives the command that reads a port through the package's Service.
func (e exporter) scrape(t *testing.T, port string) string {
	t.Helper()
	namespace := kubectl(t, "get "+e.context()+" -o jsonpath={.status.controllerNamespace}")
	service := kubectl(t,
		"-n "+namespace+" get services -l stagger.dev/namespace="+e.namespace+" -o jsonpath={.items[0].metadata.name}")
	return "get --raw /api/v1/namespaces/" + namespace + "/services/" + service + ":" + port + "/proxy/metrics"
}

// awaitVersion asks the program itself too.
func (e exporter) awaitVersion(t *testing.T, version string) {
	t.Helper()
	await(t, e.context(), "jsonpath={.status.currentVersion}="+version)
	await(t, e.context(), "condition=Ready")
	awaitOutput(t, e.scrape(t, "telemetry"), `,version="v`+version+`"}`)
}

func (e exporter) createConfigMap(t *testing.T, name string) {
	t.Helper()
	kubectl(t, "-n "+e.namespace+" create configmap "+name)
}

func (e exporter) awaitExported(t *testing.T, configMap string) {
	t.Helper()
	awaitOutput(t, e.scrape(t, "metrics"),
		fmt.Sprintf(`kube_configmap_info{namespace=%q,configmap=%q} 1`, e.namespace, configMap))
}
