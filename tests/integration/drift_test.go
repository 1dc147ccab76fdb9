package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

const (
	rbac     = "rbac.authorization.k8s.io/v1"
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: "${NAMESPACE}"},
  data: {mode: strict}}`
)

func awaitDeployment(c *Case, namespace, what string, holds func(*appsv1.Deployment) bool) {
	c.T.Helper()
	c.Eventually(func() error {
		var list appsv1.DeploymentList
		c.Must(c.Client.List(c.T.Context(), &list, c.Labels(namespace)))
		if len(list.Items) != 1 || !holds(&list.Items[0]) {
			return fmt.Errorf("no Deployment with %s: %+v", what, list.Items)
		}
		return nil
	})
}

func kubectl(c *Case, args ...string) {
	c.T.Helper()
	_, err := c.Kubectl(c.T.Context(), "", args...)
	c.Must(err)
}

func TestDriftIsRepaired(t *testing.T) {
	c := parallel(t, "drift")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, settings)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)
	target := []string{"-n", pod.Namespace, "deployment/" + deploymentOf(c, a).Name}

	config := c.Named("v1", "ConfigMap", a, "settings")
	c.Patch(config, "{data: {mode: lax}, metadata: {annotations: {note: mine}}}")
	awaitField(c, config, "strict", "data", "mode")
	c.Patch(config, "metadata: {labels: null}")
	awaitField(c, config, a, "metadata", "labels", api.NamespaceLabel)
	awaitField(c, config, "mine", "metadata", "annotations", "note")
	c.Delete(config)
	awaitField(c, config, "<nil>", "metadata", "annotations", "note")

	binding := &rbacv1.RoleBinding{}
	binding.Namespace, binding.Name = a, c.Name
	c.AwaitExists(binding)
	deleted := binding.UID
	c.Delete(binding)
	c.Eventually(func() error {
		if err := c.Get(binding); err != nil || binding.UID == deleted {
			return errors.Join(errors.New("the RoleBinding was not made anew"), err)
		}
		return nil
	})

	kubectl(c, append([]string{"rollout", "pause"}, target...)...)
	awaitDeployment(c, a, "its rollout going on", func(d *appsv1.Deployment) bool { return !d.Spec.Paused })
	c.StillRuns(a, pod)

	kubectl(c, append([]string{"scale", "--replicas=3"}, target...)...)
	awaitDeployment(c, a, "one replica", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 1 })
	kubectl(c, append([]string{"scale", "--replicas=0"}, target...)...)
	awaitDeployment(c, a, "one replica", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 1 })

	kubectl(c, slices.Concat([]string{"set", "env"}, target, []string{"DEBUG=1"})...)
	awaitDeployment(c, a, "no env", func(d *appsv1.Deployment) bool {
		return len(d.Spec.Template.Spec.Containers[0].Env) == 0
	})
	kubectl(c, slices.Concat([]string{"patch"}, target, []string{"-p",
		`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"other"},{"name":"extra",` +
			`"image":"extra"}]}}}}`})...)
	awaitDeployment(c, a, "its own container only", func(d *appsv1.Deployment) bool {
		containers := d.Spec.Template.Spec.Containers
		return len(containers) == 1 && containers[0].Image == "registry.test/played:1.0.0"
	})

	kubectl(c, append([]string{"delete"}, target...)...)
	awaitDeployment(c, a, "a pod", func(d *appsv1.Deployment) bool { return d.Status.AvailableReplicas == 1 })
	c.Await(a, Runs("1.0.0"))
	c.AwaitEvent(a, "Repaired")
}

func TestIgnoredFieldsAreLeftToOthers(t *testing.T) {
	c := parallel(t, "ignore")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{Container: "resources: {limits: {memory: 1Gi, cpu: 1}}"}.String(), settings)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(`ignore:
