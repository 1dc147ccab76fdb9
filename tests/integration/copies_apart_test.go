package integration_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// readsSecretsBeside is the right that nearly every controller has in its own namespace.
const readsSecretsBeside = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "keys-${INSTANCE}"},
  rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "keys-${INSTANCE}"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "keys-${INSTANCE}"},
 subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]}`

func TestAnEmptySpecKeepsCopiesApart(t *testing.T) {
	c := parallel(t, "apart")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version,
			Workload{PodSpec: OwnAccount, Container: "envFrom: [{configMapRef: {name: config}}]"}.String(), Access,
			readsSecretsBeside,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {version: "${VERSION}"}}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass("")
	a, b := c.Tenant("a", "version: 1.0.0"), c.Tenant("b", "")
	ofA := c.Await(a, Runs("1.0.0")).Status.ControllerNamespace
	ofB := c.Await(b, Runs("1.1.0")).Status.ControllerNamespace
	awaitField(c, c.Named("v1", "ConfigMap", ofA, "config"), "1.0.0", "data", "version")
	awaitField(c, c.Named("v1", "ConfigMap", ofB, "config"), "1.1.0", "data", "version")
	if own, other := mayList(c, a, ofA, "", "secrets"), mayList(c, a, ofB, "", "secrets"); !own || other {
		t.Errorf("a's copy may read its own Secrets: %t, and b's: %t", own, other)
	}
}

func TestAPlainVersionWithAnErrorIsRefused(t *testing.T) {
	c := parallel(t, "plainerror")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access)
	for _, version := range []string{"0.9.0", "1.1.0"} {
		c.Publish(version, Workload{PodSpec: OwnAccount}.String())
	}
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	c.Channel("stable", "1.0.0", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonInvalidPackage, "1.1.0", "no right in the tenant's namespace"))
	c.SetContext(a, "version: 0.9.0")
	c.Await(a, Stalled(api.ReasonInvalidPackage, "0.9.0", "no right in the tenant's namespace"))
	c.StillRuns(a, pod)
}

func TestAChartsBindingToEveryAccountIsRefused(t *testing.T) {
	c := parallel(t, "everybody")
	c.PublishFiles("1.0.0", withTemplate(c.PlayedChart("1.0.0"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: CLASS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS},
 subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: CLASS},
  rules: [{apiGroups: [CLASS.example.com], resources: [things], verbs: [list]}]}`))
	c.Channel("stable", "1.0.0")
	c.SetClass("{" + watchesTenant + "}")
	c.AwaitClass(Stalled(api.ReasonInvalidPackage, "ClusterRoleBinding everybody gives every tenant's copy",
		"list on things"))
	c.AwaitGone(c.Named(rbac, "ClusterRoleBinding", "", c.Name))

	c.SetClass("{clusterRights: Allow, " + watchesTenant + "}")
	c.Await(c.Tenant("a", ""), Runs("1.0.0"))
}

func TestAnOverrideCannotBringABindingToEveryAccount(t *testing.T) {
	c := parallel(t, "overridden")
	c.PublishFiles("1.0.0", withTemplate(c.PlayedChart("1.0.0"), `{{ if .Values.open }}
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
 metadata: {name: open, namespace: "{{ .Values.watchNamespace }}"},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
 subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}]}
{{ end }}`))
	c.Channel("stable", "1.0.0")
	c.SetClass("{overrides: [{namespaces: [CLASS-open], helm: {values: {open: true}}}], " + watchesTenant + "}")
	c.Await(c.Tenant("a", ""), Runs("1.0.0"))
	open := c.Tenant("open", "")
	c.Await(open, Stalled(api.ReasonRenderFailed, "RoleBinding open gives every tenant's copy"))
	c.AwaitGone(c.Named(rbac, "RoleBinding", open, "open"))
}

// A class whose controllerNamespace is taken out is in the same state as one from before the default
// changed. tests/compat has the real thing.
func TestAClassKeepsItsNamespaceAndWaitsWhileThatLeaks(t *testing.T) {
	c := parallel(t, "sidebyside")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{PodSpec: OwnAccount}.String(), Access, readsSecretsBeside,
			`{apiVersion: v1, kind: Secret, metadata: {name: "key-${INSTANCE}", `+keepPolicy+`}}`)
	}
	c.Channel("stable", "1.0.0")
	c.SetClass(oneNamespace)
	a, pruned := c.Tenant("a", ""), c.Tenant("pruned", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(pruned, Runs("1.0.0"))
	pod := c.Pod(a)

	c.SetClass("")
	c.AwaitClass(Stalled(api.ReasonCopiesNotIsolated, "controllerNamespace: stagger-sidebyside"))
	// A Context that comes back to its data is no new tenant.
	c.Delete(c.ContextIn(pruned))
	c.AwaitGone(c.ContextIn(pruned))
	c.Await(c.Tenant("pruned", ""), Runs("1.0.0"))
	c.Channel("stable", "1.0.0", "1.1.0")
	b := c.Tenant("b", "")
	c.Await(b, Stalled(api.ReasonCopiesNotIsolated))
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonCopiesNotIsolated))
	role := c.Named(rbac, "Role", a, c.Name)
	c.Delete(role)
	c.AwaitExists(role)

	c.SetClass(namespacePerCopy)
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "cannot change from stagger-sidebyside"))
	c.Sync(a)
	c.StillRuns(a, pod)

	c.SetClass("")
	c.SetClass(oneNamespace)
	c.Await(a, Runs("1.1.0"))
	if own := c.Await(b, Runs("1.1.0")).Status.ControllerNamespace; own != pod.Namespace {
		t.Errorf("the new tenant's controller runs in %s", own)
	}
}

