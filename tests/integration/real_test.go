package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// realFiles gives the folder with Config Connector's own files, which are not part of this project.
func realFiles(t *testing.T) string {
	dir := filepath.Join(testcluster.RepoRoot(), "..", "shared", "real", "config-connector")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("Config Connector's package is not in ../shared/real")
	}
	return dir
}

const (
	maxRequestsToStart = 20
	maxRequestsToSwap  = 30
)

func TestConfigConnector(t *testing.T) {
	dir := realFiles(t)
	c := world.Case(t, "configconnector")
	c.Must(os.CopyFS(filepath.Join(c.Channels, "packages"), os.DirFS(filepath.Join(dir, "channels", "packages"))))
	stable, err := os.ReadFile(filepath.Join(dir, "channels", "stable"))
	c.Must(err)
	setChannel := func(content string) {
		c.Must(os.WriteFile(filepath.Join(c.Channels, "stable"), []byte(content), 0o644))
	}
	setChannel("manifests: [{version: 1.148.0}]")
	kubectl(c, "apply", "--server-side", "-f", filepath.Join(dir, "crds"))
	c.SetClass(`
source: {files: ["namespaced/*.yaml"]}
controllerNamespace: cnrm-system
values: {PROJECT_ID: my-project}
manages: [{group: "*.cnrm.cloud.google.com", kind: "*"}]`)
	const one, two = "kcc-one", "kcc-two"
	c.SetContext(one, "")
	c.Await(one, Runs("1.148.0"))
	c.AwaitClass(Ready)
	webhook := c.Named("apps/v1", "Deployment", "cnrm-system", "cnrm-webhook-manager")
	c.Must(c.Get(webhook))
	webhookUID := string(webhook.GetUID())

	setChannel(string(stable))
	c.Await(one, Runs("1.155.0"))
	c.AwaitClass(Ready, UpToDate, On("1.155.0"))
	awaitField(c, webhook, webhookUID, "metadata", "uid")
	c.Must(c.Get(c.Named(rbac, "ClusterRole", "", "cnrm-admin")))

	// count checks the cost of one edit, and that nothing is asked about the other namespace.
	count := func(namespace, spec, other string, limit int, want Want) {
		t.Helper()
		requests := recordRequests(c)
		c.SetContext(namespace, spec)
		c.Await(namespace, want)
		var own []string
		for _, request := range requests() {
			if strings.Contains(request.URI, other) {
				t.Errorf("an edit in %s caused %s", namespace, request)
			}
			if request.Resource == "controllerclasses" {
				continue // its status is written by the clock, so more often on a slow machine
			}
			if strings.Contains(request.URI, namespace) || strings.Contains(request.URI, "configconnector") ||
				(request.Verb == "create" && request.Resource == "configmaps") {
				own = append(own, request.String())
			}
		}
		t.Logf("%d requests for {%s} in %s:\n%s", len(own), spec, namespace, strings.Join(own, "\n"))
		if len(own) > limit {
			t.Errorf("%d requests, want at most %d", len(own), limit)
		}
	}
	count(two, "", one, maxRequestsToStart, Runs("1.155.0"))
	untouched := c.Pod(two)
	// The first to take a version also pays for the class's storing it.
	count(one, "version: 1.126.0", two, maxRequestsToSwap+10, Runs("1.126.0"))
	count(one, "", two, maxRequestsToSwap, Runs("1.155.0"))
	count(one, "paused: true", two, maxRequestsToStart, Paused)
	count(one, "", two, maxRequestsToStart, Runs("1.155.0"))
	c.StillRuns(two, untouched)

	topic := applyCustom(c, `{apiVersion: pubsub.cnrm.cloud.google.com/v1beta1, kind: PubSubTopic,
  metadata: {name: orders, namespace: kcc-two, finalizers: [cnrm.cloud.google.com/finalizer]}}`)
	c.Delete(NamespaceNamed(two))
	c.Await(two, Is(api.ConditionReconciling, true, api.ReasonDraining, "PubSubTopic orders"))
	awaitField(c, topic, "0", "metadata", "deletionGracePeriodSeconds")
	c.StillRuns(two, untouched)
	c.Must(c.Get(c.Named(rbac, "RoleBinding", two, "cnrm-admin-binding-"+two)))
	c.Patch(topic, "metadata: {finalizers: null}")
	c.AwaitGone(NamespaceNamed(two))
	awaitNothingLeft(c, two)
}

func TestRealCRDsWithHarmlessAndHarmfulEdits(t *testing.T) {
	content, err := os.ReadFile(filepath.Join(realFiles(t), "crds", "pubsubtopics.pubsub.yaml"))
	c := parallel(t, "realcrd")
	c.Must(err)
	// Its own group keeps it apart from the other test's copy.
	crd := strings.ReplaceAll(string(content), "pubsub.cnrm.cloud.google.com", "pubsub.CLASS.example.com")
	c.Publish("1.0.0", Workload{}.String(), crd)
	c.Publish("1.1.0", Workload{}.String(), strings.ReplaceAll(crd, "kmsKeyRef:", "keyRef:"))
	c.Publish("1.2.0", Workload{}.String(), strings.ReplaceAll(crd, "messageRetentionDuration:", "retention:"))
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	applyCustom(c, `{apiVersion: pubsub.CLASS.example.com/v1beta1, kind: PubSubTopic,
  metadata: {name: orders, namespace: CLASS-a}, spec: {messageRetentionDuration: 600s}}`)

	c.Channel("stable", "1.1.0")
	c.Await(a, Runs("1.1.0"))
	c.Channel("stable", "1.2.0")
	c.AwaitClass(Stalled(api.ReasonCRDChangeRefused, "spec.messageRetentionDuration", "PubSubTopic realcrd-a/orders"))
	c.Await(a, Runs("1.1.0"))
}
