package render

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGolden(t *testing.T) {
	for name, c := range map[string]struct {
		spec   string
		tenant Tenant
	}{
		"defaults":      {"{}", Tenant{Namespace: "123"}},
		"own-namespace": {`controllerNamespace: ${NAMESPACE}`, Tenant{Namespace: "true"}},
		"shared-namespace": {
			"controllerNamespace: ${NAMESPACE}-system\nsharedNamespace: common", Tenant{Namespace: "team-a"},
		},
		"patched": {`
imageRegistry: mirror.example.com/
values: {GREETING: "${LOG_LEVEL} in ${NAMESPACE}"}
patches:
- target: {kind: Deploy.*}
  patch: |
    spec: {template: {spec: {containers: [{name: manager, ` +
			`env: [{name: API, value: 1.10}, {name: OWNER, value: "${NAMESPACE}"}]}]}}}
- target: {kind: CustomResourceDefinition}
  patch: '[{op: add, path: /spec/names/shortNames, value: [wd]}]'
- patch: '{apiVersion: v1, kind: Secret, metadata: {name: "controller-${INSTANCE}"}, $patch: delete}'
overrides:
- namespaces: [team-*]
  patches:
  - {target: {kind: Deployment}, patch: '[{op: add, path: /spec/replicas, value: 3}]'}
  - {target: {kind: ClusterRole}, patch: '[{op: remove, path: /rules}]'}
`, Tenant{Namespace: "team-a", Overrides: []int{0}, Values: map[string]string{"LOG_LEVEL": "debug"}}},
	} {
		t.Run(name, func(t *testing.T) {
			settings := sideBySide(t, c.spec)
			template, err := Compile(testPackage(t), "1.2.3+b", settings, nil)
			if err != nil {
				t.Fatal(err)
			}
			shared, err := template.Shared()
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintf("# %s\n%s\n# Shared\n%s# Per namespace\n%s",
				template.settings.ID(), template.CRDs()[0].JSON,
				asYAML(t, shared...), asYAML(t, mustRender(t, template, c.tenant)...))
			compareWithGolden(t, name, got)
		})
	}
}

func compareWithGolden(t *testing.T, name, got string) {
	t.Helper()
	file := "testdata/" + name + ".golden"
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("a revision renders differently, which would restart running controllers:\n%s", diff)
	}
}
