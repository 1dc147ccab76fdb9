package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	namespaces      = "/api/v1/namespaces"
	clusterRoles    = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
	priorityClasses = "/apis/scheduling.k8s.io/v1/priorityclasses"
)

func TestOnlyTheTwoNamespacesExist(t *testing.T) {
	x := parallel(t)
	for query, want := range map[string][]string{
		"":                                     {x.a, x.b},
		"?labelSelector=test=" + x.b:           {x.b},
		"?fieldSelector=status.phase=Active":   {x.a, x.b},
		"?fieldSelector=metadata.name=" + x.b:  {x.b},
		"?fieldSelector=metadata.name!=" + x.b: {x.a},
		"?fieldSelector=metadata.name=" + x.c:  nil,
		"?fieldSelector=metadata.name=" + x.b + ",metadata.name=default": nil,
	} {
		x.expect(query, x.get(http.StatusOK, namespaces+query).names(), want...)
	}
	first := x.get(http.StatusOK, namespaces+"?limit=1")
	second := x.get(http.StatusOK, namespaces+"?limit=1&continue="+first.Metadata.Continue)
	x.expect("two pages", append(append(first.names(), second.names()...), second.Metadata.Continue), x.a, x.b, "")
	x.get(http.StatusOK, namespaces+"/"+x.a)
	x.get(http.StatusNotFound, namespaces+"/"+x.c)

	w := x.watch(namespaces + "?watch=true&resourceVersion=" + first.Metadata.ResourceVersion)
	x.kubectl("", "label namespace "+x.c+" changed=yes")
	x.kubectl("", "label namespace "+x.b+" changed=yes")
	w.expect("MODIFIED " + x.b)
	x.watch("/api/v1/watch/namespaces/" + x.b).expect("ADDED " + x.b)
	x.expect("a watch of a third namespace", x.watch("/api/v1/watch/namespaces/"+x.c+"?timeoutSeconds=1").rest())
}

func TestOtherClusterWideKindsLookEmpty(t *testing.T) {
	x := parallel(t)
	for accept, want := range map[string]string{
		"":             "rbac.authorization.k8s.io/v1 ClusterRoleList",
		asTable:        "meta.k8s.io/v1 Table",
		asMetadataList: "meta.k8s.io/v1 PartialObjectMetadataList",
	} {
		list := x.get(http.StatusOK, clusterRoles, "Accept", accept)
		x.expect(accept, append(list.names(), list.APIVersion+" "+list.Kind), want)
	}
	for accept, kind := range map[string]string{"": "ClusterRole", asMetadata: "PartialObjectMetadata"} {
		end := x.watch(clusterRoles+"?"+initialEvents, "Accept", accept).expect("BOOKMARK").Object
		x.expect(accept, []string{end.Kind, end.Metadata.Annotations[metav1.InitialEventsAnnotationKey]}, kind, "true")
	}
	x.expect("a watch that times out", x.watch(clusterRoles+"?watch=true&timeoutSeconds=1").rest())

	roles := x.client.RbacV1().ClusterRoles()
	if _, err := roles.Get(t.Context(), "view", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a get gave %v, want NotFound", err)
	}
	if err := roles.Delete(t.Context(), "no-such-role", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a write gave %v, want the API server's refusal", err)
	}
	x.get(http.StatusBadRequest, clusterRoles+"?labelSelector=(")
	x.get(http.StatusMethodNotAllowed, "/apis/authentication.k8s.io/v1/tokenreviews")
	x.get(http.StatusUnauthorized, clusterRoles, "Authorization", "Bearer wrong")
	x.get(http.StatusForbidden, "/api/v1/secrets")
	x.get(http.StatusNotFound, "/api/v1/configmaps/named-without-a-namespace")
}

