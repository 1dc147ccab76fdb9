package app

import (
	served "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/metrics"
)

// collector is the process's and not an operator's, because so is the registry that managers serve.
// Where several operators share a process, it reports for the last that became leader.
var collector = new(metrics.Collector)

func init() { served.Registry.MustRegister(collector) }

// exportMetrics is called once the watches are full, so that no scrape sees half a cluster.
func exportMetrics(w *state.Watches) (stop func()) {
	return collector.Lead(metrics.Objects{
		Contexts:       w.Contexts.All,
		Classes:        w.Classes.All,
		Windows:        w.Windows.Namespaced.All,
		ClusterWindows: w.Windows.Cluster.All,
	})
}
