package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/pkg/channel"
)

func webhookTo(service, policy string) string {
	return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "name: hook",
		"webhooks: [{name: a.b.c, "+policy+" clientConfig: {service: {namespace: stagger-example, name: "+
			service+"}}}]")
}

func crd(metadata, spec string) string {
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", metadata,
		"spec: {group: x.io, names: {kind: Thing}, "+spec+"}")
}

var controllerService = object("v1", "Service", "name: hooks", "spec: {selector: {app: controller}}")

func TestCompileRefuses(t *testing.T) {
	patch := func(kind, text string) string {
		return fmt.Sprintf("patches: [{target: {kind: %s}, patch: %q}]", kind, text)
	}
	for name, c := range map[string]struct{ spec, more, want string }{
		"a tenant in a shared object": {"", object("v1", "ConfigMap", "name: x", `data: {a: "${NAMESPACE}"}`),
			"more.yaml, document 1 (ConfigMap x): data.a: ${NAMESPACE} differs by tenant"},
		"the same by way of a value": {
			"", object("v1", "ConfigMap", "name: x", `data: {a: "${GREETING}"}`), "differs by tenant",
		},
		"the same by way of a patch": {
			patch("ClusterRole", `metadata: {labels: {a: "${INSTANCE}"}}`), "", "narrow the patch's target",
		},

		"a missing value": {
			"", object("v1", "ConfigMap", "name: x", `data: {a: "${NOPE}"}`), "set values.NOPE in the class",
		},
		"a malformed placeholder": {
			"", object("v1", "ConfigMap", ownName, `data: {a: "${A:-b}"}`), "write $${ for a literal",
		},
		"a value off its pattern": {"values: {LOG_LEVEL: information}", "", "must match the package's pattern"},
		"a placeholder as number": {
			"",
			object("apps/v1", "Deployment", ownName, `spec: {replicas: "${N}", `+podsSpec+"}"),
			"spec.replicas must be of type int32",
		},
		"no workload":  {patch("Deployment", "$patch: delete"), "", "no per-namespace Deployment or StatefulSet"},
		"a DaemonSet":  {"", object("apps/v1", "DaemonSet", ownName, ""), "per-namespace DaemonSet running"},
		"a ReplicaSet": {"", object("apps/v1", "ReplicaSet", ownName, ""), "per-namespace ReplicaSet running"},
		"a ReplicationController": {
			"", object("v1", "ReplicationController", ownName, ""), "per-namespace ReplicationController running",
		},
		"a Job":     {"", object("batch/v1", "Job", ownName, ""), "per-namespace Job running"},
		"a CronJob": {"", object("batch/v1", "CronJob", ownName, ""), "per-namespace CronJob running"},
		"a Pod": {
			"", object("v1", "Pod", `name: x, namespace: "${NAMESPACE}"`, ""), "per-namespace Pod running",
		},
		"a per-namespace CRD": {"", crd(ownName, "scope: Cluster"), "give it a fixed name"},
		"deleted claims": {
			"",
			object("apps/v1", "StatefulSet", ownName,
				"spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "+podsSpec+"}"),
			"set it to Retain",
		},
		"cluster access in the tenant": {
			"controllerNamespace: ${NAMESPACE}\nclusterRights: Allow",
			object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", ownName, ""),
			"take over the pod",
		},
		"one name twice": {"", object("v1", "ServiceAccount", `name: "controller-${INSTANCE?}"`, ""),
			"comes out as controller-${INSTANCE}, and so does base.yaml, document 4"},
		"a selector on Stagger's label": {
			"",
			object("apps/v1", "Deployment", ownName,
				"spec: {"+strings.ReplaceAll(podsSpec, "a: b", "stagger.dev/context: b")+"}"),
			"spec.selector does not match",
		},
		"a fail-closed webhook": {
			"",
			controllerService + "\n---\n" + webhookTo("hooks", ""),
			"served by the per-namespace Deployment controller-${INSTANCE}",
		},
		"a conversion webhook": {
			"",
			controllerService + "\n---\n" + crd("name: things.x.io",
				"scope: Cluster, conversion: {strategy: Webhook, "+
					"webhook: {clientConfig: {service: {namespace: stagger-example, name: hooks}}}}"),
			"the conversion webhook of things.x.io",
		},
		"a JSON patch that renames": {
			patch("ConfigMap", "[{op: replace, path: /metadata/name, value: x}]"), "", "a patch may not",
		},
		"a merge patch that renames": {patch("Deployment", "metadata: {name: x}"), "", "a patch may not"},
		"a patch that does not fit": {
			patch("ConfigMap", "[{op: remove, path: /nope}]"), "", "patches[0] (kind ConfigMap): it does not fit",
		},
		"a patch on a Secret": {
			patch("Secret", "[{op: test, path: /data/kept, value: hunter2}]"),
			"",
			"it does not fit the Secret; check its paths",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := compileWith(t, c.spec, c.more)
			wantError(t, err, c.want)
		})
	}
}

func TestCompileAcceptsSafeWebhooks(t *testing.T) {
	mustCompile(t, "", controllerService, webhookTo("hooks", "failurePolicy: Ignore,"))
	template := mustCompile(t, "", webhookTo("hooks", ""),
		object("v1", "Service", "name: hooks", "spec: {selector: {a: b}}"),
		object("apps/v1", "Deployment", "name: hooks", "spec: {"+podsSpec+"}"))
	shared, _ := template.Shared()
	if last := shared[len(shared)-1]; last.GetName() != "hooks" || len(podLabels(last)) != 1 {
		t.Errorf("the shared workload must come last, with its pods' labels untouched:\n%s", asYAML(t, last))
	}
}

func TestScopeOfKinds(t *testing.T) {
	pkg, err := channel.ParsePackage(map[string]string{"m.yaml": strings.Join([]string{
		object("x.io/v1", "Thing", "name: defined", ""), crd("name: things.x.io", "scope: Cluster"),
		object("y.io/v1", "Global", "name: asked", ""), object("y.io/v1", "Local", "name: local", ""),
		object("apps/v1", "Deployment", `name: "${PREFIX}"`, "spec: {"+podsSpec+"}"),
	}, "\n---\n")})
	if err != nil {
		t.Fatal(err)
	}
	var asked []string
	template, err := Compile(pkg, "1.0.0", sideBySide(t, `values: {PREFIX: "x-${NAMESPACE}"}`),
		func(kind schema.GroupKind) bool {
			asked = append(asked, kind.Kind)
			return kind.Kind == "Global"
		})
	if err != nil {
		t.Fatal(err)
	}
	shared, _ := template.Shared()
	var got []string
	for _, obj := range append(shared, mustRender(t, template, Tenant{Namespace: "a"})...) {
		got = append(got, obj.GetNamespace()+"/"+obj.GetName())
	}
	want := []string{"/defined", "/asked", "stagger-example/local", "stagger-example/x-a"}
	if !slices.Equal(got, want) || !slices.Equal(asked, []string{"Global", "Local"}) {
		t.Errorf("got %v after asking about %v", got, asked)
	}
	if manages := template.Manages(); len(manages) != 0 {
		t.Errorf("a cluster-scoped CRD is managed: %v", manages)
	}
	if manages := mustCompile(t, "").Manages(); len(manages) != 1 || manages[0].Kind != "Widget" {
		t.Errorf("manages %v", manages)
	}
}
