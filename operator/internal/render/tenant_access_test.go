package render

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const tenantAccessSpec = `
controllerNamespace: ${NAMESPACE}-own
sharedNamespace: shared
tenantSecrets: [credentials]
logReaders: [{kind: Group, name: "${NAMESPACE}-developers"}, {kind: ServiceAccount, name: ci}]
`

func TestTenantAccessIsRenderedAndNotPatched(t *testing.T) {
	const patch = `patches: [{target: {kind: "Role|Secret"}, ` +
		`patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"patched": "yes"}}]'}]`
	objects := slices.DeleteFunc(mustRender(t, mustCompile(t, tenantAccessSpec+patch), Tenant{Namespace: "a"}),
		func(obj *unstructured.Unstructured) bool {
			return obj.GetName() != LogReadersName && obj.GetName() != "credentials"
		})
	text := asYAML(t, objects...)
	if len(objects) != 3 || strings.Count(text, "namespace: a-own\n") != 3 || strings.Contains(text, "patched") ||
		strings.Contains(text, "\ndata:") ||
		!strings.Contains(text, "name: a-developers\n") || !strings.Contains(text, "name: ci\n  namespace: a\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestATenantSecretCannotReplaceThePackages(t *testing.T) {
	_, err := compileWith(t, tenantAccessSpec,
		object("v1", "Secret", `name: credentials, namespace: "${CONTROLLER_NAMESPACE}"`, ""))
	wantError(t, err, "tenantSecrets: it comes out as credentials, and so does")
}
