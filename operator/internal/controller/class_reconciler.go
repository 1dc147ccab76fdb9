package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

const (
	statusInterval = 5 * time.Second
	// statusPatience is how long a class that is about to settle may keep its old status, rather
	// than spend a write on saying so and then wait out the interval.
	statusPatience = 2 * time.Second
	// restartPatience is the same for the Contexts' first reports after a restart.
	restartPatience = time.Minute
)

type classReconciler struct {
	*operator
	memories memories[classMemory]
}

type classMemory struct {
	firstPass, statusWritten, unsettledSince time.Time
	// refusals paces new looks at refused versions, whose cure no watch shows.
	refusals backoff
	repairs  repairPace
	// tried is the last settings that were compiled to see whether they are valid.
	tried string
}

func newClassReconciler(o *operator) *classReconciler { return &classReconciler{operator: o} }

// classPass is one pass over one class.
type classPass struct {
	*operator
	class   *v1alpha1.ControllerClass
	memory  *classMemory
	stored  store.Stored[record.Class]
	next    *record.Class
	members []rollout.Member
	inUse   []record.Revision
	// probes are versions to fetch only to see whether a patch matches in them.
	probes []string
	wake   time.Time
}

func (r *classReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	class := r.classes.Get("", key.Name)
	if class == nil {
		r.library.drop(key.Name, r.memories.of(key).tried)
		r.memories.forget(key)
		r.lulls.forget(key)
		r.board.setDemand(key.Name, nil)
		r.classQueue.wakeAt(key, time.Time{}, priorityNormal)
		return nil
	}
	p := &classPass{operator: r.operator, class: class, memory: r.memories.of(key)}
	p.memory.firstPass = cmp.Or(p.memory.firstPass, time.Now())
	p.stored = r.classRecords.Load(inventory.Owner{Class: class.Name})
	p.next = cmp.Or(p.stored.Value, &record.Class{}).Clone()
	p.members, p.inUse = p.gatherMembers(), r.revisionsInUse(class.Name)

	suspension := suspend.Read(class.Annotations, v1alpha1.SuspendAnnotation, r.Clock.Now())
	report := rollout.Report{Class: class, Members: p.members, Orphans: r.orphansOf(class.Name), Suspension: suspension}
	if !suspension.Active && class.DeletionTimestamp != nil && len(p.members)+len(report.Orphans) == 0 {
		return p.takeDown(ctx)
	}
	if suspension.Active {
		p.wake, report.Rollouts = suspension.Until, class.Status.Rollouts
	} else {
		report.Rollouts, report.Err = p.advance(ctx)
	}
	var err error
	if !isRace(report.Err) {
		report.Record = cmp.Or(p.stored.Value, p.next)
		report.SourcePending = report.Record.Catalog.Origin != originOf(class) ||
			report.Record.Catalog.ReconcileToken != cmp.Or(class.Annotations[v1alpha1.ReconcileAnnotation], report.Record.Catalog.ReconcileToken)
		err = p.setStatus(ctx, report)
	}
	r.classQueue.wakeAt(key, p.wake, priorityNormal)
	return errors.Join(report.Err, err)
}

func (p *classPass) gatherMembers() []rollout.Member {
	var namespaces []string
	for _, tenantContext := range p.contexts.Group(ofClass(p.class.Name)) {
		namespaces = append(namespaces, tenantContext.Namespace)
	}
	slices.Sort(namespaces)
	members, waves := make([]rollout.Member, len(namespaces)), policy.Waves(p.class)
	for i, name := range namespaces {
		owner := inventory.Owner{Class: p.class.Name, Namespace: name}
		last, reported := p.board.report(owner)
		member := last.member
		if !reported {
			member = rollout.MemberOf(owner.Namespace, p.contextRecords.Load(owner).Value)
		}
		// One edit may change the waves and bring a change, so no wave is judged by an older report.
		tenant := policy.Tenant{Namespace: owner.Namespace}
		if namespace := p.namespaces.Get("", owner.Namespace); namespace != nil {
			tenant.Labels = namespace.Labels
		}
		wave := waves[policy.WaveOf(waves, tenant)].Name
		member.Unreported = !reported || last.classGeneration != p.class.Generation || member.Wave != wave
		member.Wave = wave
		members[i] = member
	}
	return members
}

