package chart

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stagger-operator/stagger/operator/internal/render"
)

func TestEachTenantIsRenderedWhereSubstitutionIsWrong(t *testing.T) {
	long := strings.Repeat("long-", 12) + "end"
	for expression, wanted := range map[string]func(string) string{
		`sha256sum .Values.watch`: func(ns string) string {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(ns)))
		},
		`print "x-" .Values.watch | trunc 63`: func(ns string) string {
			return ("x-" + ns)[:min(63, len(ns)+2)]
		},
		`replace "-" "_" .Values.watch`: func(ns string) string {
			return strings.ReplaceAll(ns, "-", "_")
		},
		`print "$" .Values.watch`:                    func(ns string) string { return "$" + ns },
		`list "k" .Values.watch | sortAlpha | first`: func(ns string) string { return min("k", ns) },
	} {
		c := mustCompile(t, chartWith("templates/settings.yaml", configMap("value: {{ "+expression+" | quote }}")),
			watching(""))
		for _, namespace := range []string{"a", long, "123", firstSample} {
			want(t, c.render(render.Tenant{Namespace: namespace}).field("ConfigMap", "data", "value"),
				wanted(namespace))
		}
	}
	c := mustCompile(t,
		chartWith("templates/settings.yaml", configMap(`value: {{ eq .Values.watch "kube-system" | quote }}`)),
		watching(""))
	want(t, c.render(render.Tenant{Namespace: "kube-system"}).field("ConfigMap", "data", "value"), "true")
}

func TestNamespacesThatYAMLDoesNotReadAsText(t *testing.T) {
	for _, settings := range []string{
		"", configMap("hash: {{ sha256sum .Values.watch | quote }}\nname: {{ .Release.Namespace }}"),
	} {
		c := mustCompile(t, chartWith("templates/settings.yaml", settings),
			watching("")+"controllerNamespace: ${NAMESPACE}")
		for _, namespace := range []string{"123", "1", "010", "1e3", "0x1f", "no", "true", "null", "2024-01-01"} {
			rendered := c.render(render.Tenant{Namespace: namespace})
			want(t, rendered.field("RoleBinding", "subjects"),
				"[map[kind:ServiceAccount name:c namespace:"+namespace+"]]")
			for _, obj := range rendered {
				want(t, obj.GetNamespace(), namespace)
			}
		}
	}
}

func TestATenantsValueStaysText(t *testing.T) {
	c := mustCompile(t, chartWith("templates/settings.yaml",
		configMap("plain: {{ .Values.note }}\ntemplated: {{ tpl .Values.note . }}")),
		watching(`note: "a-${NOTE}"`))
	pieces := rapid.SampledFrom([]string{
		"\n", "---", "kind: Secret", `{{ fail "ran" }}`, "${NAMESPACE}", "$", `"`, ": ", "#", "123",
		firstSample, standIn("NOTE"),
	})
	checksums := map[string]string{}
	rapid.Check(t, func(r *rapid.T) {
		note := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(r, "pieces"), "")
		rendered := c.render(render.Tenant{Namespace: "team-a", Values: map[string]string{"NOTE": note}})
		if len(rendered) != 4 || rendered.field("ConfigMap", "data", "plain") != "a-"+note ||
			rendered.field("ConfigMap", "data", "templated") != "a-"+note {
			r.Fatalf("got %s with %s", rendered.names(), rendered.field("ConfigMap", "data"))
		}
		// The chart's checksum of its settings must still restart the pods.
		checksum := rendered.field("Deployment", "spec", "template", "metadata", "annotations", "checksum/extra")
		if other, seen := checksums[checksum]; seen && other != note {
			r.Fatalf("%q and %q have the same checksum", other, note)
		}
		checksums[checksum] = note
	})
	_, err := c.try(teamA)
	wantError(t, err, "${NOTE} has no value")
}

func TestATenantsValueThatTheChartChangesIsRefused(t *testing.T) {
	for _, use := range []string{
		"b64enc .Values.note", "lower .Values.note", "trunc 63 .Values.note", "sha256sum .Values.note",
		`eq .Values.note "a"`, `print "$" .Values.note`,
	} {
		files := chartWith("templates/settings.yaml", configMap("value: {{ "+use+" | quote }}"))
		for _, defaults := range []string{"", "values: {NOTE: a}"} {
			c := mustCompile(t, files, watching(`note: "${NOTE}"`)+defaults)
			_, err := c.try(render.Tenant{Namespace: "team-a", Values: map[string]string{"NOTE": "b"}})
			wantError(t, err, "the chart changes or drops the value of NOTE")
			if _, err := c.try(teamA); (err == nil) != (defaults != "") {
				t.Errorf("%s with {%s}, for a tenant without values: %v", use, defaults, err)
			}
		}
	}
	named := chartWith("templates/settings.yaml", `{apiVersion: v1, kind: ConfigMap, `+
		`metadata: {name: s, namespace: "{{ .Values.where | default .Release.Namespace }}"}}`)
	_, err := mustCompile(t, named, watching(`where: "${NAMESPACE}${WHERE}"`)+`values: {WHERE: ""}`).
		try(render.Tenant{Namespace: "kube", Values: map[string]string{"WHERE": "-system"}})
	wantError(t, err, "may not choose a name, a namespace")
}
