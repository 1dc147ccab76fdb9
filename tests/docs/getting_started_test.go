// Package docs_test follows the manual's walk-throughs as a reader would.
package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var (
	// A step is a block of commands that is followed by a block of their output.
	step = regexp.MustCompile("```sh\n([^`]*)```\n\n```text\n([^`]*)```")
	// Commands that only read are repeated until the cluster has caught up, as a reader would.
	onlyReads = regexp.MustCompile(`^kubectl (-n \S+ )?(get|stagger status|stagger explain) .*\n$`)
	// Times and ages differ from run to run.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z|\b(\d+[ms])+\b`)
)

func stable(output string) (text string) {
	for line := range strings.Lines(varying.ReplaceAllString(output, "TIME")) {
		text += strings.Join(strings.Fields(line), " ") + "\n"
	}
	return text
}

// The page lists all Contexts and shows what it finds, so the test needs a cluster of its own.
func TestGettingStartedPrintsWhatItShows(t *testing.T) {
	world, err := scenario.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Stop)
	c := world.Case(t, "example")
	c.Must(os.CopyFS(world.Channels, os.DirFS(filepath.Join(testcluster.RepoRoot(), "channels"))))
	c.Must(world.StartOperator(t.Context()))
	plugin, err := testcluster.Build(t.Context(), "./operator/cmd/kubectl-stagger")
	c.Must(err)
	path := strings.Join([]string{filepath.Dir(c.KubectlPath), filepath.Dir(plugin), os.Getenv("PATH")},
		string(os.PathListSeparator))

	page, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "docs", "getting-started.md"))
	c.Must(err)
	_, afterSetup, _ := strings.Cut(string(page), "\n## 2. ")
	steps := step.FindAllStringSubmatch(afterSetup, -1)
	if blocks := strings.Count(afterSetup, "```sh"); blocks == 0 || len(steps) != blocks {
		t.Fatalf("%d of the page's %d blocks of commands show their output", len(steps), blocks)
	}
	for _, found := range steps {
		script, shown := found[1], found[2]
		run := func() error {
			cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
			cmd.Env = append(cmd.Environ(), "PATH="+path, "KUBECONFIG="+c.Kubeconfig,
				"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"), "KUBERC=off", "REGISTRY=stagger.local")
			out, err := cmd.CombinedOutput()
			if err != nil {
				return fmt.Errorf("%s\nfailed: %w\n%s", script, err, out)
			}
			if stable(string(out)) != stable(shown) {
				return fmt.Errorf("%s\nprinted:\n%s\nbut the page shows:\n%s", script, out, shown)
			}
			return nil
		}
		if onlyReads.MatchString(script) {
			c.Eventually(run)
		} else {
			c.Must(run())
		}
	}
	if versions := c.Observer.Versions("example", "legacy"); len(versions) != 1 {
		t.Errorf("the pinned team has had pods of %v", versions)
	}
}
