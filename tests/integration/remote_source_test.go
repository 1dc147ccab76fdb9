package integration_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

const sourceToken = "token-that-must-not-show"

// fileServer serves a case's source over TLS to whoever has the token.
type fileServer struct {
	c *Case

	mu       sync.Mutex
	trouble  http.HandlerFunc
	requests []*http.Request
}

// serveSource sets up a class that reads from the server, with one tenant that runs.
func serveSource(c *Case) (s *fileServer, namespace string) {
	c.T.Helper()
	s = &fileServer{c: c}
	server := httptest.NewTLSServer(s)
	c.T.Cleanup(server.Close)
	c.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: stagger-system}, "+
		"stringData: {token: %s, ca.crt: %q}}", sourceToken, authorityOf(server)))
	c.Release("1.0.0")
	c.SetClass(fmt.Sprintf("source: {url: %q, secretRef: {name: CLASS}, interval: 1s}", server.URL))
	namespace = c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"))
	return s, namespace
}

func (s *fileServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	trouble := s.trouble
	s.mu.Unlock()
	content, err := os.ReadFile(filepath.Join(s.c.Channels, s.c.Name, filepath.Clean(r.URL.Path)))
	switch {
	case trouble != nil:
		trouble(w, r)
	case r.Header.Get("Authorization") != "Bearer "+sourceToken:
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(content)))
	}
}

// answerWith replaces the files by trouble, unless that is nil, and gives the next n requests.
func (s *fileServer) answerWith(trouble http.HandlerFunc, n int) (requests []*http.Request) {
	s.c.T.Helper()
	s.mu.Lock()
	s.trouble, s.requests = trouble, nil
	s.mu.Unlock()
	s.c.Eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		requests = slices.Clone(s.requests)
		if len(requests) < n {
			return fmt.Errorf("%d of %d requests have come", len(requests), n)
		}
		return nil
	})
	return requests
}

func TestAnUnchangedRemoteSourceCostsOneConditionalRequest(t *testing.T) {
	c := parallel(t, "unchanged")
	server, a := serveSource(c)
	c.AwaitClass(Ready, counts(c, 1), UpToDate)
	server.answerWith(nil, 2)

	operatorRequests, start := recordRequests(c), time.Now()
	requests := server.answerWith(nil, 4)
	// A slow machine only makes them fewer.
	if intervals := int(time.Since(start)/time.Second) + 2; len(requests) > intervals {
		t.Errorf("%d requests in under %d intervals", len(requests), intervals)
	}
	for _, request := range requests {
		if request.URL.Path != "/stable" || request.Header.Get("If-None-Match") == "" {
			t.Errorf("%s with If-None-Match %q", request.URL, request.Header.Get("If-None-Match"))
		}
	}
	for _, request := range operatorRequests() {
		if request.IsWrite() && strings.Contains(request.URI, c.Name) {
			t.Errorf("with nothing changed: %s", request)
		}
	}
	c.Release("1.0.0", "1.1.0")
	c.Await(a, Runs("1.1.0"))
}

func TestARemoteSourceInTroubleShowsOnlyOnItsClass(t *testing.T) {
	c := parallel(t, "remote")
	server, a := serveSource(c)
	pod := c.Pod(a)
	for _, code := range []int{http.StatusUnauthorized, http.StatusTooManyRequests} {
		server.answerWith(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, sourceToken, code) }, 1)
		class := c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonSourceUnavailable, fmt.Sprint(code)))
		if strings.Contains(fmt.Sprint(class.Status), sourceToken) {
			t.Errorf("status shows the token after %d", code)
		}
		c.Sync(a)
		c.Await(a, Runs("1.0.0"), UpToDate)
		c.StillRuns(a, pod)
	}

	hanging, answer := context.WithCancel(t.Context())
	defer answer()
	server.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		<-hanging.Done()
		w.WriteHeader(http.StatusServiceUnavailable)
	}, 1)
	running(world.Case(t, "nearby"), "")
	c.SetContext(a, "paused: true")
	c.Await(a, Paused)
	c.Await(c.Tenant("b", ""), Runs("1.0.0"))

	answer()
	c.Release("1.0.0", "1.1.0")
	server.answerWith(nil, 1)
	c.AwaitClass(Is(api.ConditionSourceReady, true, ""), On("1.1.0"))
	logged, err := os.ReadFile(c.OperatorLog())
	c.Must(err)
	if strings.Contains(string(logged), sourceToken) {
		t.Error("the operator logged the token")
	}
}
