//go:build e2e

package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/util/cert"
)

func nodeAddress(t testing.TB) string {
	return kubectl(t, `get nodes -o jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}`)
}

// serveSource serves HTTPS on the address of the test's own node, where pods can reach it. It puts the
// certificate into a Secret of the given name, for a class's source.secretRef.
func serveSource(t testing.TB, secret string, handler http.Handler) (url string) {
	address := nodeAddress(t)
	chain, key, err := cert.GenerateSelfSignedCertKey(address, nil, nil)
	must(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	must(t, err)
	listener, err := net.Listen("tcp", address+":0")
	must(t, err)
	server := httptest.NewUnstartedServer(handler)
	must(t, server.Listener.Close())
	server.Listener, server.TLS = listener, &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	apply(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": %q, "namespace": %q}, `+
		`"stringData": {"ca.crt": %q}}`, secret, defaultNamespace, chain))
	return server.URL
}
