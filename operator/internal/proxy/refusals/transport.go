package refusals

import (
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
	"github.com/stagger-operator/stagger/operator/internal/proxy/upstream"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

// Transport looks at the API server's answers, and changes none.
type Transport struct {
	next       http.RoundTripper
	discovery  *upstream.Discovery
	namespaces []string
	log        *log
}

// NewTransport logs the refusals that a rule in one of the namespaces, or one for the whole cluster, would end.
func NewTransport(next http.RoundTripper, discovery *upstream.Discovery, namespaces []string, logger *slog.Logger,
) *Transport {
	return &Transport{next: next, discovery: discovery, namespaces: namespaces, log: newLog(logger)}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil && (response.StatusCode == http.StatusForbidden || !t.log.isEmpty()) {
		t.observe(r, response)
	}
	return response, err
}

func (t *Transport) observe(r *http.Request, response *http.Response) {
	code := response.StatusCode
	info, err := wire.Parse(r)
	// These answers can come before the authorizer is asked.
	if err != nil || code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= 500 {
		return
	}
	refused, isRefused := refusal.Request{}, false
	switch {
	case code != http.StatusForbidden:
	case r.Method == http.MethodHead:
		// The answer has no message to go by, but only the authorizer refuses a read.
		refused, isRefused = askedBy(info), true
	default:
		refused, isRefused = refusedBy(wire.PeekStatus(response), info.Namespace)
	}

	if asked, impersonates := impersonation(r.Header); impersonates {
		// What the other user may not do is no fault of the controller's rights.
		if !isRefused || !strings.HasPrefix(refused.Verb, "impersonate") {
			t.log.allow(asked)
		} else if refused.Namespace == "" || slices.Contains(t.namespaces, refused.Namespace) {
			t.log.refuse(time.Now(), asked, refused)
		}
		return
	}
	if !isRefused {
		t.log.allow(askedBy(info))
		return
	}
	// RBAC takes a Namespace to be inside itself, but it is a cluster-wide kind.
	if info.APIGroup == "" && info.Resource == "namespaces" {
		refused.Namespace = ""
	}
	if !info.IsResourceRequest || t.isInScope(r, info, refused.Namespace) {
		t.log.refuse(time.Now(), askedBy(info), refused)
	}
}

func (t *Transport) isInScope(r *http.Request, info *request.RequestInfo, namespace string) bool {
	if namespace != "" && !slices.Contains(t.namespaces, namespace) {
		return false
	}
	resource, err := t.discovery.Lookup(r,
		schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	if err != nil {
		return namespace != ""
	}
	// RBAC also refuses kinds that do not exist, and no rule would help with those.
	return resource != nil && resource.Namespaced == (namespace != "")
}

func askedBy(info *request.RequestInfo) refusal.Request {
	if !info.IsResourceRequest {
		return refusal.Request{Verb: info.Verb, Path: shorten(info.Path)}
	}
	return refusal.Request{Verb: info.Verb, Group: info.APIGroup, Resource: path.Join(info.Resource, info.Subresource),
		Namespace: info.Namespace, Name: shorten(info.Name)}
}

// impersonation returns a key that is the same for all requests that act as the same user.
func impersonation(header http.Header) (refusal.Request, bool) {
	var identity []string
	for name, values := range header {
		if wire.IsImpersonation(name) {
			identity = append(identity, fmt.Sprint(name, values))
		}
	}
	slices.Sort(identity)
	return refusal.Request{Verb: "impersonate", Name: strings.Join(identity, " ")}, len(identity) > 0
}