// advance decides, sees to the shared objects, and decides again with what came of that.
func (p *classPass) advance(ctx context.Context) (_ []v1alpha1.RolloutStatus, err error) {
	if p.class.DeletionTimestamp == nil {
		if p.class, err = setFinalizer(ctx, p.client, p.classes, p.class, true); err != nil {
			return nil, err
		}
	}
	if catalog := p.board.catalog(p.class.Name); catalog != nil {
		p.next.Catalog = *catalog
	}
	settings, err := p.judgeSettings(ctx)
	if err != nil {
		return nil, err
	}
	decide := func() rollout.Decision {
		decision := rollout.Decide(rollout.Input{Class: p.class, Record: p.next, Settings: settings, Members: p.members}, p.Clock.Now())
		p.next = decision.Record
		return decision
	}

	halts := p.next.Halts
	decide()
	p.askForPackages()
	// A halt must not wait for shared objects, which can take minutes.
	if !maps.Equal(halts, p.next.Halts) {
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
	sharedErr := p.syncShared(ctx)
	decision := decide()
	p.wake = earliest(p.wake, decision.Wake)
	if err := p.save(ctx); err != nil {
		return nil, err
	}
	p.askForPackages()
	return decision.Rollouts, errors.Join(sharedErr, p.keepSettings(ctx))
}

func (p *classPass) save(ctx context.Context) (err error) {
	before := cmp.Or(p.stored.Value, &record.Class{})
	compared := *p.next
	if !rollout.AllReported(p.members) {
		compared.Shared.Inputs = before.Shared.Inputs // they are about to be what they were
	}
	if inventory.Hash(before) == inventory.Hash(&compared) {
		return nil
	}
	if p.stored, err = p.classRecords.Save(ctx, p.stored, p.next); err != nil {
		return err
	}
	for subject, why := range p.next.Halts {
		if !before.Halted(subject) {
			p.publish(ctx, p.class, &plan.Event{Warning: true, Reason: v1alpha1.ReasonHalted, Message: "Halted " + rollout.Name(subject) + ": " + why})
		}
	}
	if head := p.next.Shared.Head; channel.Compare(head, before.Shared.Head) > 0 {
		p.publish(ctx, p.class, &plan.Event{Reason: "Released", Message: "Released version " + head})
	}
	// What follows a change of the record, such as shared objects going back, is the next pass's.
	if inventory.Hash(withoutGrants(*before)) != inventory.Hash(withoutGrants(*p.next)) {
		p.enqueueClass(p.class.Name)
	}
	return nil
}

// needed gives the versions that Contexts run, may go back to, or wait for, newest first.
func (p *classPass) needed() []string {
	var versions []string
	for _, revision := range p.inUse {
		versions = append(versions, revision.Version)
	}
	for _, member := range p.members {
		for _, version := range member.Needs {
			if !slices.Contains(versions, version) {
				versions = append(versions, version)
			}
		}
	}
	// A Context that has not reported may be waiting for any version that the last operator prepared.
	if !rollout.AllReported(p.members) {
		versions = append(versions, p.next.Shared.Covers...)
	}
	return newestFirst(versions)
}

func newestFirst(versions []string) []string {
	versions = slices.DeleteFunc(versions, func(version string) bool { return version == "" })
	slices.SortFunc(versions, func(a, b string) int { return channel.Compare(b, a) })
	return slices.Compact(versions)
}

func (p *classPass) askForPackages() {
	shared := p.next.Shared
	asked := &demand{inUse: map[string]string{}}
	versions := slices.Concat(p.needed(), rollout.ChannelHeads(p.next), p.probes, []string{shared.Head, shared.From.Version, shared.Good.Version})
	if !rollout.AllReported(p.members) {
		versions = slices.AppendSeq(versions, maps.Keys(p.next.Catalog.Packages))
	}
	asked.versions = newestFirst(versions)
	for _, revision := range p.inUse {
		// Of two contents under one version, the catalog's own is kept.
		if known := p.next.Catalog.Packages[revision.Version].Digest; asked.inUse[revision.Version] != known || known == "" {
			asked.inUse[revision.Version] = max(asked.inUse[revision.Version], revision.Digest)
			if revision.Digest == known {
				asked.inUse[revision.Version] = known
			}
		}
	}
	if p.board.setDemand(p.class.Name, asked) {
		p.catalogQueue.add(classKey(p.class.Name), priorityNormal)
	}
}

func (p *classPass) setStatus(ctx context.Context, report rollout.Report) (err error) {
	status, settled := rollout.Status(report, p.Clock.Now())
	now, memory := time.Now(), p.memory
	if settled {
		memory.unsettledSince = time.Time{}
	} else {
		memory.unsettledSince = cmp.Or(memory.unsettledSince, now)
	}
	if equality.Semantic.DeepEqual(status, p.class.Status) {
		return nil
	}
	due := memory.statusWritten.Add(statusInterval)
	if !settled {
		due = latest(due, memory.unsettledSince.Add(statusPatience))
	}
	if !rollout.AllReported(p.members) && status.ObservedGeneration == p.class.Status.ObservedGeneration {
		due = latest(due, memory.firstPass.Add(restartPatience))
	}
	if now.Before(due) {
		p.classQueue.addAfter(classKey(p.class.Name), due.Sub(now))
		return nil
	}
	if p.class, err = writeStatus(ctx, p.client, p.classes, p.class, func(c *v1alpha1.ControllerClass) { c.Status = *status.DeepCopy() }); err == nil {
		memory.statusWritten = time.Now()
	}
	return err
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
