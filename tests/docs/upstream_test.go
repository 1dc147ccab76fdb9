package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// publishedAt has the repository of each chart that the pages use.
var publishedAt = map[string]string{
	"sealed-secrets": "https://bitnami.github.io/sealed-secrets",
	"reloader":       "https://stakater.github.io/stakater-charts",
}

var address = regexp.MustCompile(`[\w+]+://[^\s"',}]+`)

// upstream takes the place of the charts' makers, whom no test may contact.
type upstream struct {
	*chartrepo.Server
	// trust is the variable that makes the operator and the plugin accept the server's certificate,
	// so that a class needs no Secret that the page does not show.
	trust string
}

func startUpstream(t *testing.T) upstream {
	t.Helper()
	server, certificates := chartrepo.Start(), t.TempDir()
	t.Cleanup(server.Close)
	if err := os.WriteFile(filepath.Join(certificates, "ca.crt"), []byte(server.CA()), 0o600); err != nil {
		t.Fatal(err)
	}
	return upstream{Server: server, trust: "SSL_CERT_DIR=" + certificates}
}

// release publishes versions of a real chart, or skips the test if they are absent.
func (u upstream) release(t *testing.T, chart string, versions ...string) {
	t.Helper()
	if runtime.GOOS == "darwin" {
		t.Skip("Go ignores SSL_CERT_DIR on macOS, so nothing would trust the local chart repository")
	}
	for _, version := range versions {
		name := filepath.Join("charts", chart, chart+"-"+version+".tgz")
		archive, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "..", "shared", "real", name))
		if os.IsNotExist(err) {
			t.Skipf("%s is not in ../shared/real", name)
		} else if err != nil {
			t.Fatal(err)
		}
		u.Publish(chart, version, archive)
	}
}

// redirect puts this server in place of a chart's repository, and allows no other address.
func (u upstream) redirect(t *testing.T, chart, text string) string {
	t.Helper()
	for _, found := range address.FindAllString(text, -1) {
		if found != publishedAt[chart] {
			t.Fatalf("%s is not the repository of %s, so the test cannot take its place", found, chart)
		}
	}
	return strings.ReplaceAll(text, publishedAt[chart], u.URL)
}

func (u upstream) redirectStep(t *testing.T, chart string, s step) step {
	t.Helper()
	return step{script: u.redirect(t, chart, s.script), prints: strings.ReplaceAll(s.prints, publishedAt[chart], u.URL)}
}
