package render

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestTenantRefuses(t *testing.T) {
	long := strings.Repeat("n", 63)
	for name, c := range map[string]struct {
		spec, more string
		tenant     Tenant
		want       string
	}{
		"a long StatefulSet": {
			"",
			object("apps/v1", "StatefulSet", `name: "${NAMESPACE}"`, "spec: {"+podsSpec+"}"),
			Tenant{Namespace: long[:53]},
			"has 53 characters, and a StatefulSet's may have 52",
		},
		"a long Service": {
			"", object("v1", "Service", `name: "s${NAMESPACE}"`, ""), Tenant{Namespace: long}, "may have 63",
		},
		"a long namespace": {
			"controllerNamespace: ${NAMESPACE}-system", "", Tenant{Namespace: long}, "use a shorter namespace",
		},
		"a long label": {
			"",
			object("v1", "ConfigMap", ownName+`, labels: {a: "x${NAMESPACE}"}`, ""),
			Tenant{Namespace: long},
			"the label a comes out as",
		},
		"a shared name": {
			"",
			object("v1", "ConfigMap", `name: "${NAMESPACE}"`, ""),
			Tenant{Namespace: "settings"},
			"and so does a shared object",
		},
		"a missing value": {
			"",
			object("v1", "ConfigMap", ownName, `data: {a: "${NOPE}"}`),
			Tenant{Namespace: "a"},
			"${NOPE} has no value",
		},
		"off the pattern": {
			"",
			"",
			Tenant{Namespace: "a", Values: map[string]string{"LOG_LEVEL": "debug\n"}},
			"must match the package's pattern",
		},
		"a built-in value": {
			"", "", Tenant{Namespace: "a", Values: map[string]string{"NAMESPACE": "b"}}, "set by Stagger",
		},
		"a tenant's value in a name": {
			`values: {A: "${B}", B: b}`,
			object("v1", "ConfigMap", `name: "${A}-${NAMESPACE}"`, ""),
			Tenant{Namespace: "a", Values: map[string]string{"B": "c"}},
			"may not choose a name",
		},
		"a tenant's value in a namespace": {
			`values: {A: a}`,
			object("v1", "ConfigMap", ownName+`, namespace: "${A}"`, ""),
			Tenant{Namespace: "a", Values: map[string]string{"A": "kube-system"}},
			"may not choose a name",
		},
		"a tenant's value in a target": {`{values: {A: a}, patches: [{target: {name: "${A}"}, patch: "{}"}]}`, "",
			Tenant{Namespace: "a", Values: map[string]string{"A": "b"}}, "may not choose a name"},
		"an override that fixes a name": {
			`{values: {A: "${NAMESPACE}"}, overrides: [{values: {A: same}}]}`,
			object("v1", "ConfigMap", `name: "${A}"`, ""),
			Tenant{Namespace: "a", Overrides: []int{0}},
			"other tenants could have too",
		},
		"an override's wrong type": {
			`overrides: [{patches: [{target: {kind: Deployment}, patch: "spec: {replicas: two}"}]}]`,
			"",
			Tenant{Namespace: "a", Overrides: []int{0}},
			"spec.replicas must be",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := mustCompile(t, c.spec, c.more).Tenant(c.tenant)
			wantError(t, err, c.want)
		})
	}
}

func greeting(objects []*unstructured.Unstructured) any {
	containers, _, _ := unstructured.NestedSlice(objects[len(objects)-1].Object, "spec",
		"template", "spec", "containers")
	return containers[0].(map[string]any)["env"].([]any)[0].(map[string]any)["value"]
}

func TestValuesLayer(t *testing.T) {
	template := mustCompile(t,
		"{values: {GREETING: class}, overrides: [{values: {GREETING: first}}, {values: {GREETING: second}}]}")
	for want, tenant := range map[string]Tenant{
		"class":  {Namespace: "a"},
		"first":  {Namespace: "a", Overrides: []int{0}},
		"second": {Namespace: "a", Overrides: []int{0, 1}},
		"tenant": {Namespace: "a", Overrides: []int{0, 1}, Values: map[string]string{"GREETING": "tenant"}},
	} {
		if got := greeting(mustRender(t, template, tenant)); got != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestTenantsShareNoObjectAndTheirTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	join := func(count int, pieces ...string) (text string) {
		for range count {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for _, form := range []string{"fixed", "${NAMESPACE}"} {
		template := mustCompile(t, "controllerNamespace: "+form+
			"\npatches: [{target: {kind: Deployment}, patch: '[{op: add, path: /spec/paused, value: false}]'}]")
		owners := map[objectKey]string{}
		for range 300 {
			namespace := join(1, "a", "1", "true") + join(random.IntN(59), "a", "a", "a", "-") + join(1, "a", "1")
			value := join(random.IntN(6), "${NAMESPACE}", "$${", "${", "\n- a: b", `"`, "é", "<", "1.10")
			objects := mustRender(t, template, Tenant{
				Namespace: namespace,
				Values:    map[string]string{"GREETING": value},
			})
			if got := greeting(objects); got != value {
				t.Fatalf("%q became %q", value, got)
			}
			for _, obj := range objects {
				owner, taken := owners[keyOf(obj)]
				if (taken && owner != namespace) || obj.GetLabels()[v1alpha1.NamespaceLabel] != namespace {
					t.Fatalf("%v of %s belongs to %q", keyOf(obj), namespace, owner)
				}
				owners[keyOf(obj)] = namespace
			}
		}
	}
}

func TestResultsAreFreshCopies(t *testing.T) {
	template := mustCompile(t, `patches: [{target: {}, patch: "metadata: {annotations: {a: b}}"}]`)
	everything := func() []*unstructured.Unstructured {
		shared, _ := template.Shared()
		own, _ := template.Tenant(Tenant{Namespace: "a"})
		return append(shared, own...)
	}
	want := asYAML(t, everything()...)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for _, obj := range everything() {
				clear(obj.Object["metadata"].(map[string]any)["annotations"].(map[string]any))
			}
			clear(template.CRDs()[0].JSON)
			*template.Spec().Values[0].Default = "changed"
		})
	}
	group.Wait()
	if asYAML(t, everything()...) != want || template.CRDs()[0].JSON[0] != '{' {
		t.Error("changing a result changed the template")
	}
}

func TestInRegistry(t *testing.T) {
	for image, want := range map[string]string{
		"busybox:1":              "m.example/x/busybox:1",
		"team/tool":              "m.example/x/team/tool",
		"localhost/a":            "m.example/x/a",
		"r.example:5000/a/b/c@d": "m.example/x/a/b/c@d",
		"m.example/x/a":          "m.example/x/a",
	} {
		if got := inRegistry("m.example/x", image); got != want {
			t.Errorf("%s became %s, want %s", image, got, want)
		}
	}
}
