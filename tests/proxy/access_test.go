package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
)

func TestAccessReviewsAreAnsweredForTheTwoNamespaces(t *testing.T) {
	x := parallel(t, rule("", "nodes", []string{"list"}))
	x.grant(x.a, rule("", "secrets", reads))
	x.grant(x.b, rule("", "pods", reads))
	for _, namespace := range []string{x.a, x.b} {
		x.grant(namespace, rule("apps", "*", reads))
		x.grant(namespace, rule("example.com", "unknowns", reads))
	}
	type asked = authorizationv1.ResourceAttributes
	cases := map[asked]bool{
		{Verb: "list", Resource: "configmaps"}:                              true,
		{Verb: "create", Resource: "configmaps", Version: "*"}:              true,
		{Verb: "patch", Resource: "configmaps"}:                             false,
		{Verb: "list", Resource: "configmaps", Namespace: x.c}:              false,
		{Verb: "list", Resource: "secrets"}:                                 false,
		{Verb: "list", Resource: "pods"}:                                    false,
		{Verb: "list", Resource: "secrets", Namespace: x.a}:                 true,
		{Verb: "list", Group: "apps", Resource: "deployments"}:              true,
		{Verb: "list", Group: "apps", Resource: "*"}:                        true,
		{Verb: "*", Group: "*", Resource: "*"}:                              false,
		{Verb: "list", Group: "example.com", Resource: "unknowns"}:          true,
		{Verb: "watch", Resource: "namespaces"}:                             true,
		{Verb: "delete", Resource: "namespaces"}:                            false,
		{Verb: "get", Group: rbacv1.GroupName, Resource: "clusterroles"}:    true,
		{Verb: "create", Group: rbacv1.GroupName, Resource: "clusterroles"}: false,
		{Verb: "list", Resource: "nodes"}:                                   true,
		{Verb: "watch", Resource: "nodes"}:                                  false,
	}
	review := func(attributes asked) *authorizationv1.SelfSubjectAccessReview {
		return &authorizationv1.SelfSubjectAccessReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
			Spec:     authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes},
		}
	}
	for attributes, want := range cases {
		got, err := x.client.AuthorizationV1().SelfSubjectAccessReviews().
			Create(t.Context(), review(attributes), create)
		x.check(err)
		if got.Status.Allowed != want || *got.Spec.ResourceAttributes != attributes {
			t.Errorf("%+v: got %+v, want allowed: %t", attributes, got, want)
		}
	}

	const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	for contentType, encoder := range map[string]runtime.Encoder{
		runtime.ContentTypeJSON:     scheme.Codecs.LegacyCodec(authorizationv1.SchemeGroupVersion),
		runtime.ContentTypeProtobuf: protobuf.NewSerializer(scheme.Scheme, scheme.Scheme),
		runtime.ContentTypeCBOR:     cbor.NewSerializer(scheme.Scheme, scheme.Scheme),
	} {
		body, err := runtime.Encode(encoder, review(asked{Verb: "list", Resource: "configmaps"}))
		x.check(err)
		response := x.send(http.MethodPost, path, string(body), "Content-Type", contentType)
		var got authorizationv1.SelfSubjectAccessReview
		if err := json.NewDecoder(response.Body).Decode(&got); err != nil || !got.Status.Allowed {
			t.Errorf("%s: got %+v and the error %v, want allowed", contentType, got, err)
		}
		response.Body.Close()
	}
	response := x.send(http.MethodPost, path, "{", "Content-Type", runtime.ContentTypeJSON)
	defer response.Body.Close()
	x.expect("a broken review", []string{response.Status}, "400 Bad Request")
}

func TestEachRequestHasItsCallersToken(t *testing.T) {
	x := parallel(t)
	rotated, err := kubeconfig.Token(t.Context(), admin, x.a, "controller", nil)
	x.check(err)
	x.get(http.StatusOK, configMaps)
	x.get(http.StatusOK, configMaps, "Authorization", "Bearer "+rotated)
	x.get(http.StatusUnauthorized, configMaps, "Authorization", "Bearer expired")
	x.get(http.StatusOK, configMaps)
}

func TestImpersonation(t *testing.T) {
	x := parallel(t)
	x.fill()
	other := x.a + "-user"
	x.get(http.StatusForbidden, configMaps, "Impersonate-User", other)
	x.expect("refusals", x.refusals(), "impersonate users "+other)

	x.grant("", rule("", "users", []string{"impersonate"}, other))
	if status := x.get(http.StatusForbidden, configMaps, "Impersonate-User", other); !strings.Contains(status.Message,
		`User "`+other+`" cannot list`) {
		t.Errorf("got the message %q", status.Message)
	}
	x.expect("refusals once the impersonation is allowed", x.refusals())

	x.grantTo(other, x.a, rule("", "configmaps", reads))
	x.grantTo(other, x.b, rule("", "configmaps", reads))
	x.expect("the list", x.get(http.StatusOK, configMaps, "Impersonate-User", other).names(), "a1", "a2", "b1", "b2")
}

