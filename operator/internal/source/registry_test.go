package source

import (
	"archive/tar"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	registryserver "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func newRegistryHandler() http.Handler {
	return registryserver.New(registryserver.Logger(log.New(io.Discard, "", 0)))
}

func fluxLayer(archive []byte) mutate.Addendum {
	return mutate.Addendum{Layer: static.NewLayer(archive, "application/vnd.cncf.flux.content.v1.tar+gzip")}
}

// push publishes channels:latest and returns its digest.
func push(t *testing.T, to *httptest.Server, layers ...mutate.Addendum) string {
	t.Helper()
	artifact, err := mutate.Append(mutate.MediaType(empty.Image, types.OCIManifestSchema1), layers...)
	must(t, err)
	reference, err := name.ParseReference(to.Listener.Addr().String() + "/channels:latest")
	must(t, err)
	must(t, remote.Write(reference, artifact, remote.WithTransport(to.Client().Transport),
		remote.WithAuth(&authn.Basic{Username: "user", Password: password})))
	digest, err := artifact.Digest()
	must(t, err)
	return digest.String()
}

func startFluxArtifact(t *testing.T, files map[string]string) (*server, string, http.Handler) {
	t.Helper()
	handler := newRegistryHandler()
	s := startServer(t, handler)
	push(t, s.Server, fluxLayer(archiveOf(t, files)))
	return s, "oci://" + s.host() + "/channels:latest", handler
}

func TestArtifactsAsOrasPushesThem(t *testing.T) {
	var files []mutate.Addendum
	for title, content := range layout {
		files = append(files, mutate.Addendum{
			Layer:       static.NewLayer([]byte(content), types.OCIUncompressedLayer),
			Annotations: map[string]string{titleAnnotation: title},
		})
	}
	folder := mutate.Addendum{
		Layer:       static.NewLayer(archiveOf(t, inFolder("channels", layout)), types.OCILayer),
		Annotations: map[string]string{titleAnnotation: "channels", unpackAnnotation: "true"},
	}
	archive := mutate.Addendum{
		Layer:       static.NewLayer(archiveOf(t, inFolder(".", layout)), types.OCIUncompressedLayer),
		Annotations: map[string]string{titleAnnotation: "channels.tgz"},
	}
	for _, layers := range [][]mutate.Addendum{files, {folder}, {archive}} {
		plain := httptest.NewServer(newRegistryHandler())
		t.Cleanup(plain.Close)
		push(t, plain, layers...)
		checkServesLayout(t, mustNew(t, Spec{URL: "oci://" + plain.Listener.Addr().String() + "/channels"}), true)
	}
}

func TestATagMovesAndADigestStays(t *testing.T) {
	server := startServer(t, newRegistryHandler())
	digest := push(t, server.Server, fluxLayer(archiveOf(t, layout)))
	byTag := mustNew(t, Spec{URL: "oci://" + server.host() + "/channels:latest", Secret: server.login()})
	byDigest := mustNew(t, Spec{URL: "oci://" + server.host() + "/channels@" + digest, Secret: server.login()})
	tagBefore, digestBefore := mustList(t, byTag).Revision, mustList(t, byDigest).Revision
	push(t, server.Server, fluxLayer(archiveOf(t, with(layout, "packages/example/1.0.0/manifest.yaml", "changed"))))
	server.takeRequests()
	if mustList(t, byDigest).Revision != digestBefore || len(server.takeRequests()) > 0 {
		t.Error("a digest was read again")
	}
	if mustList(t, byTag).Revision == tagBefore {
		t.Error("the tag's move was missed")
	}
}

func TestARefusedArtifactIsDownloadedOnce(t *testing.T) {
	server := startServer(t, newRegistryHandler())
	push(t, server.Server, fluxLayer(archiveOf(t, layout, &tar.Header{Name: "huge", Size: 1 << 40})))
	s := mustNew(t, Spec{URL: "oci://" + server.host() + "/channels", Secret: server.login()})
	for range 2 {
		server.takeRequests()
		_, err := list(t, s)
		wantError(t, err, ErrInvalid, `"huge" is larger than 64 MiB`)
	}
	if requests := server.takeRequests(); len(requests) != 1 {
		t.Errorf("%d requests", len(requests))
	}
}
