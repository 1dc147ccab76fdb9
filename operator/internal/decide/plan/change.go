package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// changeRevision takes the first option that renders, may start now, and passes a dry run.
func (p *planner) changeRevision(findings) (found findings) {
	if p.Removing() || p.Orphan || (p.Deleting && p.Record == nil) {
		return findings{}
	}
	// A drain may last for ever, so the controller is kept current during it. Nothing may delay a
	// deletion that could end.
	stuck := p.Facts.Finalizing != nil && len(p.Facts.Finalizing.Objects) > 0 && !p.NamespaceEnding()
	if p.Deleting && !stuck {
		return findings{}
	}
	for _, o := range p.Choice.Options {
		one := p.consider(o)
		if one.acts() {
			return one
		}
		one.unreleased = p.isUnreleased(o)
		if one.pending.Stalls() && o.Cause == record.CauseClass {
			one.blocked = map[string]string{p.subjectOf(o.Revision): one.pending.Message}
		}
		if found = found.and(one); !one.pending.Stalls() && o.Cause != record.CauseTenant {
			break
		}
	}
	return found
}

// subjectOf names the part of the class's that a revision changes.
func (p *planner) subjectOf(revision record.Revision) string {
	if p.Record == nil || revision.Version != p.Record.Revision.Version {
		return revision.Version
	}
	if revision.Settings != p.Record.Revision.Settings {
		return revision.Settings
	}
	return revision.ID()
}

// isUnreleased reports whether an option is an admin's change of neither version nor settings, such
// as one of tenantValues or of the namespace's labels.
func (p *planner) isUnreleased(o situation.Option) bool {
	return o.Cause == record.CauseClass && o.Revision.Subjects() == p.Record.Revision.Subjects()
}

// consider gives the next action towards an option, or else why it is pending.
func (p *planner) consider(o situation.Option) findings {
	id := o.Revision.ID()
	if obstacle := cmp.Or(p.ruledOut(o), p.frozen(o), p.unadoptedNamespace()); obstacle != nil {
		return findings{pending: obstacle}
	}
	if p.mustRunFirst(o.Revision.Version) {
		return p.runFirst(o)
	}

	rendering, rendered := p.Facts.Rendered[id]
	switch {
	case !rendered:
		return do(action.Render{Revision: o.Revision})
	case rendering.Unavailable:
		return findings{needs: []string{o.Revision.Version}, wake: p.Now.Add(unavailableRetry), pending: conditions.Waiting(
			v1alpha1.ReasonWaitingForClass, fmt.Sprintf("waiting for class %s to store version %s again", p.Class.Name, o.Revision.Version))}
	case rendering.Obstacle != nil:
		return findings{pending: rendering.Obstacle}
	}
	if wait := p.awaitNewSecrets(rendering.Objects); wait.acts() || wait.pending != nil {
		return wait
	}
	if p.Record == nil {
		return p.take(o, rendering, record.Attempt{})
	}

	objects, changed := inventory.Merge(p.Record.Objects, rendering.Objects)
	if !changed {
		return p.take(o, rendering, record.Attempt{})
	}
	if known := p.Record.Refusals[id]; known != nil {
		return p.recheckObstacle(o.Revision, objects, known)
	}
	slot, wait := p.admit(o)
	if wait.pending != nil {
		return wait
	}
	baseline, wait := p.takeBaseline()
	if wait.acts() || wait.pending != nil {
		return wait
	}
	obstacle, checked := p.Facts.Checked[id]
	switch {
	case !checked:
		return p.check(o.Revision, objects)
	case obstacle != nil:
		return p.saveObstacle(id, obstacle)
	case p.Record.SettingsUnknown:
		return p.takeOverUnknown(o, rendering, record.Attempt{Slot: slot, Baseline: baseline})
	}
	return p.take(o, rendering, record.Attempt{Slot: slot, Baseline: baseline})
}

// maxValueBytes bounds a tenant's values, which the record holds twice.
const maxValueBytes = 256 << 10

// ruledOut says why an option cannot be taken however long the Context waits.
func (p *planner) ruledOut(o situation.Option) *conditions.Obstacle {
	size := 0
	for _, value := range o.Revision.Values {
		size += len(value)
	}
	if size > maxValueBytes && (p.Record == nil || !maps.Equal(o.Revision.Values, p.Record.Revision.Values)) {
		return conditions.Stall(v1alpha1.ReasonRenderFailed, fmt.Sprintf(
			"spec.values hold %d bytes together, and the limit is %d; shorten them", size, maxValueBytes))
	}
	if p.Record == nil {
		return nil
	}
	failed := version.Failed(p.ClassRecord, p.Record.Failures, cmp.Or(o.Edit, o.Revision.ID()), "")
	if failed != nil || p.mustRunFirst(o.Revision.Version) {
		return failed
	}
	return p.pathObstacle(o.Revision.Version)
}

// pathObstacle judges a swap from the last version that was ready. Going back to that is always
// allowed where the one in between never started.
func (p *planner) pathObstacle(to string) *conditions.Obstacle {
	from := p.Record.ReadyVersion
	if to == from && p.mayHaveStarted() {
		from = p.Record.Revision.Version
	}
	if to == p.Record.Revision.Version {
		return nil
	}
	return version.PathObstacle(p.ClassRecord.Catalog, from, to)
}

// check asks for a dry run of what a revision changes.
func (p *planner) check(revision record.Revision, objects []inventory.Object) findings {
	return do(action.Check{Revision: revision, Objects: slices.DeleteFunc(objects, func(object inventory.Object) bool {
		return object.Prune || object.Fingerprint != "" || p.isAcceptedAlready(object)
	})})
}

// isAcceptedAlready reports whether the cluster holds an object as Stagger applied it, and the new
// form only names another version. A dry run would then show nothing new.
func (p *planner) isAcceptedAlready(object inventory.Object) bool {
	i, live := inventory.Index(p.Record.Objects, object.Key()), p.Live[object.Key()]
	return i >= 0 && object.DiffersOnlyInVersion(p.Record.Objects[i]) &&
		live != nil && !live.Terminating && live.Fingerprint == p.Record.Objects[i].Fingerprint
}

// recheckRefusal keeps a refused revision from being tried on every pass, and from asking for a slot.
func (p *planner) recheckObstacle(revision record.Revision, objects []inventory.Object, known *conditions.Obstacle) findings {
	found, checked := p.Facts.Checked[revision.ID()]
	switch {
	case !checked && p.Retry:
		return p.check(revision, objects)
	case checked && (found == nil || *found != *known):
		return p.saveObstacle(revision.ID(), found)
	}
	return retryOf(known).and(findings{pending: known})
}

func (p *planner) saveObstacle(id string, obstacle *conditions.Obstacle) findings {
	return p.save(nil, func(next *record.Context) {
		maps.DeleteFunc(next.Refusals, func(known string, _ *conditions.Obstacle) bool {
			return known == id || !slices.ContainsFunc(p.Choice.Options, func(o situation.Option) bool { return o.Revision.ID() == known })
		})
		if obstacle == nil {
			return
		}
		if next.Refusals == nil {
			next.Refusals = map[string]*conditions.Obstacle{}
		}
		next.Refusals[id] = obstacle
	})
}

// mayHaveStarted is false while no pod can have run the record's revision.
func (p *planner) mayHaveStarted() bool { return !p.RestartPending() && !p.Untried() }
