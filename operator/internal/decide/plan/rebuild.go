package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// findUnrecorded gives entries for the objects that Stagger wrote for the Context and that its record
// lacks, because it is lost or older than they are. It looks only where no other tenant can have put
// a look-alike. Without the class that is not known, and the entries then serve only to stop workloads.
func (p *planner) findUnrecorded() (objects []inventory.Object) {
	for key, live := range p.Live {
		// A record may let go of other objects that stay in the cluster, but never of a workload.
		if !live.Managed || key.GroupKind == inventory.ReplicaSet || live.HoldsData() || (p.Record != nil && (live.Scale == nil || inventory.Index(p.Record.Objects, key) >= 0)) {
			continue
		}
		own := live.Namespace == p.ControllerNamespace || live.Namespace == p.Context.Namespace || live.Namespace == ""
		if (!own && (p.Class != nil || p.Record != nil)) || (live.Terminating && live.IsWorkload()) {
			continue
		}
		object := inventory.Object{Ref: live.Ref, Applied: true, Finalizers: []string{v1alpha1.DrainFinalizer}}
		if live.IsWorkload() {
			object.Workload = &inventory.Workload{Replicas: max(1, live.Scale.Replicas), Selector: live.Scale.Selector}
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b inventory.Object) int { return cmp.Compare(a.String(), b.String()) })
	return objects
}

// rebuildRecord starts a record from the cluster, so that a lost one restarts no controller and
// moves none to another version.
func (p *planner) rebuildRecord(findings) findings {
	if p.Record != nil || p.Class == nil {
		return findings{}
	}
	// A tenant can label a workload in its own namespace as it likes. The version of such a one is
	// believed only if status, which no tenant can write, agrees.
	status := p.Context.Status
	i := slices.IndexFunc(p.workloads, func(w workload) bool {
		return w.live.Version != "" && (w.Namespace == p.ControllerNamespace || w.live.Version == status.CurrentVersion)
	})
	if i < 0 {
		return findings{}
	}
	applied := p.workloads[i].live.Version
	next := &record.Context{
		Revision: record.Revision{Version: applied}, ReadyVersion: cmp.Or(status.CurrentVersion, applied), Objects: p.unrecorded,
		Request: p.choice.request, Spec: p.choice.spec, ReconcileToken: p.reconcileToken(),
	}
	if good := status.LastKnownGood; good != nil {
		next.LastKnownGood = &record.Revision{Version: good.Version, Settings: good.Settings}
	}
	if p.publishedPaused() {
		next.RunState = record.Stopped
	}
	return do(Save{Record: next})
}

// recordUnrecordedWorkloads has a workload removed that belongs to no revision of the record, as
// after the record alone was restored from a backup. Two versions would run otherwise.
func (p *planner) recordUnrecordedWorkloads(findings) findings {
	if p.Record == nil || len(p.unrecorded) == 0 {
		return findings{}
	}
	return p.save(nil, func(next *record.Context) {
		for _, object := range record.CloneObjects(p.unrecorded) {
			if !p.Record.Rebuilding() {
				object.Prune, object.Workload.Restart = true, true
			}
			next.Objects = append(next.Objects, object)
		}
	})
}

// identifyRevision finds out which of the stored settings a rebuilt record's objects were rendered
// with. Simply taking the class's present ones would get them past every wave, approval and halt.
func (p *planner) identifyRevision(findings) findings {
	if !p.Record.Rebuilding() || p.Record.SettingsUnknown || !p.classIsUsable() || p.removing() {
		return findings{}
	}
	var wait findings
	for _, revision := range p.Record.Revisions() {
		wait.needs = append(wait.needs, revision.Version)
		if _, fetched := p.ClassRecord.Catalog.Packages[revision.Version]; !fetched {
			wait.wake = p.now.Add(unavailableRetry)
		}
	}
	pkg := p.ClassRecord.Catalog.Packages[p.Record.Revision.Version]
	if !wait.wake.IsZero() || pkg.Unreachable || len(p.ClassRecord.Settings) == 0 {
		return wait
	}
	var likeliest *Rendering
	for _, settings := range p.candidateSettings() {
		revision, whole := p.revisionOf(record.Subjects{Version: p.Record.Revision.Version, Settings: settings}, p.choice.values)
		if !whole {
			continue
		}
		rendering, rendered := p.Facts.Rendered[revision.ID()]
		switch matches, compared := p.Facts.Matches[revision.ID()]; {
		case !rendered:
			return do(Render{Revision: revision})
		case rendering.Unavailable:
			return wait.and(wakeAt(p.now.Add(unavailableRetry)))
		case rendering.Refusal != nil || p.hasWorkloadOutside(rendering):
		case !compared:
			return do(Compare{Revision: revision})
		case matches:
			return p.take(option{revision: revision, cause: record.CauseFirstStart, honours: true}, rendering, record.Attempt{})
		default:
			likeliest = cmp.Or(likeliest, &rendering)
		}
	}
	return p.save(nil, func(next *record.Context) {
		if next.SettingsUnknown = true; likeliest != nil {
			addRendered(next, *likeliest)
		}
	})
}

// addRendered completes a rebuilt record from a rendering of its version, even though the content
// differs. The cluster shows only objects of kinds that the operator happens to watch, and a deletion
// that knew no more would leave the rest behind and wait for no managed object.
func addRendered(next *record.Context, rendering Rendering) {
	next.Manages = rendering.Manages
	for _, object := range rendering.Objects {
		if object.Workload == nil && !object.HoldsData() && inventory.Index(next.Objects, object.Key()) < 0 {
			next.Objects = append(next.Objects, inventory.Object{Ref: object.Ref, Applied: true, Finalizers: object.Finalizers})
		}
	}
}

// takeOverUnknown takes a revision in place of objects that nobody can render again. With no hashes
// to go by, only the cluster can tell whether the pods have read another configuration than the new one.
func (p *planner) takeOverUnknown(o option, rendering Rendering, attempt record.Attempt) findings {
	rendering.Objects = record.CloneObjects(rendering.Objects)
	for _, object := range rendering.Objects {
		if len(object.Reads) == 0 {
			continue
		}
		compare := Compare{Revision: o.revision, Only: object.Reads}
		matches, compared := p.Facts.Matches[compare.ID()]
		if !compared {
			return do(compare)
		}
		object.Workload.Restart = !matches
	}
	return p.take(o, rendering, attempt)
}

// candidateSettings lists the stored settings, likeliest first. Several may render the same here, and
// then the first is the one that claims the least about how far newer ones have come.
func (p *planner) candidateSettings() (ids []string) {
	if good := p.Record.LastKnownGood; good != nil {
		ids = append(ids, good.Settings)
	}
	ids = append(ids, p.choice.resolver.Settings)
	present := p.ClassRecord.Settings[len(p.ClassRecord.Settings)-1].Subject
	for _, id := range slices.Sorted(maps.Keys(p.Overrides)) {
		if id != present {
			ids = append(ids, id)
		}
	}
	return append(ids, present)
}

func (p *planner) hasWorkloadOutside(rendering Rendering) bool {
	return slices.ContainsFunc(p.workloads, func(w workload) bool { return inventory.Index(rendering.Objects, w.Key()) < 0 })
}

// recoverLastKnownGood completes the revision that status named, or gives nil if that cannot be done.
func (p *planner) recoverLastKnownGood() *record.Revision {
	if good := p.Record.LastKnownGood; good != nil {
		if revision, whole := p.revisionOf(good.Subjects(), p.choice.values); whole {
			return &revision
		}
	}
	return nil
}
