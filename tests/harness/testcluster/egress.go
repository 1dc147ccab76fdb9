package testcluster

import (
	"net/http"
	"net/http/httptest"
)

// confineToLoopback gives the environment that keeps a Go program's HTTP requests on this machine.
// Packages under test register webhooks and API services, whose names and cluster addresses the API
// server would otherwise look up and dial on the real network. Go uses no proxy for loopback
// addresses, so servers that a test starts stay reachable.
func (c *Cluster) confineToLoopback() []string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the test cluster has no network", http.StatusServiceUnavailable)
	}))
	c.cleanups = append(c.cleanups, proxy.Close)
	return []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
}
