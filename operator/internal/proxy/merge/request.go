// Package merge answers a list or a watch from several narrower ones, called its parts, or from none.
// docs/dev/proxy.md explains why the result is a true view.
package merge

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
	"github.com/stagger-operator/stagger/operator/internal/proxy/upstream"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

const nameField = "metadata.name"

// ErrAborted marks an error that came after a part of the answer was sent. The caller must break the connection,
// so that the client cannot take that part for the whole.
var ErrAborted = errors.New("the answer is incomplete")

// Merger answers requests of two or more parts.
type Merger struct {
	Transport http.RoundTripper
	Positions *positions.Store
}

// Part is the objects of one namespace, or the cluster-wide object of one name.
type Part struct{ Namespace, Name string }

func (p Part) String() string { return p.Namespace + "/" + p.Name }

// Request is a list or a watch over the whole cluster.
type Request struct {
	// Parts are those that the request's field selector may match.
	Parts []Part

	resource schema.GroupVersionResource
	options  internalversion.ListOptions
	query    url.Values
	header   http.Header
}

// NewRequest reads the options of a list or a watch. The parts must be in the same order for every request.
func NewRequest(r *http.Request, info *request.RequestInfo, parts []Part) (*Request, error) {
	m := &Request{
		resource: schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource},
		query:    r.URL.Query(),
		header:   wire.JSONHeader(r.Header),
	}
	m.header.Set("Accept", jsonAccept(r.Header.Values("Accept")))
	if err := scheme.ParameterCodec.DecodeParameters(m.query, metav1.SchemeGroupVersion, &m.options); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if m.options.LabelSelector == nil {
		m.options.LabelSelector = labels.Everything()
	}
	if m.options.FieldSelector == nil {
		m.options.FieldSelector = fields.Everything()
	}
	// The old paths under /watch/ say in the path what the parts say in the query.
	if info.Verb == "watch" {
		m.query.Set("watch", "true")
	}
	for _, part := range parts {
		if part.Name == "" || m.selectsName(part.Name) {
			m.Parts = append(m.Parts, part)
		}
	}
	return m, nil
}

// selectsName keeps a second name out of a part's selector, where RBAC might take it for the one that is asked for.
func (r *Request) selectsName(name string) bool {
	for _, term := range r.options.FieldSelector.Requirements() {
		if term.Field == nameField && (term.Value == name) == (term.Operator == selection.NotEquals) {
			return false
		}
	}
	return true
}

// URL is the path and query of the same request for one part alone.
func (r *Request) URL(part Part) *url.URL { return r.partURL(part, maps.Clone(r.query)) }

func (r *Request) partURL(part Part, query url.Values) *url.URL {
	path := wire.APIPath(r.resource.Group, r.resource.Version)
	if part.Namespace != "" {
		path += "/namespaces/" + part.Namespace
	}
	if part.Name != "" {
		selector := fields.OneTermEqualSelector(nameField, part.Name).String()
		if !r.options.FieldSelector.Empty() {
			selector += "," + r.query.Get("fieldSelector")
		}
		query.Set("fieldSelector", selector)
	}
	return &url.URL{Path: path + "/" + r.resource.Resource, RawQuery: query.Encode()}
}

// open asks for one part, with some parameters replaced. An empty value removes a parameter.
func (m *Merger) open(ctx context.Context, r *Request, part Part, replace map[string]string) (*http.Response, error) {
	query := maps.Clone(r.query)
	// Without this, the API server indents its answer for curl and for browsers.
	query.Set("pretty", "false")
	for name, value := range replace {
		query.Del(name)
		if value != "" {
			query.Set(name, value)
		}
	}
	return upstream.Get(ctx, m.Transport, r.partURL(part, query), r.header)
}

// key leaves out the API version and the form of the answer, which do not change what events there are.
func (r *Request) key() positions.Key {
	selected := []string{r.options.LabelSelector.String(), r.options.FieldSelector.String()}
	for _, part := range r.Parts {
		selected = append(selected, part.String())
	}
	return positions.NewKey(r.resource.GroupResource().String(), selected...)
}

func (r *Request) wantsInitialEvents() bool {
	return r.options.SendInitialEvents != nil && *r.options.SendInitialEvents
}

// parseVersion returns 0 for a resource version that is absent or no number.
func parseVersion(version string) uint64 {
	number, err := strconv.ParseUint(version, 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// copyHeader passes on what a part's answer says about all of them, such as that the API is deprecated.
func copyHeader(to, from http.Header) {
	for _, name := range []string{"Audit-Id", "Cache-Control", "Content-Type", "Warning"} {
		if values := from[name]; values != nil {
			to[name] = values
		}
	}
}
