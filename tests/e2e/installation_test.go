//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const defaultNamespace = "stagger-system"

// An installation is somebody who follows docs/install.md.
type installation struct {
	namespace, version string
	// dir looks like the checkout, and takes the files that the commands write.
	dir string
}

// spoiled is set once a test has failed, and may have left Stagger half installed.
var spoiled bool

func newInstallation(t testing.TB, namespace string) *installation {
	if spoiled {
		t.Skip("an earlier failure left the cluster unclean; run this alone with -test.run")
	}
	t.Cleanup(func() { spoiled = t.Failed() })
	reportOnFailure(t, namespace)
	i := &installation{namespace: namespace, version: "dev", dir: t.TempDir()}
	for _, folder := range []string{"config", "scripts", "examples"} {
		target, err := filepath.Abs(folder)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, filepath.Join(i.dir, folder)); err != nil {
			t.Fatal(err)
		}
	}
	return i
}

// follow runs the commands under a heading of docs/install.md, and gives what they print.
func (i *installation) follow(t testing.TB, heading string) string {
	t.Helper()
	return i.followPage(t, "docs/install.md", heading)
}

func (i *installation) followPage(t testing.TB, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	_, block, _ := strings.Cut(section, "```sh\n")
	script, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = i.dir
	cmd.Env = append(cmd.Environ(), "REGISTRY=stagger.local", "VERSION="+i.version, "OPERATOR_NAMESPACE="+i.namespace)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s, %q: %v\n%s", page, heading, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (i *installation) removeFully(t testing.TB, uninstall string) {
	t.Helper()
	i.follow(t, "1. Remove the controllers")
	i.follow(t, uninstall)
	i.finishRemoval(t)
}

// finishRemoval takes the last step, checks what is left, and clears the cluster for the next test.
func (i *installation) finishRemoval(t testing.TB) {
	t.Helper()
	const packageCRDs = "get crd -l stagger.dev/class -o name"
	crds := kubectl(t, packageCRDs)
	i.follow(t, "3. Remove the CRDs and the records")

	if left := kubectl(t, "get crd -o name"); left != crds {
		t.Errorf("the CRDs left are %q, want the packages' own: %q", left, crds)
	}
	const kinds = "pods,replicasets,deployments,services,serviceaccounts," +
		"roles,rolebindings,clusterroles,clusterrolebindings"
	for _, selector := range []string{"stagger.dev/context", "stagger.dev/class", "app.kubernetes.io/name=stagger"} {
		awaitNone(t, "get "+kinds+" -A -o name -l "+selector)
	}

	// That these finish shows that no finalizer of Stagger's is left in them.
	kubectl(t, "delete namespaces --timeout 3m "+
		"-l kubernetes.io/metadata.name!=default,kubernetes.io/metadata.name!=kube-system,"+
		"kubernetes.io/metadata.name!=kube-public,kubernetes.io/metadata.name!=kube-node-lease")
	kubectl(t, "delete crd --all --timeout 1m")
}
