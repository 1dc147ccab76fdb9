package render

import (
	"slices"
	"strings"
	"testing"
)

func TestABindingThatAsksToBeKeptKeepsItsRole(t *testing.T) {
	role := object(rbacV1, "ClusterRole", "name: extra", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	for annotations, moves := range map[string]bool{"": true, "helm.sh/resource-policy: keep": false} {
		binding := object(rbacV1, "RoleBinding",
			`name: "extra-${INSTANCE}", namespace: "${NAMESPACE}", annotations: {`+annotations+`}`,
			`roleRef: {kind: ClusterRole, name: extra}
subjects: [{kind: ServiceAccount, name: "extra-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]`)
		template := mustCompile(t, "{}", role, binding)
		bound := template.BindOwnRoles(mustRender(t, template, Tenant{Namespace: "a"}))
		if slices.ContainsFunc(bound, func(name string) bool { return strings.HasPrefix(name, "extra-") }) != moves {
			t.Errorf("with the annotations {%s} the copy is bound to %v", annotations, bound)
		}
	}
}
