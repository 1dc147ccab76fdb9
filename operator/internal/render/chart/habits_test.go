package chart

import (
	"strings"
	"testing"
)

func TestFieldsThatAChartLeavesNull(t *testing.T) {
	files := chartWith(
		"templates/controller.yaml", strings.Replace(controller, "containers: [{name: c,",
			"initContainers: null, nodeSelector: null, containers: [{name: c, env: null,", 1),
		"templates/roles.yaml",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleList\nitems:\n{{ range .Values.none }}- {}{{ end }}")
	c := mustCompile(t, files, watching("")+`imageRegistry: mirror.example.com
patches: [{target: {kind: Deployment},
  patch: "spec: {template: {spec: {nodeSelector: {a: b}, containers: [{name: c, env: [{name: A, value: b}]}]}}}"}]`)
	want(t, c.render(teamA).field("Deployment", "spec", "template", "spec"),
		"map[containers:[map[env:[map[name:A value:b]] image:mirror.example.com/c name:c]] nodeSelector:map[a:b] "+
			"serviceAccountName:c]")
}

func TestHooksThatShareANameOrHaveNone(t *testing.T) {
	hook := func(kind, name, event string) string {
		return "{" + kind + ", metadata: {" + name + ", annotations: {helm.sh/hook: " + event + "}}}\n---\n"
	}
	const account, role = "apiVersion: v1, kind: ServiceAccount", "apiVersion: rbac.authorization.k8s.io/v1, " +
		"kind: ClusterRole"
	files := chartWith("templates/role.yaml", clusterRole, "templates/hooks.yaml",
		hook(account, "name: c", "pre-install")+hook(account, "name: c", "pre-delete")+
			hook(role, "name: nodes", "pre-install")+
			hook("apiVersion: batch/v1, kind: Job", "generateName: migrate-", "pre-upgrade"))
	_, err := compile(t, files, settingsOf(t, "demo", watching("")))
	wantError(t, err, "Stagger runs no Helm hooks", "/c (templates/hooks.yaml; pre-install)",
		"/c (templates/hooks.yaml; pre-delete)")

	c := mustCompile(t, files,
		watching("")+`patches: [{target: {annotationSelector: helm.sh/hook}, patch: "$patch: delete"}]`)
	want(t, c.shared().names(), "ClusterRole nodes")
	want(t, strings.ReplaceAll(c.render(teamA).names(), ownA, "OWN"),
		"ServiceAccount OWN/c, RoleBinding team-a/c, Deployment OWN/demo")
}

func TestALookupCountsOnlyInWhatIsInstalled(t *testing.T) {
	const lookup = `{{ $_ := lookup "v1" "Secret" "a" "b" }}`
	files := chartWith(
		"charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/templates/NOTES.txt", lookup,
		"templates/tests/pod.yaml",
		lookup+"{apiVersion: v1, kind: Pod, metadata: {name: t, annotations: {helm.sh/hook: test}}}")
	mustCompile(t, files, watching(""))

	// Helm runs the sub-chart's notes first, and their call must not hide this one.
	files["templates/look.yaml"] = lookup
	_, err := compile(t, files, settingsOf(t, "demo", watching("")))
	wantError(t, err, `lookup "v1" "Secret" "a" "b" (templates/look.yaml)`)
}

func TestNoObjectOfAJSONStreamIsLost(t *testing.T) {
	role := func(name string) string {
		return `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "` +
			name + `"}}` + "\n"
	}
	c := mustCompile(t,
		chartWith("crds/roles.json", role("a")+role("b"), "templates/role.yaml", role("c")+"# a comment"), watching(""))
	want(t, c.shared().names(), "ClusterRole a, ClusterRole b, ClusterRole c")
}
