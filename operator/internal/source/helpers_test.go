package source

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
)

const password = "hunter2"

// layout is the content of every kind of source in these tests.
var layout = map[string]string{
	"stable":                                  "manifests: [{version: 1.0.0}, {version: 1.1.0+b}]",
	"broken":                                  "manifests: [{version: 1.10}]",
	"packages/example/1.0.0/manifest.yaml":    "one",
	"packages/example/1.0.0/README.md":        "not a manifest",
	"packages/example/1.0.0/rbac/role.yaml":   "role",
	"packages/example/v1.1.0+b/manifest.yaml": "\xff\xfet\x00w\x00o\x00",
}

func inFolder(folder string, files map[string]string) map[string]string {
	moved := map[string]string{}
	for name, content := range files {
		moved[folder+"/"+name] = content
	}
	return moved
}

func with(files map[string]string, name, content string) map[string]string {
	changed := maps.Clone(files)
	changed[name] = content
	return changed
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func mustNew(t *testing.T, spec Spec) Source {
	t.Helper()
	s, err := New(spec)
	must(t, err)
	return s
}

func list(t *testing.T, s Source) (Listing, error) {
	t.Helper()
	return s.List(t.Context(), "example", []string{"stable"})
}

func mustList(t *testing.T, s Source) Listing {
	t.Helper()
	listing, err := list(t, s)
	must(t, err)
	return listing
}

// wantError also checks which mark the error has, if any, and that it gives nothing away.
func wantError(t *testing.T, err, mark error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
	for _, possible := range []error{ErrInvalid, ErrNotFound} {
		if errors.Is(err, possible) != errors.Is(mark, possible) {
			t.Errorf("%q is wrong about being %q", err, possible)
		}
	}
	if strings.Contains(err.Error(), password) || strings.Contains(err.Error(), filepath.Dir(t.TempDir())) {
		t.Errorf("%q holds a credential or a local path", err)
	}
}

// checkServesLayout is what every kind of source must pass.
func checkServesLayout(t *testing.T, s Source, enumerable bool) {
	t.Helper()
	listing, err := s.List(t.Context(), "example", []string{"stable", "broken", "absent", "../stable"})
	must(t, err)
	versions := []string{"1.0.0", "1.1.0+b"}
	if !reflect.DeepEqual(listing.Channels, map[string][]string{"stable": versions}) ||
		listing.Enumerable != enumerable ||
		(enumerable && !reflect.DeepEqual(listing.Versions, versions)) || len(listing.ChannelErrors) != 3 ||
		!strings.Contains(listing.ChannelErrors["broken"], `"1.10" is not a version`) ||
		!strings.Contains(listing.ChannelErrors["absent"], "has no channel") {
		t.Errorf("listed %+v", listing)
	}
	for _, c := range []struct {
		version  string
		patterns []string
		want     map[string]string
	}{
		{"1.0.0", nil, map[string]string{"manifest.yaml": "one"}},
		{
			"1.0.0",
			[]string{"./rbac/role.yaml", "*.yaml"},
			map[string]string{"manifest.yaml": "one", "rbac/role.yaml": "role"},
		},
		{"1.1.0+b", nil, map[string]string{"manifest.yaml": "two"}},
	} {
		files, err := s.Fetch(t.Context(), "example", c.version, c.patterns)
		if err != nil || !maps.Equal(files, c.want) {
			t.Errorf("%s %q: got %q, %v", c.version, c.patterns, files, err)
		}
	}
	_, err = s.Fetch(t.Context(), "example", "9.0.0", nil)
	wantError(t, err, ErrNotFound, "version 9.0.0 not found")
	_, err = s.Fetch(t.Context(), "example", "1.0.0", []string{"*.txt"})
	wantError(t, err, ErrInvalid, "source.files")
	_, err = s.Fetch(t.Context(), "example", "1.0.0", []string{"../v1.1.0+b/manifest.yaml"})
	wantError(t, err, ErrInvalid, "within the version's folder")
	_, err = s.Fetch(t.Context(), "example", "../../stable", nil)
	wantError(t, err, ErrInvalid, "is not a version")
	_, err = s.Fetch(t.Context(), "../packages/example", "1.0.0", nil)
	wantError(t, err, ErrInvalid, "the package name")
}

// server is a TLS server on loopback that asks for a password, records requests and can misbehave.
type server struct {
	*httptest.Server
	mutex    sync.Mutex
	requests []*http.Request
	instead  http.HandlerFunc
}

func startServer(t *testing.T, handler http.Handler) *server {
	t.Helper()
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.requests = append(s.requests, r)
		instead := s.instead
		s.mutex.Unlock()
		switch _, given, _ := r.BasicAuth(); {
		case instead != nil:
			instead(w, r)
		case given != password && r.Header.Get("Authorization") != "Bearer "+password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "not "+password, http.StatusUnauthorized)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *server) host() string { return s.Listener.Addr().String() }

func (s *server) answerWith(instead http.HandlerFunc) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.instead = instead
}

// takeRequests returns the requests since the last call.
func (s *server) takeRequests() []*http.Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// secret returns the server's CA with the given keys and values.
func (s *server) secret(pairs ...string) map[string][]byte {
	secret := map[string][]byte{
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}),
	}
	for i := 0; i < len(pairs); i += 2 {
		secret[pairs[i]] = []byte(pairs[i+1])
	}
	return secret
}

func (s *server) login() map[string][]byte {
	return s.secret("username", "user", "password", password+"\n")
}

// sendHalf cuts off the body of whatever handler answers.
func sendHalf(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	whole := httptest.NewRecorder()
	handler.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}