func TestRefusalsAreLoggedUntilTheyEnd(t *testing.T) {
	x := parallel(t)
	for range 2 {
		x.get(http.StatusForbidden, "/api/v1/secrets?labelSelector=private-query")
		x.get(http.StatusForbidden, "/api/v1/namespaces/"+x.b+"/pods/one/log",
			"Accept", runtime.ContentTypeProtobuf+",*/*")
		x.get(http.StatusForbidden, "/metrics")
		if err := x.client.CoreV1().Namespaces().Delete(t.Context(), x.b, metav1.DeleteOptions{}); err == nil {
			t.Fatal("the namespace was deleted")
		}
	}
	want := []string{"list secrets " + x.a, "get pods/log " + x.b + " one", "get /metrics", "delete namespaces " + x.b}
	x.expect("refusals", x.refusals(), want...)

	// No rule for this controller would help with any of these.
	x.get(http.StatusForbidden, "/api/v1/namespaces/"+x.c+"/secrets")
	x.get(http.StatusNotFound, "/apis/absent.example.com/v1/things")
	x.get(http.StatusForbidden, "/apis/absent.example.com/v1/namespaces/"+x.a+"/things")
	x.get(http.StatusBadRequest, "/api/v1/configmaps?labelSelector=private-query(")
	x.grant(x.a, rule("", "pods", []string{"create"}))
	x.kubectl("", "label namespace "+x.a+" pod-security.kubernetes.io/enforce=restricted")
	x.eventually("Pod Security refuses a pod", func() bool {
		_, err := x.client.CoreV1().Pods(x.a).Create(t.Context(), pod(""),
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsForbidden(err)
	})
	x.expect("refusals after other failures", x.refusals(), want...)

	x.grant(x.a, rule("", "secrets", reads))
	x.grant(x.b, rule("", "pods/log", reads))
	x.get(http.StatusForbidden, "/api/v1/secrets")
	x.get(http.StatusNotFound, "/api/v1/namespaces/"+x.b+"/pods/one/log")
	x.expect("refusals after two grants", x.refusals(), want[2], want[3], "list secrets "+x.b)

	if log := x.log(); bytes.Contains(log, []byte("private-query")) || bytes.Contains(log, []byte(x.token)) {
		t.Errorf("the log has a query or a token:\n%s", log)
	}
}

func TestARightThatIsMissingToGrantARoleIsLogged(t *testing.T) {
	x := parallel(t)
	x.grant(x.b, rule(rbacv1.GroupName, "roles", []string{"create"}))
	wanted := rule("apps", "deployments", []string{"delete"}, "one")
	makeRole := func() error {
		role := &rbacv1.Role{ObjectMeta: named("made"), Rules: []rbacv1.PolicyRule{wanted}}
		_, err := x.client.RbacV1().Roles(x.b).Create(t.Context(), role, create)
		return err
	}
	if err := makeRole(); !apierrors.IsForbidden(err) {
		t.Fatal(err)
	}
	x.expect("refusals", x.refusals(), "delete apps deployments "+x.b)
	x.grant(x.b, wanted)
	x.check(makeRole())
	x.expect("refusals after the grant", x.refusals())
}

// client-go asks in this way whether the API server has flow control.
func TestARefusalWithoutAMessageIsLogged(t *testing.T) {
	x := parallel(t)
	x.check(x.send(http.MethodHead, "/livez/ping", "").Body.Close())
	x.expect("refusals", x.refusals(), "head /livez/ping")
}

func (x *tenant) log() []byte {
	x.Helper()
	log, err := os.ReadFile(x.proxy.LogFile)
	x.check(err)
	return log
}

// refusals returns those that stand, in the order of the log. One that was logged twice is there twice.
func (x *tenant) refusals() []string {
	x.Helper()
	var standing []string
	for line := range bytes.Lines(x.log()) {
		var entry struct {
			Msg     string
			Request struct{ Verb, Group, Resource, Namespace, Name, Path string }
		}
		x.check(json.Unmarshal(line, &entry))
		text := strings.Join(strings.Fields(strings.Trim(fmt.Sprint(entry.Request), "{}")), " ")
		switch entry.Msg {
		case "Refused":
			standing = append(standing, text)
		case "Allowed":
			standing = slices.DeleteFunc(standing, func(refused string) bool { return refused == text })
		}
	}
	return standing
}
