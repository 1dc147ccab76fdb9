package gate

import (
	"cmp"
	"fmt"

	"k8s.io/utils/lru"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/pkg/window"
)

// definition is a parsed ReconcileWindowSpec, or the windows of a Context.
type definition struct {
	spec *v1alpha1.ReconcileWindowSpec
	// entries go with spec.Windows, one for one.
	entries   []entry
	valid     window.Set
	selectors []Selector
	// err is the first mistake.
	err error
}

type entry struct {
	window *window.Window
	err    error
}

// WindowSpec converts a window of the API for package window.
func WindowSpec(w v1alpha1.Window) window.Spec {
	return window.Spec{
		Kind: w.Kind, Schedule: w.Schedule, Duration: w.Duration, TimeZone: w.TimeZone,
		Start: w.Start, End: w.End, Description: w.Description, Blocks: w.Blocks, ManualSync: w.ManualSync,
	}
}

// parsedWindows remembers recent results, because parsing costs ten times what evaluating does and
// the same windows come back on every pass.
var parsedWindows = lru.New(4096)

func parse(w v1alpha1.Window) entry {
	cached, _ := parsedWindows.Get(w)
	e, found := cached.(entry)
	if !found {
		e.window, e.err = window.Parse(WindowSpec(w))
		parsedWindows.Add(w, e)
	}
	return e
}

func define(spec *v1alpha1.ReconcileWindowSpec) definition {
	d := definition{spec: spec, entries: make([]entry, len(spec.Windows))}
	for i, w := range spec.Windows {
		parsed := parse(w)
		d.entries[i] = parsed
		if parsed.err != nil {
			d.fail(fmt.Sprintf("windows[%d]", i), parsed.err)
			continue
		}
		d.valid = append(d.valid, parsed.window)
	}
	if spec.AppliesTo != nil {
		_, err := appliesTo(spec.AppliesTo, subject{})
		d.fail("appliesTo", err)
	}
	for i, objects := range spec.Objects {
		_, nameErr := match.Globs(objects.Names, "")
		compiled, labelErr := match.Selector(objects.Selector)
		d.fail(fmt.Sprintf("objects[%d]", i), cmp.Or(nameErr, labelErr))
		d.selectors = append(d.selectors, Selector{ObjectSelector: objects, Labels: compiled})
	}
	return d
}

func (d *definition) fail(field string, err error) {
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("%s: %w", field, err)
	}
}

// subject is what appliesTo is matched against.
type subject struct {
	context, namespace, cluster string
	namespaceLabels             map[string]string
}

// appliesTo reports whether every readable filter matches, and the first that is unreadable. A
// cluster without a name may be any of those that are named.
func appliesTo(filters *v1alpha1.AppliesTo, s subject) (matched bool, err error) {
	matched = true
	and := func(ok bool, filterErr error) {
		matched, err = matched && (ok || filterErr != nil), cmp.Or(err, filterErr)
	}
	and(match.Globs(filters.Contexts, s.context))
	and(match.Globs(filters.Namespaces, s.namespace))
	inCluster, clusterErr := match.Globs(filters.Clusters, s.cluster)
	and(inCluster || s.cluster == "", clusterErr)
	and(match.Labels(filters.NamespaceSelector, s.namespaceLabels))
	return matched, err
}
