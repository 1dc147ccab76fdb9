package source

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestNewRefuses(t *testing.T) {
	secret := func(key, value string) Spec {
		return Spec{URL: "https://example.test", Secret: map[string][]byte{key: []byte(value)}}
	}
	for want, spec := range map[string]Spec{
		"no --channels folder":        {},
		"must start with":             {URL: "http://example.test"},
		"move them to":                {URL: "https://user:" + password + "@example.test"},
		"is not a URL":                {URL: "https://user:" + password + "/x@example.test"},
		"is for git+https://":         {URL: "oci://example.test/a", Ref: "main"},
		"must look like oci://":       {URL: "oci://example.test/Capital"},
		"leaves the source":           {Dir: ".", Path: "a/../.."},
		"takes only ?ref=":            {URL: "git+https://example.test/a?token=" + password},
		"keep one":                    {URL: "git+https://example.test/a?ref=a", Ref: "b"},
		"only one of username":        secret("password", password),
		"none of the keys":            secret("Token", password),
		"holds no certificate":        secret("ca.crt", password),
		"is malformed":                secret(".dockerconfigjson", password),
		"has no entry for example.te": secret(".dockerconfigjson", `{"auths": {"other.test": {}}}`),
	} {
		_, err := New(spec)
		wantError(t, err, ErrInvalid, want)
	}
}

// remoteKind starts a server with the given files and returns its URL and the handler behind it.
type remoteKind func(t *testing.T, files map[string]string) (*server, string, http.Handler)

func forEachRemote(t *testing.T, test func(t *testing.T, start remoteKind)) {
	t.Helper()
	for name, start := range map[string]remoteKind{
		"https": startWeb,
		"oci":   startFluxArtifact,
		"git":   startGitRepository,
	} {
		t.Run(name, func(t *testing.T) { test(t, start) })
	}
}

func TestRemotesServeTheLayoutAndCostOneRequestWhenUnchanged(t *testing.T) {
	forEachRemote(t, func(t *testing.T, start remoteKind) {
		server, url, _ := start(t, layout)
		s := mustNew(t, Spec{URL: url, Secret: server.login()})
		overHTTP := strings.HasPrefix(url, "https")
		checkServesLayout(t, s, !overHTTP)
		before := mustList(t, s).Revision
		server.takeRequests()
		if mustList(t, s).Revision != before {
			t.Error("the revision changed by itself")
		}
		requests := server.takeRequests()
		if len(requests) != 1 || (overHTTP && requests[0].Header.Get("If-Modified-Since") == "") {
			t.Errorf("requests: %v", requests)
		}
	})
}

func TestRemoteCredentials(t *testing.T) {
	forEachRemote(t, func(t *testing.T, start remoteKind) {
		server, url, _ := start(t, layout)
		docker := fmt.Sprintf(`{"auths": {"https://%s/v1/": {"auth": "dXNlcjpodW50ZXIy"}}}`, server.host())
		for _, pairs := range [][]string{
			{"token", password},
			{"username", "user", "token", password},
			{".dockerconfigjson", docker},
		} {
			if _, err := list(t, mustNew(t, Spec{URL: url, Secret: server.secret(pairs...)})); err != nil {
				t.Errorf("%s: %v", pairs[0], err)
			}
		}
		_, err := list(t, mustNew(t, Spec{URL: url, Secret: server.secret()}))
		wantError(t, err, nil, "401 Unauthorized; check the credentials")
		_, err = list(t, mustNew(t, Spec{URL: url}))
		wantError(t, err, nil, "put its CA under ca.crt")
	})
}

func TestRemotesReportTroubleAndRecover(t *testing.T) {
	forEachRemote(t, func(t *testing.T, start remoteKind) {
		server, url, handler := start(t, layout)
		s := mustNew(t, Spec{URL: url, Secret: server.login()})
		for status, want := range map[int]string{
			401: "401",
			404: "check source.url",
			429: "raise source.interval",
			503: "503",
		} {
			server.answerWith(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, password, status) })
			_, err := list(t, s)
			wantError(t, err, nil, want)
		}

		server.answerWith(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost || strings.Contains(r.URL.Path, "/blobs/") ||
				strings.HasSuffix(r.URL.Path, "/stable") {
				sendHalf(handler, w, r)
			}
			handler.ServeHTTP(w, r)
		})
		_, err := list(t, s)
		wantError(t, err, nil, "its answer broke off")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		server.answerWith(func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		})
		_, err = s.List(ctx, "example", []string{"stable"})
		wantError(t, err, nil, "context canceled")

		server.answerWith(nil)
		mustList(t, s)
		server.Close()
		_, err = list(t, s)
		wantError(t, err, nil, "cannot read the source at "+server.host())
	})
}

func TestRedirectsCarryNoCredentials(t *testing.T) {
	forEachRemote(t, func(t *testing.T, start remoteKind) {
		origin, url, handler := start(t, layout)
		other := startServer(t, nil)
		other.answerWith(handler.ServeHTTP)
		origin.answerWith(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v2/" {
				return
			}
			http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		})
		mustList(t, mustNew(t, Spec{URL: url, Secret: origin.login()}))
		requests := other.takeRequests()
		if len(requests) == 0 {
			t.Fatal("the redirect was not followed")
		}
		for _, r := range requests {
			if r.Header.Get("Authorization") != "" || r.Referer() != "" {
				t.Errorf("%s arrived with %v", r.URL, r.Header)
			}
		}
	})
}

func TestPlainHTTPIsRefused(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a plain request arrived")
	}))
	defer plain.Close()
	origin := startServer(t, http.RedirectHandler(plain.URL+"/?signature="+password, http.StatusFound))
	_, err := list(t, mustNew(t, Spec{URL: origin.URL, Secret: origin.login()}))
	wantError(t, err, nil, "serve the source over HTTPS")
}

func TestRemotesRefuseALargePackageAndServeA12MBOne(t *testing.T) {
	forEachRemote(t, func(t *testing.T, start remoteKind) {
		half := strings.Repeat("a", maxPackageBytes/2+1)
		large := strings.Repeat("kind: CustomResourceDefinition\n", 400_000)
		files := with(with(layout, "packages/example/1.0.0/a.txt", half), "packages/example/1.0.0/b.txt", half)
		server, url, _ := start(t, with(files, "packages/example/1.0.0/manifest.yaml", large))
		s := mustNew(t, Spec{URL: url, Secret: server.login()})
		_, err := s.Fetch(t.Context(), "example", "1.0.0", []string{"a.txt", "b.txt"})
		wantError(t, err, ErrInvalid, "the package is larger than 64 MiB")
		if got, err := s.Fetch(t.Context(), "example", "1.0.0", nil); err != nil || got["manifest.yaml"] != large {
			t.Errorf("got %d bytes, %v", len(got["manifest.yaml"]), err)
		}
	})
}
