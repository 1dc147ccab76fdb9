package controller

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// gateInput gathers what decides whether a Context may run.
func (o *operator) gateInput(context *v1alpha1.Context, namespace metav1.Object, class *v1alpha1.ControllerClass, stored *record.Context) gate.Input {
	// One more than are read tells the gate that there are too many.
	windows := gate.Oldest(o.windows.Group(context.Namespace), context.Namespace, gate.MaxWindowObjects+1)
	return gate.Input{
		Context: context, Namespace: namespace, Class: class, ClusterName: o.ClusterName, Manages: plan.Manages(class, stored),
		Windows: values(windows), ClusterWindows: values(o.clusterWindows.All()),
	}
}

// observeIntent reads what people ask for. It stays as it is for the whole pass.
func (p *contextPass) observeIntent(ctx context.Context) {
	seen, now := &p.observed, p.Clock.Now()
	seen.Class = p.classes.Get("", p.owner.Class)
	p.stored = p.contextRecords.Load(p.owner)
	seen.Gate = gate.Evaluate(p.gateInput(seen.Context, seen.Namespace, seen.Class, p.stored.Value), now)
	p.observeMarkers()
	seen.LeadingSince = p.leadingSince
	seen.Retry = p.memory.shouldRetry(seen.Context, seen.Class, now)
	seen.NextRepair, seen.NextScaleDown = p.memory.repairs.next(now), p.memory.scaleDown.due
	if seen.Class == nil {
		return
	}
	seen.ControllerNamespace = render.ControllerNamespace(seen.Class, p.owner.Namespace)
	seen.ClassRecord = p.classRecords.Load(inventory.Owner{Class: p.owner.Class}).Value
	if seen.ClassRecord == nil {
		return
	}
	seen.Overrides = map[string][]int{}
	for _, release := range seen.ClassRecord.Settings {
		// The planner does without settings that cannot be read, so that a stop needs none.
		if settings, err := p.library.settingsOf(ctx, p.owner.Class, release.Subject); err == nil {
			seen.Overrides[release.Subject] = settings.MatchingOverrides(p.owner.Namespace, seen.Namespace.GetLabels())
		} else if p.settings.Has(p.owner.Class, release.Subject) {
			p.contextQueue.addAfter(p.key(), firstRetry)
		}
	}
}

// observeObjects reads what the pass's own actions change.
func (p *contextPass) observeObjects(ctx context.Context) {
	seen := &p.observed
	seen.Record, seen.Unwatched, seen.FreeReplicas = p.stored.Value, nil, nil
	if seen.Record != nil && (seen.Gate.Stop == nil || seen.Record.Stopped || seen.Record.Removing) {
		for _, object := range seen.Record.Objects {
			if object.Applied && !p.perNamespace.Watch(ctx, object.GVK()) {
				if seen.Unwatched == nil {
					seen.Unwatched = map[inventory.Key]bool{}
				}
				seen.Unwatched[object.Key()] = true
			}
		}
	}
	seen.Live = p.perNamespace.Of(p.owner)
	seen.Pods = values(p.pods.Group(apply.Group(p.owner)))
	if seen.Record != nil && seen.Class != nil && len(seen.Class.Spec.Ignore) > 0 && seen.Gate.Stop == nil {
		seen.FreeReplicas = p.freeReplicas(ctx)
	}
}

// freeReplicas renders only where somebody has in fact scaled a workload.
func (p *contextPass) freeReplicas(ctx context.Context) (free []inventory.Key) {
	for _, object := range p.observed.Record.Objects {
		live := p.observed.Live[object.Key()]
		if object.Workload == nil || live == nil || live.Scale.Replicas == object.Workload.Replicas {
			continue
		}
		rendered, err := p.render(ctx, p.observed.Record.Revision)
		if err != nil || rendered == nil || p.ignored(rendered, object.Key()).Covers("spec", "replicas") {
			free = append(free, object.Key())
		}
	}
	return free
}

// ignoredIn gives the fields of an object that the class's rules leave to others.
func ignoredIn(class *v1alpha1.ControllerClass, template *render.Template, tenant render.Tenant, object *unstructured.Unstructured) (ignored apply.Ignored) {
	if class == nil || object == nil {
		return nil
	}
	for _, rule := range class.Spec.Ignore {
		if rule.Target == nil || render.Matches(template.FillTarget(*rule.Target, tenant), object) {
			ignored = slices.Concat(ignored, rule.Paths)
		}
	}
	return ignored
}
