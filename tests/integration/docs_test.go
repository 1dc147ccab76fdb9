package integration_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func read(t *testing.T, pattern string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testcluster.RepoRoot(), pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s (%v)", pattern, err)
	}
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[path] = string(content)
	}
	return files
}

func pages(t *testing.T) map[string]string {
	all := read(t, "docs/*.md")
	maps.Copy(all, read(t, "docs/dev/*.md"))
	maps.Copy(all, read(t, "*.md"))
	return all
}

// The manifests are applied as dry runs, or the docs' maintenance window would stop every other test.
func TestEveryManifestInTheDocsApplies(t *testing.T) {
	c := parallel(t, "docs")
	blocks, applied := regexp.MustCompile("(?s)(?:```yaml|<<'?E(?:ND|OF)'?)\n(apiVersion: .*?)\n *(?:```|END|EOF)"), 0
	for path, page := range pages(t) {
		for _, block := range blocks.FindAllStringSubmatch(page, -1) {
			for document := range strings.SplitSeq(strings.ReplaceAll(block[1], "$team", "team-a"), "\n---\n") {
				applied++
				object := c.Object(document)
				if object.GetKind() == "Package" {
					_, err := channel.ParsePackage(map[string]string{
						"docs.yaml": document + "\n---\n" + scenario.Workload{}.String(),
					})
					if err != nil {
						t.Errorf("%s: %v", path, err)
					}
					continue
				}
				if namespace := object.GetNamespace(); namespace != "" {
					c.Must(client.IgnoreAlreadyExists(c.Client.Create(t.Context(), scenario.NamespaceNamed(namespace))))
				}
				_, err := c.Kubectl(t.Context(), document, "apply", "--server-side", "--dry-run=server", "-f", "-")
				if err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
	}
	if applied < 15 {
		t.Errorf("found only %d manifests", applied)
	}
}

func TestEveryReasonIsExplained(t *testing.T) {
	for _, guide := range read(t, "docs/troubleshooting.md") {
		for _, source := range read(t, "api/v1alpha1/conditions.go") {
			for _, reason := range regexp.MustCompile(`Reason\w+ += "(\w+)"`).FindAllStringSubmatch(source, -1) {
				if !strings.Contains(guide, "`"+reason[1]+"`") {
					t.Errorf("the troubleshooting page lacks %s", reason[1])
				}
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	links, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^a-z0-9 \n-]`)
	all := pages(t)
	for path, page := range all {
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			anchors := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(all[target]), ""), " ", "-")
			_, err := os.Stat(target)
			if err != nil || (link[2] != "" && !strings.Contains(anchors, "\n-"+link[2]+"\n")) {
				t.Errorf("%s: broken link %s", path, link[0])
			}
		}
	}
}
