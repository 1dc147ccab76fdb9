package source

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func startWeb(t *testing.T, files map[string]string) (*server, string, http.Handler) {
	t.Helper()
	dir := writeFiles(t, t.TempDir(), inFolder("channels", files))
	must(t, os.Chtimes(filepath.Join(dir, "channels/stable"), time.Time{}, time.Unix(1e9, 0)))
	handler := http.FileServer(http.Dir(dir))
	s := startServer(t, handler)
	return s, s.URL + "/channels/?signature=" + password, handler
}

func TestWebFollowsETags(t *testing.T) {
	server := startServer(t, nil)
	s := mustNew(t, Spec{URL: server.URL + "?key=a", Path: "sub", Secret: server.secret()})
	var revisions []string
	for _, version := range []string{"1.0.0", "1.0.0", "2.0.0"} {
		server.answerWith(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", fmt.Sprintf("%q", version))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("manifests: [{version: "+version+"}]"))
		})
		listing := mustList(t, s)
		revisions = append(revisions, listing.Revision)
		if listing.Channels["stable"][0] != version {
			t.Errorf("listed %+v, want %s", listing, version)
		}
	}
	second := server.takeRequests()[1]
	if revisions[0] != revisions[1] || revisions[1] == revisions[2] ||
		second.Header.Get("If-None-Match") != `"1.0.0"` || second.RequestURI != "/sub/stable?key=a" {
		t.Errorf("revisions %v after %s with %v", revisions, second.RequestURI, second.Header)
	}
}

func TestWebStopsReadingAnEndlessAnswer(t *testing.T) {
	server := startServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}))
	s := mustNew(t, Spec{URL: server.URL, Secret: server.login()})
	if listing := mustList(t, s); !strings.Contains(listing.ChannelErrors["stable"], "larger than 1 MiB") {
		t.Errorf("listed %+v", listing)
	}
	_, err := s.Fetch(t.Context(), "example", "1.0.0", nil)
	wantError(t, err, ErrInvalid, "larger than 64 MiB")
}
