package docs_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestTheSmallestPackageRenders(t *testing.T) {
	page, readErr := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "docs", "packaging.md"))
	plugin, buildErr := testcluster.Build(t.Context(), "./operator/cmd/kubectl-stagger")
	if err := errors.Join(readErr, buildErr); err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## The smallest package\n")
	section, _, _ = strings.Cut(section, "\n## ")
	// The blocks are the paths of two files, those two files, the class and the command.
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 5 {
		t.Fatalf("the section has %d blocks", len(blocks))
	}
	dir := t.TempDir()
	for i, name := range append(strings.Fields(blocks[0][1]), "class.yaml") {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(blocks[i+1][1]), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), plugin,
		strings.Fields(strings.TrimPrefix(blocks[4][1], "kubectl stagger "))...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	for _, want := range []string{
		"--namespace=team-a", "greeter:1.0.0", "namespace: stagger-team-a-", "kind: RoleBinding",
	} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q, got %v:\n%s", want, err, out)
		}
	}
}
