// Package classes reconciles ControllerClasses: it moves their rollouts on, applies their shared
// objects, and writes their status.
package classes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/managed"
	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

const (
	statusInterval = 5 * time.Second
	// statusPatience delays a status that is about to change again, such as "preparing". Writing it
	// would make the lasting status wait for a whole statusInterval.
	statusPatience = 2 * time.Second
	// restartPatience is the same for the Contexts' first reports after a restart.
	restartPatience = time.Minute
)

// Reconciler makes the passes over classes.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
	Queue  *queue.Queue
	Events state.Events
	Wake   Waker

	// Protection guards what a class needs against deletion.
	Protection interface{ Sync(context.Context) error }

	Classes        *cache.Cache[v1alpha1.ControllerClass]
	PlacedClass    func(name string) *v1alpha1.ControllerClass
	Contexts       state.Contexts
	Namespaces     state.Namespaces
	CRDs           *cache.Cache[state.CRD]
	Objects        *apply.Applier
	ClassRecords   *store.Records[record.Class]
	ContextRecords state.ContextRecords
	Templates      *state.TemplateCache
	Rollouts       *state.RolloutState

	Managed *managed.Watches
	Leader  *state.Leader
	Secrets *state.SecretCopies
	// NotificationRecords are only read, for the status.
	NotificationRecords *store.Records[record.Notifications]

	memories queue.PerKey[classMemory]
}

// Waker calls for the passes that follow from a pass over a class.
type Waker interface {
	WakeClass(class string)
	WakeSource(class string)
}

type classMemory struct {
	firstPass, statusWritten, unsettledSince, racingSince time.Time
	shared                                                shared.Memory
	// unsavedJobs are the Jobs that have run, until the record has them. One that deletes itself leaves no other trace.
	unsavedJobs []string
	// retries stands for the requests to try again that failed renders have last been forgotten for.
	retries string
	// collected is when the tenants' renders were last collected, and tenantsGone the count at that time.
	collected   time.Time
	tenantsGone int64
	// unserved has since when each kind of the probe, and each resource of clusterRules, has not been served, while
	// the cluster has had so many crds.
	unserved map[string]time.Time
	crds     int
	// missingSecrets are the names in classSecrets that had no Secret at the last look.
	missingSecrets []string
	// tried is the last settings that were compiled to see whether they are valid.
	tried string
	// measured is the last catalog whose size was judged, and fits what came of that.
	measured *record.Catalog
	fits     bool
}

// pass is one pass over one class.
type pass struct {
	*Reconciler
	class   *v1alpha1.ControllerClass
	memory  *classMemory
	stored  store.Stored[record.Class]
	next    *record.Class
	members []rollout.Member
	inUse   []record.Revision
	// patchVersions are versions to fetch only to see whether a patch matches in them.
	patchVersions []string
	wake          time.Time
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	class := r.PlacedClass(key.Name)
	if class == nil {
		r.Templates.Drop(key.Name, r.memories.Of(key).tried)
		r.memories.Forget(key)
		r.Rollouts.SetWanted(key.Name, nil)
		r.Managed.Release(inventory.Owner{Class: key.Name})
		r.Secrets.KeepOnly(inventory.Owner{Class: key.Name}, nil)
		r.Queue.WakeAt(key, time.Time{}, queue.PriorityNormal)
		return nil
	}
	p := &pass{Reconciler: r, class: class, memory: r.memories.Of(key)}
	p.memory.firstPass = cmp.Or(p.memory.firstPass, time.Now())
	p.stored = r.ClassRecords.Load(inventory.Owner{Class: class.Name})
	p.next = cmp.Or(p.stored.Value, &record.Class{}).Clone()
	p.members, p.inUse = p.gatherMembers(), r.ContextRecords.RevisionsInUse(class.Name)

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
	if !p.isPassingRace(report.Err) {
		report.Record, report.FailedJob = cmp.Or(p.stored.Value, p.next), p.memory.shared.FailedJob
		report.MissingSecrets = p.memory.missingSecrets
		report.SourcePending = report.Record.Catalog.Origin != policy.SourceHash(class) ||
			report.Record.Catalog.ReconcileToken !=
				cmp.Or(class.Annotations[v1alpha1.ReconcileAnnotation], report.Record.Catalog.ReconcileToken)
		err = p.setStatus(ctx, report)
	}
	r.Queue.WakeAt(key, p.wake, queue.PriorityNormal)
	return errors.Join(report.Err, err)
}

