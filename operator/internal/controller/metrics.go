package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	served "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/state/metrics"
)

// collector is the process's and not an operator's, because so is the registry that managers serve.
// Where several operators share a process, it reports for the last that became leader.
var collector = new(metrics.Collector)

func init() { served.Registry.MustRegister(collector) }

// exportMetrics is called once the watches are full, so that no scrape sees half a cluster.
func (o *operator) exportMetrics() (stop func()) {
	return collector.Lead(metrics.Objects{Contexts: o.contexts.All, Classes: o.classes.All, Windows: o.windows.All, ClusterWindows: o.clusterWindows.All})
}

// countEvent relies on a Context having the name of its class.
func countEvent(about client.Object, event *plan.Event) {
	switch event.Reason {
	case plan.EventSwapping:
		collector.CountSwap(about.GetName())
	case plan.EventRolledBack:
		collector.CountRollback(about.GetName())
	}
}
