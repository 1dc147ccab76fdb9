package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/proxy/merge"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

// Whatever the path and query, the API server takes each part for the same verb and resource, and for that part.
func FuzzPartsAskForWhatTheyShould(f *testing.F) {
	for _, seed := range []string{
		"/api/v1/pods?labelSelector=a", "/api/v1/watch/pods", "/apis/apps/v1/deployments?watch=1&limit=2",
		"/api/v1/namespaces?fieldSelector=metadata.name!=a,status.phase=Active", "/api/v1/watch/namespaces/b",
		"/api/v1/namespaces/a/pods", "/api/v1/namespaces/a/status", "/api/v1/watch", "/apis//v1/x/", "/healthz",
		"/api//pods",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	s := newScope([]string{"b", "a"}, nil)
	f.Fuzz(func(t *testing.T, target string, namespaced bool) {
		parsed, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		r := &http.Request{Method: http.MethodGet, URL: parsed, Header: http.Header{}}
		info, err := wire.Parse(r)
		if err != nil || !info.IsResourceRequest || !isClusterScopeRead(info) || info.Verb == "get" {
			return
		}
		// Discovery has no such resources.
		if namespaced && slices.Contains([]string{"status", "finalize"}, info.Resource) {
			return
		}
		resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
		parts, _ := s.split(info.Verb, resource, namespaced, info.Name)
		request, err := merge.NewRequest(r, info, parts)
		if err != nil {
			return
		}
		for _, part := range request.Parts {
			narrow := request.URL(part)
			got, err := wire.Parse(&http.Request{Method: http.MethodGet, URL: narrow})
			if err != nil || got.Verb != info.Verb || got.APIGroup != info.APIGroup || got.Resource != info.Resource ||
				got.Namespace != part.Namespace || part.Name != "" && got.Name != part.Name ||
				strings.Contains(narrow.Path, "//") {
				t.Fatalf("the part %s is %s, which means %+v, with the error %v", part, narrow, got, err)
			}
		}
	})
}
