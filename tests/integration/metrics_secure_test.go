package integration_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/stagger-operator/stagger/tests/harness/process"
)

func TestSecureMetricsGoOnlyToWhoMayReadThem(t *testing.T) {
	c := world.Case(t, "scrape")
	kubectl := func(args ...string) string {
		out, err := c.Kubectl(t.Context(), "", args...)
		c.Must(err)
		return strings.TrimSpace(out)
	}
	kubectl("create", "clusterrolebinding", "scrape", "--clusterrole=stagger-metrics-reader",
		"--serviceaccount=stagger-system:prometheus")
	tokens := map[string]string{}
	for _, account := range []string{"prometheus", "tenant"} {
		kubectl("create", "serviceaccount", account, "-n", "stagger-system")
		tokens[account] = kubectl("create", "token", account, "-n", "stagger-system")
	}

	dir, roots := t.TempDir(), x509.NewCertPool()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	c.Must(err)
	c.Must(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	c.Must(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	roots.AppendCertsFromPEM(certificate)
	ports, err := process.FreePorts(1)
	c.Must(err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	c.KillOperator()
	t.Cleanup(func() {
		c.KillOperator()
		c.Must(c.StartOperator(context.Background()))
	})
	c.Must(c.StartOperator(t.Context(), "--metrics-secure", "--metrics-cert-dir", dir,
		"--metrics-bind-address", address))

	scraper := &http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
	}
	for _, scrape := range []struct {
		scheme, token string
		want          int
	}{
		{"https", tokens["prometheus"], http.StatusOK},
		{"https", tokens["tenant"], http.StatusForbidden},
		{"https", "made-up", http.StatusUnauthorized},
		{"https", "", http.StatusUnauthorized},
		{"http", "", http.StatusBadRequest},
	} {
		c.Eventually(func() error {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
				scrape.scheme+"://"+address+"/metrics", nil)
			c.Must(err)
			request.Header.Set("Authorization", "Bearer "+scrape.token)
			response, err := scraper.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			if response.StatusCode != scrape.want ||
				strings.Contains(string(body), "stagger_leader") != (scrape.want == http.StatusOK) {
				return fmt.Errorf("got %d, want %d: %.200s", response.StatusCode, scrape.want, body)
			}
			return nil
		})
	}
}
