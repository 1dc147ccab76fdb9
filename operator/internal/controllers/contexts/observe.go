package contexts

import (
	"context"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// observeIntent reads what people ask for. It stays as it is for the whole pass.
func (p *pass) observeIntent(ctx context.Context) {
	seen, now := &p.observed, p.Clock.Now()
	seen.Class = p.PlacedClass(p.owner.Class)
	p.loadRecord()
	seen.Gate = gate.Evaluate(p.Windows.GateInput(seen.Context, seen.Namespace, seen.Class, p.stored.Value), now)
	p.observeMarkers()
	seen.LeadingSince, seen.ProxyImage = p.Leader.Since, p.ProxyImage
	seen.Retry, p.retriedByHand = p.memory.shouldRetry(seen.Context, seen.Class, now)
	seen.Failing = p.isFailing()
	p.patient, p.memory.patient = p.memory.patient, false
	seen.Repairs = &p.memory.repairs
	seen.NextScaleDown = p.memory.scaleDown.Due
	seen.QueuedToStart = p.memory.queuedToStart
	seen.Idle = p.memory.idle
	if seen.Class == nil {
		seen.OtherClasses = p.Classes.All()
		return
	}
	seen.ControllerNamespace = render.ControllerNamespace(seen.Class, p.owner.Namespace)
	seen.ClassRecord = p.ClassRecords.Load(inventory.Owner{Class: p.owner.Class}).Value
	if seen.ClassRecord == nil {
		return
	}
	seen.Overrides, seen.NamespaceValues = map[string][]int{}, map[string]map[string]string{}
	var ids []string
	for _, release := range seen.ClassRecord.Settings {
		ids = append(ids, release.ID)
	}
	// A Context that has lost its record may run any settings that are still stored.
	if p.stored.Value == nil || p.stored.Value.Rebuilding() {
		ids = append(ids, p.Templates.StoredSettings(p.owner.Class)...)
	}
	for _, id := range ids {
		// The planner does without settings that cannot be read, so that a stop needs none.
		if settings, err := p.Templates.Settings(ctx, p.owner.Class, id); err == nil {
			seen.Overrides[id] = settings.MatchingOverrides(p.owner.Namespace, seen.Namespace.GetLabels())
			seen.NamespaceValues[id] = settings.NamespaceValues(seen.Namespace.GetLabels(),
				seen.Namespace.GetAnnotations())
		} else if p.Templates.HasSettings(p.owner.Class, id) {
			p.Queue.AddAfter(p.key(), queue.FirstRetry)
		}
	}
}

// observeObjects reads what the pass's own actions change.
func (p *pass) observeObjects(ctx context.Context) {
	seen := &p.observed
	seen.Record, seen.Unwatched, seen.FreeReplicas = p.stored.Value, nil, nil
	if seen.Record != nil && (seen.Gate.Stop == nil || seen.Record.Stop != nil || seen.Record.Removing) {
		for _, object := range seen.Record.Objects {
			if object.Applied && !p.Objects.Watch(ctx, object.GVK()) {
				if seen.Unwatched == nil {
					seen.Unwatched = map[inventory.Key]bool{}
				}
				seen.Unwatched[object.Key()] = true
			}
		}
	}
	seen.OwnNamespace = p.Namespaces.Get("", seen.ControllerNamespace)
	seen.Live = p.Objects.Of(p.owner)
	seen.Pods = cache.Values(p.Pods.Group(apply.Group(p.owner)))
	// These are read after the pods, so that they have every pod that is missing there.
	seen.Evicted, seen.Ended = p.Pods.Evicted.Of(p.owner), p.Pods.Ended.Of(p.owner)
	seen.ExceededQuota = ""
	for _, pod := range seen.Pods {
		seen.ExceededQuota = max(seen.ExceededQuota, p.Quotas.Exceeded(pod.Workload.Namespace))
	}
	if seen.Record != nil && len(seen.Record.Revision.Ignore.With(seen.Class)) > 0 && seen.Gate.Stop == nil {
		seen.FreeReplicas = p.freeReplicas(ctx)
	}
}

// freeReplicas renders only where somebody has in fact scaled a workload.
func (p *pass) freeReplicas(ctx context.Context) (free []inventory.Key) {
	for _, object := range p.observed.Record.Objects {
		live := p.observed.Live[object.Key()]
		if object.Workload == nil || live == nil || live.Scale.Replicas == object.Workload.Replicas {
			continue
		}
		revision := p.observed.Record.Revision
		rendered := p.render(ctx, revision)
		if rendered == nil || p.ignored(revision, rendered, object.Key()).Covers("spec", "replicas") {
			free = append(free, object.Key())
		}
	}
	return free
}

// observeMarkers also passes the Context's triggers on, since all that concerns its windows brings
// a pass over it.
func (p *pass) observeMarkers() {
	seen := &p.observed
	var problem string
	seen.Marked, problem = p.MarkerRecords.InNamespace(p.owner.Namespace).Value.Of(p.owner.Class)
	if problem != "" {
		seen.MarkerProblem = &conditions.Obstacle{Reason: v1alpha1.ReasonObjectWindowRefused, Message: problem}
	}
	hasWindows := len(seen.Gate.Objects) > 0
	if hasWindows || p.memory.hadObjectWindows || seen.Marked || problem != "" {
		p.Wake.WakeMarkers(p.owner.Namespace)
	}
	if refused := seen.Gate.Problem != nil; refused != p.memory.hadRefusedWindow {
		p.memory.hadRefusedWindow = refused
		p.Wake.WakeWindows(p.owner.Namespace)
	}
	p.memory.hadObjectWindows = hasWindows
}
