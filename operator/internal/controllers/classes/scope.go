package classes

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// isClusterScoped is false for a kind that the cluster does not serve.
func (p *pass) isClusterScoped(kind schema.GroupKind) bool {
	return p.scopeOf(kind.String(), func(mapper meta.RESTMapper) (*meta.RESTMapping, error) {
		return mapper.RESTMapping(kind)
	}) == meta.RESTScopeNameRoot
}

// isNamespaced is false for a resource that the cluster does not serve, such as signers, which exist only in rules.
func (p *pass) isNamespaced(resource schema.GroupResource) bool {
	if resource.Group == "" {
		return false // The mapper would take that for any group. Rendering knows the core group's resources.
	}
	return p.scopeOf(resource.String(), func(mapper meta.RESTMapper) (*meta.RESTMapping, error) {
		kind, err := mapper.KindFor(resource.WithVersion(""))
		if err != nil {
			return nil, err
		}
		return mapper.RESTMapping(kind.GroupKind())
	}) == meta.RESTScopeNameNamespace
}

// scopeOf is empty for what the cluster does not serve. Asking about that costs a discovery, which is done again only
// once a CRD has come or gone.
func (p *pass) scopeOf(name string, ask func(meta.RESTMapper) (*meta.RESTMapping, error)) meta.RESTScopeName {
	if crds := p.CRDs.Len(); crds != p.memory.crds || p.memory.unserved == nil {
		p.memory.crds, p.memory.unserved = crds, map[string]time.Time{}
	}
	// The API server takes a moment to serve a new CRD.
	const settling = 10 * time.Second
	if since, known := p.memory.unserved[name]; known && time.Since(since) > settling {
		return ""
	}
	mapping, err := ask(p.Client.RESTMapper())
	if meta.IsNoMatchError(err) {
		p.memory.unserved[name] = cmp.Or(p.memory.unserved[name], time.Now())
	}
	if err != nil {
		return ""
	}
	return mapping.Scope.Name()
}
