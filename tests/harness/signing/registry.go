package signing

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Registry is an OCI registry on a loopback port, with plain HTTP and no login.
type Registry struct {
	// Host includes the port.
	Host string

	t      testing.TB
	before atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// StartRegistry serves until the test ends. Without the API for referrers, clients use the fallback tag.
func StartRegistry(t testing.TB, referrers bool) *Registry {
	r := &Registry{t: t}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(referrers))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if before := r.before.Load(); before == nil || !(*before)(w, request) {
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	return r
}

// Intercept shows each request to a function first, which reports whether it has answered.
func (r *Registry) Intercept(before func(http.ResponseWriter, *http.Request) bool) {
	r.before.Store(&before)
}

// PushFiles publishes files as oras does, under a name such as channels:latest. It gives the reference
// with the digest.
func (r *Registry) PushFiles(tagged string, files map[string]string) string {
	r.t.Helper()
	var layers []mutate.Addendum
	for _, title := range slices.Sorted(maps.Keys(files)) {
		layers = append(layers, mutate.Addendum{
			Layer:       static.NewLayer([]byte(files[title]), types.OCIUncompressedLayer),
			Annotations: map[string]string{"org.opencontainers.image.title": title},
		})
	}
	return r.push(tagged, layers...)
}

// PushChart is PushFiles for a chart's archive, under a name such as charts/example:1.0.0.
func (r *Registry) PushChart(tagged string, archive []byte) string {
	r.t.Helper()
	return r.push(tagged,
		mutate.Addendum{Layer: static.NewLayer(archive, "application/vnd.cncf.helm.chart.content.v1.tar+gzip")})
}

func (r *Registry) push(tagged string, layers ...mutate.Addendum) string {
	r.t.Helper()
	artifact, err := mutate.Append(mutate.MediaType(empty.Image, types.OCIManifestSchema1), layers...)
	r.must(err)
	tag := r.tag(tagged)
	r.must(remote.Write(tag, artifact))
	digest, err := artifact.Digest()
	r.must(err)
	return tag.Context().Digest(digest.String()).String()
}

// Retag gives the manifest of one tag a second one, in the same repository.
func (r *Registry) Retag(from, to string) {
	r.t.Helper()
	manifest, err := remote.Get(r.tag(from))
	r.must(err)
	r.must(remote.Tag(r.tag(to), manifest))
}

func (r *Registry) tag(tagged string) name.Tag {
	r.t.Helper()
	tag, err := name.NewTag(r.Host + "/" + tagged)
	r.must(err)
	return tag
}

func (r *Registry) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
