package render

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/pkg/channel"
)

const rbacV1 = "rbac.authorization.k8s.io/v1"

func workloadUsing(kind, name, podSpec string) string {
	apiVersion := map[string]string{"Deployment": "apps/v1", "Job": "batch/v1"}[kind]
	return object(apiVersion, kind, `name: "`+name+`"`, `spec: {selector: {matchLabels: {app: "`+name+`"}},
  template: {metadata: {labels: {app: "`+name+`"}}, spec: {containers: [{name: c, image: i}], `+podSpec+`}}}`)
}

func bindingOf(kind, name, role, account string) string {
	return object(rbacV1, kind, `name: "`+name+`"`,
		`roleRef: {kind: `+strings.TrimSuffix(kind, "Binding")+`, name: `+role+`}
subjects: [{kind: ServiceAccount, name: "`+account+`", namespace: "${CONTROLLER_NAMESPACE}"}]`)
}

// placed words where each object of a package goes for the tenant a.
func placed(t *testing.T, spec string, documents ...string) (shared, own string, _ error) {
	t.Helper()
	pkg, err := channel.ParsePackage(map[string]string{"m.yaml": strings.Join(documents, "\n---\n")})
	if err != nil {
		t.Fatal(err)
	}
	template, err := Compile(pkg, "1.0.0", settingsFrom(t, spec), nil)
	if err != nil {
		return "", "", err
	}
	names := func(objects []*unstructured.Unstructured, usual string) string {
		var words []string
		for _, obj := range objects {
			words = append(words, strings.TrimPrefix(obj.GetNamespace()+"/", usual+"/")+obj.GetKind()+" "+obj.GetName())
		}
		slices.Sort(words)
		return strings.ReplaceAll(strings.Join(words, ", "), Instance("example", "a"), "A")
	}
	objects, _ := template.Shared()
	return names(objects, "stagger-example"), names(mustRender(t, template, Tenant{Namespace: "a"}),
		"stagger-"+Instance("example", "a")), nil
}

func TestWhereObjectsWithoutANamespaceGo(t *testing.T) {
	core := func(kind, name string) string { return object("v1", kind, "name: "+name, "") }
	controller := workloadUsing("Deployment", "c-${INSTANCE}", `serviceAccountName: c, `+
		`volumes: [{name: a, configMap: {name: mounted}}, {name: b, secret: {secretName: both}}]`)
	ofCopy := []string{
		controller, core("ConfigMap", "mounted"), core("ConfigMap", "read"), core("Secret", "both"),
		core("ServiceAccount", "c"),
		object(rbacV1, "Role", "name: lock", ""), bindingOf("RoleBinding", "lock", "lock", "c"),
	}
	const all = "ConfigMap mounted, ConfigMap read, Deployment c-A, Role lock, RoleBinding lock, " +
		"Secret both, ServiceAccount c"
	webhook := []string{
		workloadUsing("Deployment", "hooks", `serviceAccountName: hooks, `+
			`volumes: [{name: a, secret: {secretName: cert}}, {name: b, secret: {secretName: both}}]`),
		core("Secret", "cert"), core("ServiceAccount", "hooks"),
		object("v1", "Service", "name: hooks", "spec: {selector: {app: hooks}}"),
		object("cert-manager.io/v1", "Certificate", "name: cert", ""),
		bindingOf("ClusterRoleBinding", "hooks", "view", "hooks"),
		strings.Replace(webhookTo("hooks", ""), "stagger-example", `"${CONTROLLER_NAMESPACE}"`, 1),
	}
	for name, c := range map[string]struct {
		spec        string
		documents   []string
		shared, own string
	}{
		"everything goes beside the copy": {"", ofCopy, "", all},
		"a controller with a fixed name":  {"", []string{workloadUsing("Deployment", "c", "")}, "", "Deployment c"},
		"a webhook's server runs once, and keeps its key": {
			"",
			slices.Concat(ofCopy, webhook),
			"/ClusterRoleBinding hooks, /ValidatingWebhookConfiguration hook, Certificate cert, ConfigMap read, " +
				"Deployment hooks, Secret both, Secret cert, Service hooks, ServiceAccount hooks",
			all,
		},
		"a second workload with a fixed name runs once": {
			"",
			append(slices.Clone(ofCopy), workloadUsing("Deployment", "stats", "")),
			"ConfigMap read, Deployment stats",
			all,
		},
		"and beside each copy if the class asks for their namespaces": {
			"controllerNamespace: stagger-${INSTANCE}",
			[]string{workloadUsing("Deployment", "c-${INSTANCE}", ""), workloadUsing("Deployment", "stats", "")},
			"",
			"Deployment c-A, Deployment stats",
		},
		"a Job takes nothing from the copies": {
			"",
			[]string{
				workloadUsing("Deployment", "c-${INSTANCE}", ""), workloadUsing("Job", "migrate", ""),
				core("Secret", "key"), object("example.com/v1", "Thing", "name: db", ""),
				object("networking.k8s.io/v1", "NetworkPolicy", "name: deny", ""),
				object("v1", "ConfigMap", "name: mine", `data: {for: "${NAMESPACE}"}`),
			},
			"Job migrate, NetworkPolicy deny, Secret key, Thing db",
			"ConfigMap mine, Deployment c-A, NetworkPolicy deny, Secret key, Thing db",
		},
		"a Job runs once": {
			"", append(slices.Clone(ofCopy), workloadUsing("Job", "migrate", "")), "ConfigMap read, Job migrate", all,
		},
		"a shared namespace that is written out takes every fixed name": {"sharedNamespace: stagger-example", ofCopy,
			strings.Replace(all, "Deployment c-A, ", "", 1), "Deployment c-A"},
	} {
		if shared, own, err := placed(t, c.spec, c.documents...); err != nil || shared != c.shared || own != c.own {
			t.Errorf("%s: %v\nshared: %s\n  want: %s\n   own: %s\n  want: %s", name, err, shared, c.shared, own, c.own)
		}
	}
}

func TestClusterRightsOfAPlainPackage(t *testing.T) {
	role := object(rbacV1, "ClusterRole", "name: nodes",
		`rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]`)
	controller := workloadUsing("Deployment", "c", "serviceAccountName: c")
	const refused = "set clusterRights: Proxy to grant them only in the tenant's and the controller's namespace, " +
		"or Allow to keep them: ClusterRole nodes (list on nodes)"
	for _, c := range []struct{ binding, rights, want string }{
		{"b-${INSTANCE}", "", "/ClusterRoleBinding b-A, Deployment c"},
		{"b-${INSTANCE}", "Allow", "/ClusterRoleBinding b-A, Deployment c"},
		{"b-${INSTANCE}", "Refuse", refused},
		{"b-${INSTANCE}", "Confine", "Deployment c, RoleBinding b-A-A, a/RoleBinding b-A-A"},
		{"b", "Refuse", refused},
		{"b", "Allow", "/ClusterRoleBinding b-A, Deployment c"},
		{"b", "Confine", "Deployment c, RoleBinding b-A, a/RoleBinding b-A"},
	} {
		shared, own, err := placed(t, "clusterRights: '"+c.rights+"'", role, controller,
			bindingOf("ClusterRoleBinding", c.binding, "nodes", "c"))
		if c.want == refused {
			wantError(t, err, refused)
		} else if err != nil || own != c.want || shared != "/ClusterRole nodes" {
			t.Errorf("%s under %q: %v, shared %q, own %q, want %q", c.binding, c.rights, err, shared, own, c.want)
		}
	}
}
