//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
)

// realCharts holds upstream's charts, which belong to their makers and are not in this repository.
const realCharts = "../shared/real/charts"

func needChart(t testing.TB, chart string) {
	if _, err := os.Stat(filepath.Join(realCharts, chart)); err != nil {
		t.Skipf("the chart %s is not in %s", chart, realCharts)
	}
}

// serveChart serves a chart repository that the operator can reach, with a Secret that is named after the chart.
func serveChart(t testing.TB, chart string, versions ...string) (repository *chartrepo.Server, url string) {
	repository = chartrepo.Start()
	t.Cleanup(repository.Close)
	for _, version := range versions {
		archive, err := os.ReadFile(filepath.Join(realCharts, chart, chart+"-"+version+".tgz"))
		must(t, err)
		repository.Publish(chart, version, archive)
	}
	return repository, serveSource(t, chart, repository.Config.Handler)
}
