package render

import (
	"slices"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestMatches(t *testing.T) {
	template, tenant := mustCompile(t, ""), Tenant{Namespace: "team-a"}
	objects := mustRender(t, template, tenant)
	deployment := objects[len(objects)-1]
	for target, want := range map[v1alpha1.Target]bool{
		{}: true,
		{Group: "apps", Version: "v1", Kind: "Deployment|StatefulSet"}:         true,
		{Name: "controller-${INSTANCE}", Namespace: "${CONTROLLER_NAMESPACE}"}: true,
		{Name: "contr.*", LabelSelector: "stagger.dev/namespace=${NAMESPACE}"}: true,
		{Name: "controller"}:         false,
		{Name: "controller-${NOPE}"}: false,
		{Kind: "Deploy|Set"}:         false,
		{AnnotationSelector: "a"}:    false,
		{Name: "("}:                  false,
	} {
		if got := Matches(template.FillTarget(target, tenant), deployment); got != want {
			t.Errorf("%+v: got %v", target, got)
		}
	}
}

func TestUnmatchedPatches(t *testing.T) {
	templates := []*Template{
		mustCompile(t, ""),
		mustCompile(t, "",
			object("v1", "Service", `name: "metrics-${NAMESPACE}", labels: {tenant: "${NAMESPACE}", tier: web}`, "")),
	}
	for target, matches := range map[string]bool{
		"{kind: Service}": true,
		"{kind: CustomResourceDefinition, name: widgets.*}": true,
		"{name: settings}":                             true,
		"{name: metrics-team-a}":                       true,
		`{name: ".*-(team|crew)-[ab]", kind: Service}`: true,
		`{name: "controller-${INSTANCE}"}`:             true,
		"{kind: RoleBinding, namespace: team-a}":       true,
		`{labelSelector: "tenant=team-a,tier=web"}`:    true,
		`{labelSelector: "tenant=team-a,tier=db"}`:     false,
		"{name: metric-team-a}":                        false,
		`{name: "metric-.*", kind: Service}`:           false,
		"{name: metrics-}":                             false,
		"{kind: deployment}":                           false,
		"{kind: Deployment, namespace: team-a}":        false,
	} {
		got := UnmatchedPatches(settingsFrom(t, "patches: [{patch: '{}', target: "+target+"}]"), templates)
		if (len(got) == 0) != matches {
			t.Errorf("%s: unmatched are %q", target, got)
		}
	}
	if got := UnmatchedPatches(settingsFrom(t,
		"{helm: {}, overrides: [{helm: {values: {job: true}}, patches: [{patch: '{}', target: {kind: Job}}]}]}"),
		templates); got != nil {
		t.Errorf("an override's values may add objects, but unmatched are %q", got)
	}
	got := UnmatchedPatches(settingsFrom(t,
		"overrides: [{namespaces: [a], patches: [{patch: '{}', target: {kind: ClusterRole}}]}]"), templates)
	if !slices.Equal(got, []string{"patches[0] of the override for a (kind ClusterRole)"}) {
		t.Errorf("an override reaches no shared object, but unmatched are %q", got)
	}
}