// deleteTenant gives the copy's namespace that a deleted tenant has left.
func deleteTenant(c *Case, tenant string, fill func(own string)) *unstructured.Unstructured {
	c.T.Helper()
	own := c.Named("v1", "Namespace", "", c.Await(tenant, Runs("1.0.0")).Status.ControllerNamespace)
	fill(own.GetName())
	c.Delete(NamespaceNamed(tenant))
	c.AwaitGone(NamespaceNamed(tenant))
	c.Eventually(func() error {
		c.Must(c.Get(own))
		if own.GetAnnotations()["stagger.dev/tenant-gone-at"] == "" || own.GetDeletionTimestamp() != nil {
			return fmt.Errorf("the namespace has %v, and is deleted at %v",
				own.GetAnnotations(), own.GetDeletionTimestamp())
		}
		return nil
	})
	return own
}

func TestAnEmptyNamespaceGoesAnHourAfterItsTenant(t *testing.T) {
	c := parallel(t, "preview")
	c.Release("1.0.0")
	c.SetClass(`{controllerNamespace: "${NAMESPACE}-own", adopt: true}`)
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: CLASS-adopted-own, " +
		"annotations: {stagger.dev/adopt: CLASS}}}")
	empty, filled, adopted := c.Tenant("empty", ""), c.Tenant("filled", ""), c.Tenant("adopted", "")
	var key *unstructured.Unstructured
	left := map[string]*unstructured.Unstructured{
		"": deleteTenant(c, empty, func(own string) {
			c.Apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock, namespace: " + own + "}}")
		}),
		"it holds Secret key": deleteTenant(c, filled, func(own string) {
			key = c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: " + own + "}}")
		}),
		"Stagger did not create it": deleteTenant(c, adopted, func(string) {}),
	}
	for why, own := range left {
		annotate(c, own, "stagger.dev/tenant-gone-at", time.Now().Add(-time.Hour).Format(`"`+time.RFC3339+`"`))
		if why == "" {
			c.AwaitGone(own)
		} else {
			awaitField(c, own, why, "metadata", "annotations", "stagger.dev/kept-because")
		}
	}
	awaitPluginOutput(c, "", "it holds Secret key", "status", c.Name)
	c.Delete(key)
	c.AwaitGone(left["it holds Secret key"])
}

func TestANewTenantGetsAFreshNamespaceOrNone(t *testing.T) {
	c := parallel(t, "samename")
	c.Release("1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	first := deleteTenant(c, a, func(string) {})

	c.Tenant("a", "")
	second := deleteTenant(c, a, func(own string) {
		c.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: " +
			own + "}, " + claimSpec + "}")
	})
	if first.GetUID() == second.GetUID() {
		t.Error("the new tenant has used the old one's namespace")
	}

	c.Await(c.Tenant("a", ""), Stalled(api.ReasonNamespaceNotAdopted, "an earlier namespace called "+a))
	if pods := c.Pods(a); len(pods) > 0 {
		t.Error("the new tenant's controller runs beside the old one's claim")
	}
}

func TestAutoCreateSkipsReservedNamespacesUnlessNamed(t *testing.T) {
	c := parallel(t, "reserved")
	// No version exists, so no controller starts anywhere.
	const candidates = "kube-reserved, stagger-system, reserved-made, reserved-a"
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: kube-reserved}}")
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: reserved-made, " +
		"annotations: {stagger.dev/created-for: other}}}")
	for _, name := range strings.Split(candidates, ", ")[:3] {
		c.Patch(NamespaceNamed(name), "metadata: {labels: {reserved: candidate}}")
	}
	c.SetClass("{autoCreate: true, namespaceSelector: {matchLabels: {reserved: candidate}}}")
	c.AwaitClass()
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: reserved-a, labels: {reserved: candidate}}}")
	c.Await("reserved-a")

	for _, name := range strings.Split(candidates, ", ")[:3] {
		if c.Get(c.ContextIn(name)) == nil {
			t.Errorf("%s has a Context", name)
		}
	}

	c.SetClass("{autoCreate: true, namespaceSelector: {matchExpressions: [{key: " + corev1.LabelMetadataName + ", " +
		"operator: In, values: [" + candidates + "]}]}}")
	for name := range strings.SplitSeq(candidates, ", ") {
		c.AwaitExists(c.ContextIn(name))
	}
}
