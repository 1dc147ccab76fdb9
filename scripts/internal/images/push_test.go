package images

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPushLogsInAndServesEachArchitecture(t *testing.T) {
	open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "reader" || password != "letmein" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	}))
	defer server.Close()
	usual := remote.DefaultTransport
	defer func() { remote.DefaultTransport = usual }()
	remote.DefaultTransport = server.Client().Transport
	host := server.Listener.Addr().String()
	tag := must(name.NewTag(host + "/platform/stagger-operator:v1.2.3"))

	architectures := []string{"amd64", "arm64"}
	var built []v1.Image
	for _, arch := range architectures {
		built = append(built, must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch})))
	}

	t.Setenv("DOCKER_CONFIG", t.TempDir())
	if _, err := Push(t.Context(), tag, built); err == nil || !strings.Contains(err.Error(), "401") {
		t.Fatalf("without a login: got %v, want the registry's refusal", err)
	}
	logIn(t, host)
	digest := must(Push(t.Context(), tag, built))

	for i, arch := range architectures {
		for _, reference := range []name.Reference{tag, tag.Digest(digest.String())} {
			pulled := must(remote.Image(reference, remote.WithAuthFromKeychain(authn.DefaultKeychain),
				remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
			if got, want := must(pulled.Digest()), must(built[i].Digest()); got != want {
				t.Errorf("%s for %s: got %s, want %s", reference, arch, got, want)
			}
		}
	}
}

func TestPushSendsNoLoginOverPlainHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the login was sent")
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	logIn(t, host)
	_, err := Push(t.Context(), must(name.NewTag(host+"/stagger-operator:v1")), nil)
	if err == nil || !strings.Contains(err.Error(), "not sent over plain HTTP") {
		t.Errorf("got %v", err)
	}
}

func logIn(t *testing.T, host string) {
	logins := t.TempDir()
	t.Setenv("DOCKER_CONFIG", logins)
	login := `{"auths": {"` + host + `": {"username": "reader", "password": "letmein"}}}`
	if err := os.WriteFile(filepath.Join(logins, "config.json"), []byte(login), 0o600); err != nil {
		t.Fatal(err)
	}
}
