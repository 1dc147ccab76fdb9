package source

import (
	"net/http"
	"net/url"
)

// Transport gives a transport for another server whose Secret has the keys of a source's. It sends
// the credentials to that host alone. The function that it returns closes its idle connections.
func Transport(secret map[string][]byte, host string) (_ http.RoundTripper, closeIdle func(), _ error) {
	c, err := readSecret(secret, &url.URL{Host: host})
	if err != nil {
		return nil, nil, err
	}
	pool := newSecureTransport(c).pool
	return &authenticating{next: pool, host: host, credentials: c}, pool.CloseIdleConnections, nil
}
