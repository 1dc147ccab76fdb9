package compat_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// namespaceCases are classes whose copies ran where an earlier release's rules put them. Each has the tenant a.
type namespaceCases struct {
	// leaky has copies that read each other's Secrets, lost loses its records and status, and found runs
	// in a namespace that somebody made by hand, beside the controller of another class.
	leaky, lost, found, beside *Case
	// pruned loses its class, its Context and its records. Its former tenant b has left a claim.
	pruned    *Case
	prunedPod *corev1.Pod
	besidePod *corev1.Pod
	pods      map[*Case]*corev1.Pod
}

func populateNamespaces(t *testing.T, world *World, runsCharts bool) *namespaceCases {
	n := &namespaceCases{
		leaky: world.Case(t, "leaky"),
		lost:  world.Case(t, "lost"),
		found: world.Case(t, "found"),
		pods:  map[*Case]*corev1.Pod{},
	}
	for _, version := range []string{"1.0.0", "1.1.0"} {
		n.leaky.Publish(version, Workload{PodSpec: OwnAccount}.String(), Access,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "keys-${INSTANCE}"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
 subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]}`)
	}
	n.leaky.Channel("stable", "1.0.0")
	n.lost.Release("1.0.0")
	n.found.Release("1.0.0", "1.1.0")
	n.found.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: found-a-system}}")
	specs := map[*Case]string{n.leaky: "", n.lost: "", n.found: `controllerNamespace: "${NAMESPACE}-system"`}
	beside := world.Case(t, "beside")
	beside.Release("1.0.0")
	beside.SetClass(specs[n.found])
	beside.SetContext("found-a", "")
	beside.Await("found-a", Runs("1.0.0"))
	n.beside, n.besidePod = beside, beside.Pod("found-a")
	if runsCharts {
		chart := world.Case(t, "chart")
		chart.PublishFiles("1.0.0", chart.PlayedChart("1.0.0"))
		chart.Channel("stable", "1.0.0")
		specs[chart] = `helm: {values: {watchNamespace: "${NAMESPACE}"}}`
	}
	for c, spec := range specs {
		c.SetClass(spec)
		c.Tenant("a", map[*Case]string{n.found: "version: 1.0.0"}[c])
	}
	for c := range specs {
		c.Await(c.Name+"-a", Runs("1.0.0"))
		c.AwaitClass(Ready)
		n.pods[c] = c.Pod(c.Name + "-a")
	}

	c := world.Case(t, "pruned")
	c.Publish("1.0.0", Workload{}.String(),
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "data-${INSTANCE}"},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	for _, tenant := range []string{"a", "b"} {
		c.Await(c.Tenant(tenant, ""), Runs("1.0.0"))
	}
	c.Delete(NamespaceNamed("pruned-b"))
	c.AwaitGone(NamespaceNamed("pruned-b"))
	n.pruned, n.prunedPod = c, c.Pod("pruned-a")
	return n
}

// loseRecords leaves nothing but the workloads to say where the controllers of one class run.
func (n *namespaceCases) loseRecords() {
	c := n.lost
	c.Delete(c.Named("v1", "ConfigMap", testcluster.OperatorNamespace, "class.lost"))
	c.Delete(c.Named("v1", "ConfigMap", testcluster.OperatorNamespace, "context.lost.lost-a"))
	for _, object := range []client.Object{c.Class(), c.ContextIn("lost-a")} {
		c.Must(c.Client.Status().Patch(c.T.Context(), object,
			client.RawPatch("application/merge-patch+json", []byte(`{"status": null}`))))
	}

	c = n.pruned
	for _, object := range []client.Object{c.Class(), c.ContextIn("pruned-a")} {
		c.Patch(object, "metadata: {finalizers: null}")
		c.Delete(object)
	}
	c.Delete(c.Named("v1", "ConfigMap", testcluster.OperatorNamespace, "class.pruned"))
	c.Delete(c.Named("v1", "ConfigMap", testcluster.OperatorNamespace, "context.pruned.pruned-a"))
}

func (n *namespaceCases) expectNoRestart() {
	for c, pod := range n.pods {
		c.T.Helper()
		c.Sync(c.Name + "-a")
		if own := c.Await(c.Name+"-a", Runs("1.0.0")).Status.ControllerNamespace; own != pod.Namespace {
			c.T.Errorf("the controller of class %s runs in %s, and its status says %s", c.Name, pod.Namespace, own)
		}
		c.StillRuns(c.Name+"-a", pod)
	}
}

func (n *namespaceCases) expectTheirNamespacesToHold() {
	if own := n.lost.Await(n.lost.Tenant("b", ""), Runs("1.0.0")).Status.ControllerNamespace; own != "stagger-lost" {
		n.lost.T.Errorf("a new tenant's controller runs in %s", own)
	}
	n.lost.StillRuns("lost-a", n.pods[n.lost])

	n.pruned.SetClass("")
	n.pruned.AwaitClass(Ready)
	n.pruned.Await(n.pruned.Tenant("a", ""), Runs("1.0.0"))
	n.pruned.StillRuns("pruned-a", n.prunedPod)
	n.pruned.Await(n.pruned.Tenant("b", ""), Stalled(api.ReasonConflict, "an earlier namespace called pruned-b"))

	n.found.SetContext("found-a", "version: 1.1.0")
	n.found.Await("found-a", Runs("1.1.0"))
	n.beside.Sync("found-a")
	n.beside.Await("found-a", Runs("1.0.0"), Ready)
	n.beside.StillRuns("found-a", n.besidePod)

	c := n.leaky
	c.AwaitClass(Stalled(api.ReasonCopiesNotIsolated, "controllerNamespace: stagger-leaky"))
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(c.Tenant("b", ""), Stalled(api.ReasonCopiesNotIsolated))
	c.Await("leaky-a", Waits(api.ReasonCopiesNotIsolated))
	c.StillRuns("leaky-a", n.pods[c])
	c.SetClass("controllerNamespace: stagger-leaky")
	c.Await("leaky-a", Runs("1.1.0"))
	c.Await("leaky-b", Runs("1.1.0"))
}