- {target: {kind: ConfigMap}, paths: [/data/mode]}
- {target: {name: "controller-${INSTANCE}"}, paths: [/spec/replicas, /spec/template/spec/containers/*/resources]}`)
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	config := c.Named("v1", "ConfigMap", a, "settings")
	deployment := deploymentOf(c, a)
	c.Patch(config, "data: {mode: lax}")
	kubectl(c, "-n", deployment.Namespace, "set", "resources", "deployment/"+deployment.Name,
		"--limits=memory=2Gi", "--requests=cpu=10m")
	kubectl(c, "-n", deployment.Namespace, "scale", "deployment/"+deployment.Name, "--replicas=2")
	theirs := func(d *appsv1.Deployment) bool {
		resources := d.Spec.Template.Spec.Containers[0].Resources
		return resources.Limits.Memory().String() == "2Gi" && resources.Limits.Cpu().String() == "1" &&
			resources.Requests.Cpu().String() == "10m"
	}
	awaitDeployment(c, a, "two pods", func(d *appsv1.Deployment) bool {
		return d.Status.AvailableReplicas == 2 && d.Status.Replicas == 2
	})
	c.Sync(a)
	awaitDeployment(c, a, "their fields", func(d *appsv1.Deployment) bool { return theirs(d) && *d.Spec.Replicas == 2 })

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	awaitDeployment(c, a, "their resources", theirs)
	awaitField(c, config, "lax", "data", "mode")

	c.SetClass("")
	awaitField(c, config, "strict", "data", "mode")
	awaitDeployment(c, a, "its own resources", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String() == "1Gi"
	})
}

func TestAnAutoscalerOwnsTheReplicas(t *testing.T) {
	c := parallel(t, "hpa")
	c.Publish("1.0.0", Workload{}.String(),
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: "hpa-${INSTANCE}"},
  spec: {minReplicas: 2, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment,
    name: "controller-${INSTANCE}"}}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.Patch(deploymentOf(c, a), "spec: {replicas: 4}")
	awaitDeployment(c, a, "four pods", func(d *appsv1.Deployment) bool { return d.Status.AvailableReplicas == 4 })
	c.Sync(a)
	if replicas := *deploymentOf(c, a).Spec.Replicas; replicas != 4 {
		t.Errorf("%d replicas, want the autoscaler's 4", replicas)
	}
	c.SetContext(a, "paused: true")
	c.Await(a, Paused)
	c.SetContext(a, "")
	awaitDeployment(c, a, "the minimum", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 2 })
}

func TestPruningAndReplacingLoseNothing(t *testing.T) {
	c := parallel(t, "prune")
	binding := func(role string) string {
		return `{apiVersion: ` + rbac + `, kind: RoleBinding, metadata: {name: b, namespace: "${NAMESPACE}"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ` + role + `}}`
	}
	c.Publish("1.0.0", Workload{Kind: "StatefulSet", Spec: "serviceName: one"}.String(),
		Workload{Name: "extra"}.String(), settings, binding("view"),
		`{apiVersion: v1, kind: Namespace, metadata: {name: "${NAMESPACE}-data"}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: "${NAMESPACE}"},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	c.Publish("1.1.0", Workload{Kind: "StatefulSet", Spec: "serviceName: two"}.String(), binding("edit"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a := c.Tenant("a", "version: 1.0.0")
	c.Await(a, Runs("1.0.0"))
	lookAlike := c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: CLASS-a,
  labels: {stagger.dev/context: CLASS, stagger.dev/namespace: CLASS-a}}}`)

	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.1.0"))
	c.AwaitGone(c.Named("v1", "ConfigMap", a, "settings"))
	awaitField(c, c.Named(rbac, "RoleBinding", a, "b"), "edit", "roleRef", "name")
	if subdomain := c.Pod(a).Spec.Subdomain; subdomain != "two" {
		t.Errorf("the pod is in service %q", subdomain)
	}

	c.Delete(c.ContextIn(a))
	c.AwaitGone(c.ContextIn(a))
	awaitField(c, lookAlike, "<nil>", "metadata", "deletionTimestamp")
	awaitField(c, c.Named("v1", "PersistentVolumeClaim", a, "data"), "<nil>", "metadata", "deletionTimestamp")
	awaitField(c, c.Named("v1", "Namespace", "", a+"-data"), "<nil>", "metadata", "deletionTimestamp")
}

func TestAdoption(t *testing.T) {
	c := parallel(t, "adopt")
	c.Publish("1.0.0", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: legacy, namespace: "${NAMESPACE}"},
  spec: {selector: {matchLabels: {app: legacy}}, template: {metadata: {labels: {app: legacy}},
    spec: {containers: [{name: main, image: "new"}]}}}}`)
	c.Channel("stable", "1.0.0")
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: CLASS-a}}")
	legacy := c.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: legacy, namespace: CLASS-a},
  spec: {selector: {matchLabels: {app: legacy}}, template: {metadata: {labels: {app: legacy}},
    spec: {containers: [{name: old, image: old}]}}}}`)
	awaitField(c, legacy, "1", "status", "availableReplicas")
	c.SetClass(`controllerNamespace: "${NAMESPACE}"`)
	a := c.Tenant("a", "")
	c.Await(a, Stalled(api.ReasonConflict, "Deployment adopt-a/legacy"))

	// Neither a pause nor either half of the permission touches it.
	c.SetContext(a, "paused: true")
	c.Await(a, Paused)
	c.SetContext(a, "")
	c.SetClass(`{controllerNamespace: "${NAMESPACE}", adopt: true}`)
	c.Sync(a)
	c.Await(a, Stalled(api.ReasonConflict))
	awaitField(c, legacy, "1", "metadata", "generation")

	annotate(c, legacy, api.AdoptAnnotation, "CLASS")
	c.Await(a, Runs("1.0.0"))
	adopted := deploymentOf(c, a)
	if adopted.UID != legacy.GetUID() || len(adopted.Spec.Template.Spec.Containers) != 1 {
		t.Errorf("got %+v, want the same Deployment with the package's container only", adopted)
	}
}