// isPassingRace reports whether a pass only lost a write against somebody else's, which is not worth
// a status. One that keeps doing so is, or the class would never say why it makes no progress.
func (p *pass) isPassingRace(err error) bool {
	if !queue.IsRace(err) {
		p.memory.racingSince = time.Time{}
		return false
	}
	p.memory.racingSince = cmp.Or(p.memory.racingSince, time.Now())
	return time.Since(p.memory.racingSince) < statusInterval
}

func (p *pass) gatherMembers() []rollout.Member {
	var namespaces []string
	for _, tenantContext := range p.Contexts.OfClass(p.class.Name) {
		namespaces = append(namespaces, tenantContext.Namespace)
	}
	slices.Sort(namespaces)
	members, waves := make([]rollout.Member, len(namespaces)), policy.Waves(p.class)
	for i, name := range namespaces {
		owner := inventory.Owner{Class: p.class.Name, Namespace: name}
		last, reported := p.Rollouts.Report(owner)
		member := last.Member
		if !reported {
			member = rollout.MemberOf(owner.Namespace, p.ContextRecords.Load(owner).Value)
		}
		// One edit may change the waves and bring a change, so no wave is judged by an older report.
		tenant := policy.Tenant{Namespace: owner.Namespace}
		if namespace := p.Namespaces.Get("", owner.Namespace); namespace != nil {
			tenant.Labels = namespace.Labels
		}
		wave := waves[policy.WaveOf(waves, tenant)].Name
		member.Unreported = !reported || last.ClassGeneration != p.class.Generation || member.Wave != wave
		member.Wave = wave
		members[i] = member
	}
	return members
}

