// Package metrics turns Stagger's objects into Prometheus series. They are computed when scraped, so
// a series goes when its object goes.
package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Objects lists what the operator has seen. Nothing in the lists is changed.
type Objects struct {
	Contexts       func() []*v1alpha1.Context
	Classes        func() []*v1alpha1.ControllerClass
	Windows        func() []*v1alpha1.ReconcileWindow
	ClusterWindows func() []*v1alpha1.ClusterReconcileWindow
}

// Collector is ready for use at its zero value, and then reports only that it does not lead.
type Collector struct {
	objects atomic.Pointer[Objects]

	mu      sync.Mutex
	byClass map[string]counters
}

// counters count what has happened in one class.
type counters struct {
	swaps, rollbacks int
	notifications    notificationCounts
	wakeUps          wakeCounts
}

// Lead marks this replica as the leader, and reports on the objects until stop is called, or Lead is called again.
func (c *Collector) Lead(objects Objects) (stop func()) {
	c.objects.Store(&objects)
	return func() { c.objects.CompareAndSwap(&objects, nil) }
}

// CountSwap notes that a Context of the class began a swap.
func (c *Collector) CountSwap(class string) { c.count(class, func(t *counters) { t.swaps++ }) }

// CountRollback notes that a Context of the class began a rollback.
func (c *Collector) CountRollback(class string) { c.count(class, func(t *counters) { t.rollbacks++ }) }

func (c *Collector) count(class string, add func(*counters)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byClass == nil {
		c.byClass = map[string]counters{}
	}
	t := c.byClass[class]
	add(&t)
	c.byClass[class] = t
}

// countersOf returns the counters of the classes, and forgets those of any other.
func (c *Collector) countersOf(classes []*v1alpha1.ControllerClass) map[string]counters {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byClass, func(name string, _ counters) bool {
		return !slices.ContainsFunc(classes, func(class *v1alpha1.ControllerClass) bool { return class.Name == name })
	})
	return maps.Clone(c.byClass)
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	s := &scrape{out: out, seen: map[series]bool{}}
	objects := c.objects.Load()
	s.put(leader, oneIf(objects != nil))
	if objects == nil {
		return
	}
	contexts := objects.Contexts()
	for _, tenantContext := range contexts {
		s.context(tenantContext)
	}
	classes := objects.Classes()
	byClass := c.countersOf(classes)
	s.sleep(contexts, byClass)
	for _, class := range classes {
		s.class(class, byClass[class.Name])
		s.notifications(class, byClass[class.Name].notifications)
	}
	for _, w := range objects.Windows() {
		s.window(v1alpha1.KindReconcileWindow, &w.ObjectMeta, &w.Status)
	}
	for _, w := range objects.ClusterWindows() {
		s.window(v1alpha1.KindClusterReconcileWindow, &w.ObjectMeta, &w.Status)
	}
}

type series struct {
	family *family
	labels string
}

type scrape struct {
	out  chan<- prometheus.Metric
	seen map[series]bool
}

// put leaves out a series that is repeated or malformed, because one would fail the whole scrape.
func (s *scrape) put(f *family, value float64, labels ...string) {
	key := series{f, strings.Join(labels, "\x00")}
	if metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...); err == nil && !s.seen[key] {
		s.seen[key] = true
		s.out <- metric
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
