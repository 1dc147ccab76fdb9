package render

import (
	"strings"
	"testing"
)

func TestValuesFromTheNamespace(t *testing.T) {
	template := mustCompile(t, `
values: {GREETING: class}
overrides: [{values: {GREETING: override}}]
valuesFromNamespace: [{name: GREETING, annotation: example.test/greeting}, {name: LOG_LEVEL, label: level}]`)
	tenantWith := func(labels, annotations map[string]string) Tenant {
		return Tenant{
			Namespace:       "a",
			Overrides:       []int{0},
			NamespaceValues: template.settings.NamespaceValues(labels, annotations),
		}
	}
	for _, text := range []string{"arn:aws:iam::1:role/a", "", "${NAMESPACE}\n- a: b"} {
		got := greeting(mustRender(t, template, tenantWith(nil, map[string]string{"example.test/greeting": text})))
		if got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	tenant := tenantWith(map[string]string{"example.test/greeting": "label"}, nil)
	if got := greeting(mustRender(t, template, tenant)); got != "override" || tenant.NamespaceValues != nil {
		t.Errorf("without the annotation: got %q from %v", got, tenant.NamespaceValues)
	}
	tenant = tenantWith(nil, map[string]string{"example.test/greeting": "annotation"})
	tenant.Values = map[string]string{"GREETING": "tenant"}
	if got := greeting(mustRender(t, template, tenant)); got != "tenant" {
		t.Errorf("a value that the tenant may set: got %q", got)
	}

	_, err := template.Tenant(tenantWith(map[string]string{"level": "loud"}, nil))
	wantError(t, err, "the Namespace's label level: ")
	_, err = template.Tenant(tenantWith(nil,
		map[string]string{"example.test/greeting": strings.Repeat("a", MaxValueBytes+1)}))
	wantError(t, err, "annotation example.test/greeting: the value of GREETING is longer than 4096 bytes")
}

func TestValuesFromTheNamespaceThatAreRefused(t *testing.T) {
	const spec = "valuesFromNamespace: [{name: ACCOUNT, label: account}]"
	_, err := mustCompile(t, spec, object("v1", "ConfigMap", ownName, `data: {a: "${ACCOUNT}"}`)).
		Tenant(Tenant{Namespace: "a"})
	wantError(t, err, "ask an admin to set the Namespace's label account")
	inName := mustCompile(t, spec+"\nvalues: {ACCOUNT: a}",
		object("v1", "ConfigMap", `name: "${ACCOUNT}-${NAMESPACE}"`, ""))
	_, err = inName.Tenant(Tenant{Namespace: "a", NamespaceValues: map[string]string{"ACCOUNT": "b"}})
	wantError(t, err, "comes from the Namespace's label account, which may not choose a name")
	wantError(t, settingsFrom(t, "valuesFromNamespace: [{name: NAMESPACE, label: a}]").Validate(), "set by Stagger")
	wantError(t, settingsFrom(t, "valuesFromNamespace: [{name: A, label: a b}]").Validate(),
		"is not the key of a label")
}
