package proxy_test

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"
)

// The proxy passes on its caller's headers, so a test can speak through it to the link behind it.
const (
	// clientHeader names the client, so that its watches can be delayed alone.
	clientHeader = "X-Test-Client"
	// versionHeader replaces the version at which each part of a watch starts.
	versionHeader = "X-Test-Version"
	// failHeader names a namespace whose answers break off after some kilobytes.
	failHeader = "X-Test-Fail"
)

// link stands between the proxy and the API server, and delays or cuts watches.
type link struct {
	mu      sync.Mutex
	watches map[*linkedWatch]bool
}

type linkedWatch struct {
	client, path string
	cut          context.CancelFunc
	// released is set while the watch is delayed.
	released chan struct{}
}

// startWithLink starts the tenant's proxy behind a link.
func (x *tenant) startWithLink() *link {
	x.Helper()
	l := &link{watches: map[*linkedWatch]bool{}}
	target, err := url.Parse(cluster.Config.Host)
	x.check(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	x.check(err)
	quiet := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		watch := &linkedWatch{client: r.Header.Get(clientHeader), path: r.URL.Path, cut: cancel}
		if query := r.URL.Query(); query.Has("watch") {
			l.set(func() { l.watches[watch] = true })
			defer l.set(func() { delete(l.watches, watch) })
			if version := r.Header.Get(versionHeader); version != "" {
				query.Set("resourceVersion", version)
				r.URL.RawQuery = query.Encode()
			}
		}
		(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: quiet,
			FlushInterval: -1,
			ModifyResponse: func(response *http.Response) error {
				body := &linkedBody{ReadCloser: response.Body, ctx: ctx, link: l, watch: watch, left: 1 << 40}
				if failing := r.Header.Get(failHeader); failing != "" && strings.Contains(r.URL.Path, failing) {
					body.left = 100 << 10
				}
				response.Body = body
				return nil
			},
		}).ServeHTTP(w, r.WithContext(ctx))
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	x.Cleanup(server.Close)
	x.start(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}})
	return l
}

func (l *link) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *link) each(do func(*linkedWatch)) {
	l.set(func() {
		for watch := range l.watches {
			do(watch)
		}
	})
}

// delay holds back the events of a client's open watches in a namespace.
func (l *link) delay(client, namespace string) {
	l.each(func(w *linkedWatch) {
		if w.client == client && strings.Contains(w.path, namespace) && w.released == nil {
			w.released = make(chan struct{})
		}
	})
}

func (l *link) release() {
	l.each(func(w *linkedWatch) {
		if w.released != nil {
			close(w.released)
			w.released = nil
		}
	})
}

// cut breaks the open watches in a namespace, or without one all.
func (l *link) cut(namespace string) {
	l.each(func(w *linkedWatch) {
		if strings.Contains(w.path, namespace) {
			w.cut()
		}
	})
}

type linkedBody struct {
	io.ReadCloser
	ctx   context.Context
	link  *link
	watch *linkedWatch
	left  int64
}

func (b *linkedBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	var released chan struct{}
	b.link.set(func() { released = b.watch.released })
	if released != nil {
		select {
		case <-released:
		case <-b.ctx.Done():
		}
	}
	if b.ctx.Err() != nil {
		return 0, b.ctx.Err()
	}
	return n, err
}

// compact drops etcd's history. It affects the whole cluster, so a test that calls it must not be parallel.
func (x *tenant) compact() {
	x.Helper()
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{cluster.EtcdURL}})
	x.check(err)
	defer etcd.Close()
	// A revision can be compacted only once.
	written, err := etcd.Put(x.Context(), "/test/compaction", "")
	x.check(err)
	_, err = etcd.Compact(x.Context(), written.Header.Revision)
	x.check(err)
}
