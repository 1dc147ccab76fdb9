// Package upstream reaches the API server, with the credentials of whoever called the proxy.
package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

const (
	// streamWindow is how much the API server may send for one request before the client reads it. The window of
	// the connection stays at Go's 1 GiB, so that stalled requests cannot use it up and stall the others.
	streamWindow = 64 << 10
	// maxRepeatableBody is the largest body that is kept so that the request can be sent again.
	maxRepeatableBody = 32 << 10
)

// Transport sends every request to the API server, whatever host its URL names, and never through HTTPS_PROXY.
type Transport struct {
	address           string
	regular, upgrades *http.Transport
}

// NewTransport returns a transport to a host and port. It calls readCA for each new connection.
func NewTransport(address string, readCA func() ([]byte, error)) *Transport {
	dialer := func(protocols ...string) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, network, _ string) (net.Conn, error) {
			ca, err := readCA()
			if err != nil {
				return nil, err
			}
			roots := x509.NewCertPool()
			if !roots.AppendCertsFromPEM(ca) {
				return nil, errors.New("the file of the cluster's CA holds no certificate")
			}
			return (&tls.Dialer{
				NetDialer: &net.Dialer{Timeout: 30 * time.Second},
				Config:    &tls.Config{RootCAs: roots, NextProtos: protocols, MinVersion: tls.VersionTLS12},
			}).DialContext(ctx, network, address)
		}
	}
	return &Transport{
		address: address,
		regular: &http.Transport{
			DialTLSContext:      dialer("h2", "http/1.1"),
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 8,
			IdleConnTimeout:     90 * time.Second,
			HTTP2: &http.HTTP2Config{
				MaxReceiveBufferPerStream: streamWindow,
				SendPingTimeout:           30 * time.Second,
				PingTimeout:               15 * time.Second,
			},
		},
		// HTTP/2 has no upgrades.
		upgrades: &http.Transport{
			DialTLSContext:     dialer("http/1.1"),
			DisableCompression: true,
			DisableKeepAlives:  true,
		},
	}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	out, target := *r, *r.URL
	target.Scheme, target.Host = "https", t.address
	out.URL, out.Host = &target, ""
	if wire.IsUpgrade(r) {
		return t.upgrades.RoundTrip(&out)
	}
	// An API server that sheds load or shuts down turns requests away with GOAWAY. Go sends them again on a new
	// connection, but only if it can have the body again.
	if out.GetBody == nil && out.ContentLength > 0 && out.ContentLength <= maxRepeatableBody {
		if body := wire.PeekBody(&out.Body, maxRepeatableBody); body != nil {
			out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		}
	}
	return t.regular.RoundTrip(&out)
}

// Get sends a GET, and returns the response only if it is a success.
func Get(ctx context.Context, transport http.RoundTripper, target *url.URL, header http.Header,
) (*http.Response, error) {
	return Do(transport, (&http.Request{Method: http.MethodGet, URL: target, Header: header}).WithContext(ctx))
}

// Do sends a request, and returns the response only if it is a success.
func Do(transport http.RoundTripper, r *http.Request) (*http.Response, error) {
	response, err := transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		defer response.Body.Close()
		return nil, wire.ResponseError(response)
	}
	return response, nil
}
