package metrics

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func monitoringFile(name string) string {
	return filepath.Join(testcluster.RepoRoot(), "config", "monitoring", name)
}

func readYAML(t *testing.T, name string, into any) {
	t.Helper()
	data, err := os.ReadFile(monitoringFile(name))
	if err == nil {
		err = yaml.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not on PATH; it comes with Prometheus")
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, out)
	}
}

func TestAlertRules(t *testing.T) { promtool(t, "test", "rules", monitoringFile("alerts_test.yaml")) }

func alertQueries(t *testing.T) (queries []string) {
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	readYAML(t, "alerts.yaml", &file)
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	return queries
}

func grafanaQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	readYAML(t, "grafana-dashboard.json", &dashboard)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	return queries
}

func TestGrafanaQueriesParse(t *testing.T) {
	var rules []map[string]string
	for _, query := range grafanaQueries(t) {
		rules = append(rules, map[string]string{"record": "panel", "expr": query})
	}
	data, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "panels", "rules": rules}}})
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", "--lint=none", path)
}

func TestQueriesUseRealMetricsAndLabels(t *testing.T) {
	var (
		selector = regexp.MustCompile(`(stagger_\w+)(\{[^}]*\})?`)
		matcher  = regexp.MustCompile(`(\w+)[=!]`)
		grouping = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	)
	alerts, panels := alertQueries(t), grafanaQueries(t)
	if len(alerts) == 0 || len(panels) == 0 {
		t.Fatalf("found %d alerts and %d panels", len(alerts), len(panels))
	}
	for _, query := range append(alerts, panels...) {
		selected := selector.FindAllStringSubmatch(query, -1)
		if len(selected) == 0 {
			t.Errorf("no metric of Stagger's is in %s", query)
		}
		for _, match := range selected {
			name, isBucket := strings.CutSuffix(match[1], "_bucket")
			i := slices.IndexFunc(families, func(f *family) bool { return f.name == name })
			if i < 0 {
				t.Errorf("there is no metric %s, in %s", match[1], query)
				continue
			}
			for _, used := range append(matcher.FindAllStringSubmatch(match[2], -1),
				grouping.FindAllStringSubmatch(query, -1)...) {
				for label := range strings.SplitSeq(used[1], ", ") {
					if !slices.Contains(families[i].labels, label) && (!isBucket || label != "le") {
						t.Errorf("%s has no label %s, in %s", match[1], label, query)
					}
				}
			}
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "docs", "monitoring.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range families {
		if row := "| `" + f.name + "` | " + strings.Join(f.labels, ", "); !strings.Contains(string(page), row) {
			t.Errorf("docs/monitoring.md lacks %s", row)
		}
	}
}