// advance decides, sees to the shared objects, and decides again with what came of that.
func (p *pass) advance(ctx context.Context) (_ []v1alpha1.RolloutStatus, err error) {
	p.next.ControllerNamespace = policy.ControllerNamespace(p.class)
	if p.class.DeletionTimestamp == nil && !slices.Contains(p.class.Finalizers, v1alpha1.Finalizer) {
		held, err := update.Finalizer(ctx, p.Client, p.Classes, p.class, true)
		if err != nil {
			return nil, err
		}
		p.class = held.DeepCopy()
		p.class.Status.ControllerNamespace = p.next.ControllerNamespace
	}
	p.takeCatalog()
	annotations := p.class.Annotations
	retries := annotations[v1alpha1.RetryAnnotation] + "/" + annotations[v1alpha1.ReconcileAnnotation]
	if retries != p.memory.retries {
		p.memory.retries = retries
		p.Templates.RetryRenders(p.class.Name)
	}
	// Neither of these may keep a halt or a slot from being decided.
	vanishedErr := p.noticeVanishedCRDs(ctx)
	settings, settingsErr := p.judgeSettings(ctx)
	if settingsErr != nil {
		settings = ""
	}
	var orphanVersions []string
	for _, namespace := range p.orphansOf(p.class.Name) {
		orphan := p.ContextRecords.Load(inventory.Owner{Class: p.class.Name, Namespace: namespace}).Value
		if orphan != nil {
			orphanVersions = append(orphanVersions, orphan.ReadyVersion)
		}
	}
	decide := func() rollout.Decision {
		decision := p.decide(rollout.Input{
			Class:          p.class,
			Record:         p.next,
			Settings:       settings,
			Members:        p.members,
			OrphanVersions: orphanVersions,
		})
		p.next = decision.Record
		return decision
	}

	halts := p.next.HaltedIDs()
	decide()
	p.askForPackages()
	// A halt must not wait for shared objects, which can take minutes.
	if !slices.Equal(halts, p.next.HaltedIDs()) {
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
	sharedErr := errors.Join(p.labelSharedNamespace(ctx), p.syncSecrets(ctx), p.syncShared(ctx, false))
	decision := decide()
	p.wake = timing.Earliest(p.wake, decision.Wake)
	if err := p.save(ctx); err != nil {
		return nil, err
	}
	p.memory.unsavedJobs = nil
	ownership := inventory.Ownership{Owner: p.owner()}
	p.Objects.ProtectFromArgoCD(ctx, ownership.Prunable(p.next.Shared.Objects, p.Objects.Get))
	p.askForPackages()
	return decision.Rollouts, errors.Join(vanishedErr, settingsErr, sharedErr, p.keepSettings(ctx))
}

func (p *pass) save(ctx context.Context) (err error) {
	before := cmp.Or(p.stored.Value, &record.Class{})
	compared := *p.next
	if !rollout.AllReported(p.members) {
		compared.Shared.Inputs = before.Shared.Inputs // the hash goes back to this once all have reported
	}
	if inventory.Hash(before) == inventory.Hash(&compared) {
		return nil
	}
	p.stored, err = p.ClassRecords.Save(ctx, p.stored, p.next)
	if err != nil {
		return err
	}
	for _, id := range p.next.HaltedIDs() {
		if !before.Halted(id) {
			message := "Halted " + p.next.Describe(id) + ": " + p.next.Halts[id].Message
			p.Events.Publish(ctx, p.class, &action.Event{
				Warning: true,
				Reason:  v1alpha1.ReasonHalted,
				Message: message,
			})
		}
	}
	if head := p.next.Shared.Head; channel.Compare(head, before.Shared.Head) > 0 {
		p.Events.Publish(ctx, p.class, &action.Event{Reason: "Released", Message: "Released version " + head})
	}
	// A change of the record may call for more work, such as taking shared objects back after a halt.
	if inventory.Hash(before.WithoutSlots()) != inventory.Hash(p.next.WithoutSlots()) {
		p.Wake.WakeClass(p.class.Name)
	}
	return nil
}

// needed gives the versions that Contexts run, may go back to, or wait for, newest first.
func (p *pass) needed() []string {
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
	return shared.NewestFirst(versions)
}

func (p *pass) askForPackages() {
	inPlace := p.next.Shared
	asked := &state.WantedVersions{InUse: map[string]string{}}
	versions := slices.Concat(p.needed(), rollout.ChannelHeads(p.next), p.patchVersions, []string{
		inPlace.Head, inPlace.From.Version, inPlace.Good.Version, inPlace.Inherited,
	})
	if !rollout.AllReported(p.members) {
		versions = slices.AppendSeq(versions, maps.Keys(p.next.Catalog.Packages))
	}
	asked.Versions = shared.NewestFirst(versions)
	for _, revision := range p.inUse {
		// Of two contents under one version, the catalog's own is kept.
		known := p.next.Catalog.Packages[revision.Version].Digest
		if asked.InUse[revision.Version] != known || known == "" {
			asked.InUse[revision.Version] = max(asked.InUse[revision.Version], revision.Digest)
			if revision.Digest == known {
				asked.InUse[revision.Version] = known
			}
		}
	}
	if p.Rollouts.SetWanted(p.class.Name, asked) {
		p.Wake.WakeSource(p.class.Name)
	}
}

func (p *pass) setStatus(ctx context.Context, report rollout.Report) (err error) {
	status, settled := rollout.Status(report, p.Clock.Now())
	status.Notifications = notify.Status(p.NotificationRecords.Load(inventory.Owner{Class: p.class.Name}).Value)
	status.Borrowed = shared.Borrowed(report.Record.Shared.Objects, p.Objects.Get)
	status.Warnings = slices.Concat(p.crdWarnings(report.Record), status.Warnings)
	now, memory := time.Now(), p.memory
	if settled {
		memory.unsettledSince = time.Time{}
	} else {
		memory.unsettledSince = cmp.Or(memory.unsettledSince, now)
	}
	// The pass's own copy of the class has the controller namespace before that is written.
	written := p.Classes.Get("", p.class.Name)
	if written == nil || equality.Semantic.DeepEqual(status, written.Status) {
		return nil
	}
	due := memory.statusWritten.Add(statusInterval)
	if !settled {
		due = timing.Latest(due, memory.unsettledSince.Add(statusPatience))
	}
	if !rollout.AllReported(p.members) && status.ObservedGeneration == p.class.Status.ObservedGeneration {
		due = timing.Latest(due, memory.firstPass.Add(restartPatience))
	}
	// A new class gets its conditions at once, because its next pass may take minutes.
	first := len(p.class.Status.Conditions) == 0
	if now.Before(due) && !first {
		p.Queue.AddAfter(queue.NameKey(p.class.Name), due.Sub(now))
		return nil
	}
	p.class, err = update.Status(ctx, p.Client, p.Classes, p.class, func(c *v1alpha1.ControllerClass) {
		c.Status = *status.DeepCopy()
	})
	if err == nil && (settled || !first) {
		memory.statusWritten = time.Now()
	}
	return err
}

// orphansOf gives the namespaces of a class's orphans.
func (r *Reconciler) orphansOf(class string) (namespaces []string) {
	for _, stored := range r.ContextRecords.Group(class) {
		if stored.Value != nil && r.Contexts.Get(stored.Owner.Namespace, class) == nil {
			namespaces = append(namespaces, stored.Owner.Namespace)
		}
	}
	return namespaces
}