func TestClusterRulesShowWhatTheyGrant(t *testing.T) {
	classes := []string{fmt.Sprint("first", serial.Add(1)), fmt.Sprint("second", serial.Add(1)),
		fmt.Sprint("third", serial.Add(1))}
	x := parallel(t,
		rule("scheduling.k8s.io", "priorityclasses", reads, classes...),
		rule("", "namespaces", []string{"list", "watch"}),
		rule("rbac.authorization.k8s.io", "clusterroles", []string{"get"}, "view"))
	if all := x.get(http.StatusOK, namespaces).names(); !slices.Contains(all, x.c) {
		t.Errorf("the namespaces %v lack %s", all, x.c)
	}
	x.get(http.StatusForbidden, namespaces+"/"+x.c)

	x.get(http.StatusOK, clusterRoles+"/view")
	x.get(http.StatusNotFound, clusterRoles+"/edit")
	x.expect("a kind with only a get", x.get(http.StatusOK, clusterRoles).names())

	list := x.get(http.StatusOK, priorityClasses)
	x.expect("before they exist", list.names())
	version := list.Metadata.ResourceVersion
	for _, name := range slices.Backward(classes) {
		_, err := admin.SchedulingV1().PriorityClasses().Create(t.Context(),
			&schedulingv1.PriorityClass{ObjectMeta: named(name)}, create)
		x.check(err)
		version = x.watch(priorityClasses + "?watch=true&resourceVersion=" + version).expect("ADDED " + name).version()
	}
	x.expect("the named ones", x.get(http.StatusOK, priorityClasses).names(), classes...)
	x.get(http.StatusOK, priorityClasses+"/"+classes[0])
	x.get(http.StatusNotFound, priorityClasses+"/system-node-critical")
}

func TestARuleThatIsNotHeldGivesTheRefusal(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	x.start(cluster.Config, `--cluster-rules=[{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]`)
	x.get(http.StatusForbidden, "/api/v1/nodes")
}

func TestACRDThatComesLaterOrChangesItsScope(t *testing.T) {
	x := parallel(t)
	group := x.a + ".example.com"
	path := "/apis/" + group + "/v1/things"
	install := func(scope string) {
		x.kubectl(fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
			"metadata": {"name": "things.%s"}, "spec": {"group": %[1]q, "scope": %q,
			"names": {"plural": "things", "kind": "Thing"}, "versions": [{"name": "v1", "served": true, "storage": true,
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`,
			group, scope), "create -f -")
	}
	await := func(code int) {
		t.Helper()
		x.eventually(fmt.Sprint("a list gives ", code), func() bool {
			response := x.send(http.MethodGet, path, "")
			defer response.Body.Close()
			return response.StatusCode == code
		})
	}
	x.grant(x.a, rule(group, "things", reads))
	x.grant(x.b, rule(group, "things", reads))
	x.get(http.StatusNotFound, path)
	install("Cluster")
	await(http.StatusOK)

	x.kubectl("", "delete crd things."+group)
	await(http.StatusNotFound)
	install("Namespaced")
	await(http.StatusOK)
	w := x.watch(path + "?watch=true&resourceVersion=" + x.get(http.StatusOK, path).Metadata.ResourceVersion)
	// The keys of a custom resource are sorted, so its data comes before its version.
	for _, namespace := range []string{x.c, x.b, x.a} {
		x.check(admin.CoreV1().RESTClient().Post().AbsPath("/apis", group, "v1/namespaces", namespace, "things").
			Body(fmt.Appendf(nil, `{"apiVersion": "%s/v1", "kind": "Thing", "metadata": {"name": %q},
				"data": {"metadata": {"resourceVersion": "1"}, "text": %q}}`,
				group, namespace, strings.Repeat("x", 300<<10))).Do(t.Context()).Error())
		if namespace == x.b {
			w = x.watch(path + "?watch=true&resourceVersion=" + w.expect("ADDED "+x.b).version())
		}
	}
	w.expect("ADDED " + x.a)
	list, err := x.client.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(t.Context())
	x.check(err)
	if strings.Count(string(list), `"kind":"ThingList"`) != 1 || strings.Count(string(list), `"kind":"Thing"`) != 2 {
		t.Errorf("want a ThingList of two, got %.300s", list)
	}

	x.kubectl("", "delete crd things."+group)
	install("Cluster")
	await(http.StatusOK)
	x.expect("the cluster-wide kind", x.get(http.StatusOK, path).names())
	x.expect("refusals", x.refusals())
}
