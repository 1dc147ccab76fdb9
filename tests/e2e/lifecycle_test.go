//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The steps build on each other. Through all of them, the controller's pod must stay the same.
func TestHelmLifecycle(t *testing.T) {
	site := newInstallation(t, "platform")
	site.follow(t, "With Helm")
	controller := site.runExample(t)
	// Stagger is made to act in this namespace, so that an operator that does nothing passes no step.
	kubectl(t, "create namespace probe")
	site.awaitOperatorAtWork(t)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"upgrade", site.upgrade},
		{"kill the leader", site.killLeader},
		{"uninstall", site.uninstall},
		{"install again", site.reinstall},
		{"back up and restore", site.backUpAndRestore},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
		message := strings.ReplaceAll(step.name, " ", "-")
		applyWidget(t, "team-a", message)
		awaitWidget(t, "team-a", "observedMessage", message)
		if now := pods(t, "team-a"); now != controller {
			t.Fatalf("after %q, the controller's pods are %q; they were %q", step.name, now, controller)
		}
	}

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.removeFully(t, "Uninstall with Helm")
}

func TestKustomizeAndRemovalWithoutOperator(t *testing.T) {
	site := newInstallation(t, "kustomized")
	site.follow(t, "With kustomize")
	controller := site.runExample(t)

	site.follow(t, "Uninstall without Helm")
	site.awaitNoOperator(t)
	applyWidget(t, "team-a", "alone")
	awaitWidget(t, "team-a", "observedMessage", "alone")
	if now := pods(t, "team-a"); now != controller {
		t.Fatalf("the controller's pods are %q; they were %q", now, controller)
	}

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.follow(t, "If the operator is already gone")
	site.finishRemoval(t)
}

// runExample returns the pods of the example's controller.
func (i *installation) runExample(t *testing.T) string {
	i.follow(t, "Run the example")
	applyWidget(t, "team-a", "first")
	awaitWidget(t, "team-a", "observedMessage", "first")
	controller := pods(t, "team-a")
	if controller == "" {
		t.Fatal("the Context is ready but has no pod")
	}
	return controller
}

func (i *installation) installNext(t *testing.T) {
	i.version = "next"
	i.follow(t, "With Helm")
	awaitMatch(t, i.getOperators("{.items[*].spec.containers[*].image}"), "two pods of the new image",
		func(images string) bool {
			return images == "stagger.local/stagger-operator:next stagger.local/stagger-operator:next"
		})
}

func (i *installation) upgrade(t *testing.T) {
	i.installNext(t)
	build := kubectl(t, "-n "+i.namespace+" exec deployment/stagger-operator -- /stagger-operator --version")
	if !strings.HasPrefix(build, "stagger-operator next ") {
		t.Errorf("--version printed %q", build)
	}
	i.awaitOperatorAtWork(t)
}

// The leader gets no time to hand over its lease. It is frozen until the other replica leads, as
// on a lost node; killed at once, it would be restarted in time to win the lease again.
func (i *installation) killLeader(t *testing.T) {
	getHolder := "-n " + i.namespace + " get lease stagger-operator -o jsonpath={.spec.holderIdentity}"
	leader, _, _ := strings.Cut(kubectl(t, getHolder), "_")
	leaderPod := "-n " + i.namespace + " pod/" + leader
	container := kubectl(t, "get "+leaderPod+" -o jsonpath={.status.containerStatuses[0].containerID}")
	send := func(signal string) {
		kill := exec.Command("ctr", "-n", "k8s.io", "tasks", "kill", "--signal", signal,
			strings.TrimPrefix(container, "containerd://"))
		if out, err := kill.CombinedOutput(); err != nil {
			t.Fatalf("sending %s to %s: %v\n%s", signal, leader, err, out)
		}
	}

	send("SIGSTOP")
	frozen := time.Now()
	awaitMatch(t, getHolder, "the other replica", func(holder string) bool {
		return holder != "" && !strings.HasPrefix(holder, leader)
	})
	t.Logf("the other replica led after %s", time.Since(frozen).Round(time.Second))
	send("SIGKILL")
	await(t, leaderPod, "jsonpath={.status.containerStatuses[0].restartCount}=1")
	i.awaitOperatorAtWork(t)
}

func (i *installation) uninstall(t *testing.T) {
	i.follow(t, "Uninstall with Helm")
	i.awaitNoOperator(t)
	deleted := kubectl(t, "-n team-a get ctx/example namespace/"+i.namespace+" -o jsonpath={..deletionTimestamp}")
	if deleted != "" {
		t.Errorf("the Context or the operator's namespace is being deleted, since %s", deleted)
	}
}

func (i *installation) reinstall(t *testing.T) {
	i.follow(t, "With Helm")
	i.awaitOperatorAtWork(t)
}

// Everything of Stagger's own is lost in between, and only the controllers are left.
func (i *installation) backUpAndRestore(t *testing.T) {
	i.follow(t, "Back up")
	for file, want := range map[string]string{
		"records.yaml":  ".example.team-a",
		"packages.yaml": "kind: Secret",
		"objects.yaml":  "kind: Context",
	} {
		if content, err := os.ReadFile(filepath.Join(i.dir, file)); !strings.Contains(string(content), want) {
			t.Errorf("%s lacks %q (error: %v)", file, want, err)
		}
	}
	i.uninstall(t)
	for _, object := range []string{"-n team-a ctx", "-n probe ctx", "controllerclass"} {
		kubectl(t, "patch "+object+` example --type merge -p {"metadata":{"finalizers":null}}`)
	}
	// The protection holds without the operator, so it has to be lifted.
	if _, err := tryKubectl("", "delete namespace "+i.namespace); err == nil {
		t.Fatal("the operator's namespace could be deleted while a class exists")
	}
	kubectl(t, "annotate -f config/crd stagger.dev/allow-deletion=true")
	kubectl(t, "annotate namespace "+i.namespace+" stagger.dev/allow-deletion=true")
	i.follow(t, "3. Remove the CRDs and the records")

	i.follow(t, "Restore")
	i.reinstall(t)
	awaitVersion(t, "team-a", "1.1.0")
	// The admin's own manifest still applies, client-side as in the guide.
	const class = `{"apiVersion": "stagger.dev/v1alpha1", "kind": "ControllerClass", ` +
		`"metadata": {"name": "example"}, "spec": {"imageRegistry": "stagger.local"}}`
	if _, err := tryKubectl(class, "apply -f -"); err != nil {
		t.Error(err)
	}
}

// awaitOperatorAtWork has the operator make a pass over team-a, and start and stop another controller.
func (i *installation) awaitOperatorAtWork(t *testing.T) {
	t.Helper()
	token := fmt.Sprintf("at-%d", time.Now().UnixNano())
	kubectl(t, "-n team-a annotate --overwrite ctx/example stagger.dev/reconcile="+token)
	await(t, "-n team-a ctx/example", "jsonpath={.status.lastHandledReconcile}="+token)

	applyContext(t, "probe", `{"paused": false}`)
	await(t, "-n probe ctx/example", "jsonpath={.status.phase}=Running")
	applyContext(t, "probe", `{"paused": true}`)
	await(t, "-n probe ctx/example", "condition=Paused")
}

func (i *installation) awaitNoOperator(t *testing.T) {
	t.Helper()
	awaitNone(t, i.getOperators("{.items[*].metadata.name}"))
}

func (i *installation) getOperators(jsonPath string) string {
	return "-n " + i.namespace + " get pods -l app.kubernetes.io/component=operator -o jsonpath=" + jsonPath
}
