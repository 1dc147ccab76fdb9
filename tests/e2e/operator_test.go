//go:build e2e

package e2e

import (
	"fmt"
	"testing"
)

// The steps build on each other. Through all of them, the bystander's pod must stay the same.
func TestOperator(t *testing.T) {
	site := newInstallation(t, defaultNamespace)
	site.follow(t, "With one manifest")
	applyClass(t, `{"channels": ["stable"]}`)
	for _, namespace := range []string{"team", "bystander"} {
		kubectl(t, "create namespace "+namespace)
		applyContext(t, namespace, `{}`)
		awaitVersion(t, namespace, "1.1.0")
		applyWidget(t, namespace, "first")
		awaitWidget(t, namespace, "controllerVersion", "1.1.0")
	}
	bystander := pods(t, "bystander")
	if bystander == "" {
		t.Fatal("the bystander is ready but has no pod")
	}

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{{"pin", pin}, {"pause", pause}, {"bad image", badImage}, {"namespace deletion", deleteNamespace}} {
		if !t.Run(step.name, step.run) {
			return
		}
		if now := pods(t, "bystander"); now != bystander {
			t.Fatalf("after %s, the bystander's pods are %q; they were %q", step.name, now, bystander)
		}
	}
	applyWidget(t, "bystander", "last")
	awaitWidget(t, "bystander", "observedMessage", "last")

	kubectl(t, "delete widgets --all -A --timeout 1m")
	site.removeFully(t, "Uninstall without Helm")
}

func pin(t *testing.T) {
	applyContext(t, "team", `{"version": "1.0.0"}`)
	awaitVersion(t, "team", "1.0.0")
	images := kubectl(t, "get pods -A -l stagger.dev/namespace=team -o jsonpath={.items[*].spec.containers[*].image}")
	if images != "stagger.local/example-controller:1.0.0" {
		t.Errorf("images %q, want only that of 1.0.0", images)
	}
	awaitWidget(t, "team", "controllerVersion", "1.0.0")
}

func pause(t *testing.T) {
	applyContext(t, "team", `{"version": "1.0.0", "paused": true}`)
	await(t, "-n team ctx/example", "condition=Paused")
	if left := pods(t, "team"); left != "" {
		t.Errorf("Paused is true beside the pods %s", left)
	}

	// The bystander follows a later edit, so the team's controller has had the time to as well.
	applyWidget(t, "team", "second")
	applyWidget(t, "bystander", "second")
	awaitWidget(t, "bystander", "observedMessage", "second")
	if seen := kubectl(t, "-n team get widget hello -o jsonpath={.status.observedMessage}"); seen != "first" {
		t.Errorf("a paused controller observed %q", seen)
	}

	applyContext(t, "team", `{"version": "1.0.0"}`)
	awaitWidget(t, "team", "observedMessage", "second")
	awaitVersion(t, "team", "1.0.0")
}

func badImage(t *testing.T) {
	const image = "stagger.local/example-controller:missing"
	patch := fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, image)
	applyClass(t, fmt.Sprintf(`{"channels": ["stable"], `+
		`"overrides": [{"namespaces": ["team"], "patches": [{"target": {"kind": "Deployment"}, "patch": %q}]}]}`,
		patch))
	awaitOutput(t, "-n team get ctx example -o jsonpath={.status.conditions[*].message}", image)

	applyClass(t, `{"channels": ["stable"]}`)
	awaitVersion(t, "team", "1.0.0")
	applyWidget(t, "team", "third")
	awaitWidget(t, "team", "observedMessage", "third")
}

func deleteNamespace(t *testing.T) {
	if kubectl(t, "-n team get widget hello -o jsonpath={.metadata.finalizers[*]}") == "" {
		t.Fatal("the Widget has no finalizer, so the deletion would prove nothing")
	}
	kubectl(t, "delete namespace team --timeout "+timeout.String())
	kubectl(t,
		"wait --for delete deployments,replicasets,pods,serviceaccounts -A -l stagger.dev/namespace=team --timeout 1m")
}

func applyClass(t *testing.T, spec string) {
	t.Helper()
	apply(t, `{"apiVersion": "stagger.dev/v1alpha1", "kind": "ControllerClass", "metadata": {"name": "example"}, `+
		`"spec": `+spec+`}`)
}

func applyContext(t *testing.T, namespace, spec string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": "example", "namespace": %q}, "spec": %s}`, namespace, spec))
}

func awaitVersion(t *testing.T, namespace, version string) {
	t.Helper()
	await(t, "-n "+namespace+" ctx/example", "jsonpath={.status.currentVersion}="+version)
	await(t, "-n "+namespace+" ctx/example", "condition=Ready")
}

// pods gives the UID and restart count of each of a tenant's pods that has not finished.
func pods(t *testing.T, namespace string) string {
	t.Helper()
	return kubectl(t, "get pods -A -l stagger.dev/namespace="+namespace+
		" --field-selector status.phase!=Succeeded,status.phase!=Failed"+
		" -o jsonpath={.items[*].metadata.uid}{.items[*].status.containerStatuses[*].restartCount}")
}
