package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

const (
	// maxAge bounds how long a CRD that was removed, or made again with another scope, is taken for what it was.
	maxAge      = time.Minute
	maxDocument = 4 << 20
)

// Resource is what discovery says about a resource.
type Resource struct {
	Kind       string
	Namespaced bool
	Verbs      []string
	// Fetched is when the API server was asked.
	Fetched time.Time
}

// Discovery looks up resources. It caches only what exists, so a CRD is found as soon as it is served.
type Discovery struct {
	transport http.RoundTripper

	mu    sync.Mutex
	cache map[schema.GroupVersion]map[string]*Resource
}

// NewDiscovery returns a Discovery with an empty cache.
func NewDiscovery(transport http.RoundTripper) *Discovery {
	return &Discovery{transport: transport, cache: map[schema.GroupVersion]map[string]*Resource{}}
}

// Lookup returns a resource, or nil if the API server has none of that name. It asks with the caller's credentials.
func (d *Discovery) Lookup(caller *http.Request, name schema.GroupVersionResource) (*Resource, error) {
	d.mu.Lock()
	cached := d.cache[name.GroupVersion()][name.Resource]
	d.mu.Unlock()
	if cached != nil && time.Since(cached.Fetched) < maxAge {
		return cached, nil
	}

	fetched := time.Now()
	var list metav1.APIResourceList
	if err := d.get(caller.Context(), caller.Header, wire.APIPath(name.Group, name.Version), &list); err != nil {
		return nil, err
	}
	resources := map[string]*Resource{}
	for _, r := range list.APIResources {
		resources[r.Name] = &Resource{Kind: r.Kind, Namespaced: r.Namespaced, Verbs: r.Verbs, Fetched: fetched}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(resources) == 0 {
		delete(d.cache, name.GroupVersion())
	} else {
		d.cache[name.GroupVersion()] = resources
	}
	return resources[name.Resource], nil
}

// LookupAnyVersion is Lookup in whichever version of the group has the resource.
func (d *Discovery) LookupAnyVersion(caller *http.Request, name schema.GroupResource) (*Resource, error) {
	if name.Group == "" {
		return d.Lookup(caller, name.WithVersion("v1"))
	}
	var group metav1.APIGroup
	if err := d.get(caller.Context(), caller.Header, wire.APIPath(name.Group, ""), &group); err != nil {
		return nil, err
	}
	for _, version := range group.Versions {
		if resource, err := d.Lookup(caller, name.WithVersion(version.Version)); resource != nil || err != nil {
			return resource, err
		}
	}
	return nil, nil
}

// Forget makes the next Lookup in a version of a group ask again.
func (d *Discovery) Forget(version schema.GroupVersion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.cache, version)
}

// get leaves into empty if there is nothing at path.
func (d *Discovery) get(ctx context.Context, caller http.Header, path string, into any) error {
	header := wire.JSONHeader(caller)
	// The answer is the same for everybody, and an impersonated user may not be allowed to ask.
	maps.DeleteFunc(header, func(name string, _ []string) bool { return wire.IsImpersonation(name) })
	response, err := Get(ctx, d.transport, &url.URL{Path: path}, header)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(into); err != nil {
		return fmt.Errorf("reading discovery of %s: %w", path, err)
	}
	return nil
}
