package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// proxy stands on loopback between the operator and the test's API server.
type proxy struct {
	c       *scenario.Case
	forward *httputil.ReverseProxy
	watches watchFaults

	mu     sync.Mutex
	traps  []*trap
	writes []request
}

// request is what a trap sees of one.
type request struct {
	entrance, method, uri string
	body                  []byte
}

func (r request) String() string { return r.method + " " + r.uri }

// isWrite leaves out Events, Leases and dry runs, which change nothing that a promise speaks of.
func (r request) isWrite() bool {
	return r.method != http.MethodGet && !r.isAside() && !strings.Contains(r.uri, "dryRun")
}

func (r request) isRead() bool { return r.method == http.MethodGet && !r.isAside() }

func (r request) isAside() bool {
	return strings.Contains(r.uri, "/events") || strings.Contains(r.uri, "/leases")
}

// mentions relies on the tenant's namespace being part of ${INSTANCE}.
func (r request) mentions(namespace string) bool {
	return strings.Contains(r.uri, namespace) ||
		(r.method == http.MethodPost && bytes.Contains(r.body, []byte("."+namespace)))
}

// mishap answers a request in the API server's place. deliver sends it on and drops the reply.
type mishap func(w http.ResponseWriter, deliver func())

// trap springs once, on the n-th request that matches.
type trap struct {
	left    int
	matches func(request) bool
	mishap  mishap
	sprung  chan struct{}
}

func (t *trap) hasSprung() bool {
	select {
	case <-t.sprung:
		return true
	default:
		return false
	}
}

func newProxy(c *scenario.Case) *proxy {
	target, err := url.Parse(c.Config.Host)
	c.Must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	c.Must(err)
	return &proxy{c: c, forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}}
}

// entrance opens a port whose requests carry the name, and gives the operator's kubeconfig for it.
func (p *proxy) entrance(name string) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.serve(name, w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, p.forward.ErrorLog
	server.StartTLS()
	p.c.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	direct, err := clientcmd.BuildConfigFromFlags("", p.c.OperatorKubeconfig)
	p.c.Must(err)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(p.c.T.TempDir(), "kubeconfig")
	p.c.Must(kubeconfig.Write(file,
		&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}},
		direct.BearerToken, "default"))
	return file
}

func (p *proxy) serve(entrance string, w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("watch") == "true" {
		p.watches.serve(path.Base(r.URL.Path), w, r, p.forward)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender was killed
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	sprung := p.enter(request{entrance, r.Method, r.URL.RequestURI(), body})
	if sprung == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	defer close(sprung.sprung)
	sprung.mishap(w, func() {
		p.forward.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
	})
}

// enter notes a request, and gives the trap that it springs.
func (p *proxy) enter(r request) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.isWrite() {
		p.writes = append(p.writes, request{entrance: r.entrance, method: r.method, uri: r.uri})
	}
	for i, t := range p.traps {
		if !t.matches(r) {
			continue
		}
		t.left--
		if t.left == 0 {
			p.traps = slices.Delete(p.traps, i, i+1)
			return t
		}
	}
	return nil
}

func (p *proxy) arm(n int, matches func(request) bool, mishap mishap) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &trap{left: n, matches: matches, mishap: mishap, sprung: make(chan struct{})}
	p.traps = append(p.traps, t)
	return t
}

func (p *proxy) disarm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = nil
}

// recordWrites gives a function that lists the writes since this call.
func (p *proxy) recordWrites() func() []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	from := len(p.writes)
	return func() []request {
		p.mu.Lock()
		defer p.mu.Unlock()
		return slices.Clone(p.writes[from:])
	}
}

func writeStatus(w http.ResponseWriter, code int32, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{ // the client may be gone
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "injected fault",
	})
}

// tooManyRequests has no Retry-After, with which the client library would hide it from the operator.
func tooManyRequests(w http.ResponseWriter, _ func()) {
	writeStatus(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
}

func internalError(w http.ResponseWriter, _ func()) {
	writeStatus(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
}

func conflict(w http.ResponseWriter, _ func()) {
	writeStatus(w, http.StatusConflict, metav1.StatusReasonConflict)
}

func lostReply(_ http.ResponseWriter, deliver func()) {
	deliver()
	panic(http.ErrAbortHandler)
}
