// Package shared decides what happens to the objects that a class applies once for all of its
// Contexts, such as CRDs, ClusterRoles and webhooks. It holds no client and reads no clock.
//
// The reconciler calls Next, carries out the action, adds the result to what it has observed, and
// calls Next again until the action is Done. Next starts from the top each time:
//
//   - next.go: is there anything to decide?
//   - recover.go: has the record been lost?
//   - choose.go: which version and settings are tried, in which order, and which is accepted?
//   - findings.go: which errors of the check refuse them?
//   - others.go: what do the other versions in use need?
//   - crds.go, objects.go and webhooks.go: which objects need a write, and what stands against it?
//   - write.go: check every write, and apply them in order.
//   - trial*.go and webhook_rules.go: do the Jobs and webhooks of a change work?
//   - leave.go: what does a halted or excluded version lose?
//   - own_roles.go: which roles are copies bound to?
//   - restart.go: which workloads must roll for a changed ConfigMap or Secret?
//   - remove.go: what is pruned or taken down, and when?
//   - repair.go: how often may an object be repaired?
package shared

import (
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const firstRetry, slowestRetry = 2 * time.Second, 30 * time.Second

type planner struct {
	*Observed
	now time.Time
}

// Next gives the next action. It changes nothing that seen points to.
func Next(seen *Observed, now time.Time) Action {
	p := &planner{seen, now}
	if action := p.noticeLoss(); action != nil {
		return action
	}
	if p.Deleting {
		return p.takeDown()
	}
	if action := p.unblockStatefulSets(); action != nil {
		return action
	}
	// What was lost can be rebuilt only once it is known which versions are in use.
	if !p.isDue() || len(p.Settings) == 0 || (p.State.Lost && !p.AllReported) {
		return p.done(p.State, p.Memory)
	}
	return p.choose()
}

func (p *planner) owner() inventory.Owner { return inventory.Owner{Class: p.Class.Name} }

// isDue keeps a pass in which nothing has changed from rendering or asking anything.
func (p *planner) isDue() bool {
	switch started := len(p.Facts.Rendered) > 0; {
	case started, p.inputs() != p.State.Inputs, !p.Memory.LookAt.IsZero() && !p.now.Before(p.Memory.LookAt):
		return true
	case p.RendersEnded != p.Memory.RendersEnded:
		return true
	case p.now.Before(p.Memory.DecidedAt):
		return true // the clock was set back, so LookAt is too far away
	case p.Memory.LookAt.IsZero() && (worthRetrying(p.State) || isConflict(p.State.Trouble)):
		return true // the operator has restarted
	case p.Memory.Blocked:
		return false
	}
	return ((p.State.FailsOpen || p.State.PrunesLater) && p.serversReady(p.State.Objects)) ||
		slices.ContainsFunc(p.State.Objects, func(object inventory.Object) bool {
			// Once the class is stalled for it, a delayed repair needs no look until it is due.
			return !p.Unwatched[object.Key()] && p.drifted(object, p.Live[object.Key()]) &&
				(!isConflict(p.State.Trouble) || p.repairDelay(object.Key()) == nil)
		})
}

// inputs changes with everything that a decision depends on, apart from drift.
func (p *planner) inputs() string {
	var classes []string
	if slices.ContainsFunc(p.State.Objects,
		func(object inventory.Object) bool { return object.Borrowed && object.Fingerprint != "" }) {
		classes = append(slices.Collect(maps.Keys(p.OtherClasses)), p.Class.Name)
		slices.Sort(classes)
	}
	spec, catalog := p.Class.Spec, p.Record.Catalog
	inputs := []any{
		p.Heads, p.Settings, p.Needed, catalog.Packages, p.Record.HaltedIDs(), p.Record.RetryToken,
		spec.AcceptCRDChanges, spec.Adopt, p.State.Ignore, catalog.ReconcileToken, classes,
		spec.ControllerNamespace, p.candidateVersions(), policy.Rollout(p.Class).Hold, p.awaitsCorrection(),
	}
	for _, version := range slices.Concat(p.Heads, p.Needed) {
		if policy.LacksSignature(p.Class, catalog, version) {
			inputs = append(inputs, "unverified", version)
		}
	}

	inputs = append(inputs, p.rolesNeeded(), p.State.SpareRoles && p.bindingsKnown())
	for _, version := range NewestFirst(append(slices.Clone(p.Needed), p.State.From.Version)) {
		if p.isRetired(version, p.State.Head) {
			inputs = append(inputs, "retired", version)
		}
	}
	for _, name := range p.siblings() {
		state := p.OtherClasses[name].Record.Shared
		inputs = append(inputs, state.From, state.Covers)
	}
	for _, object := range p.State.Objects {
		live := p.Live[object.Key()]
		if live != nil && object.Workload != nil && !object.Workload.Autoscaled &&
			live.Scale.Replicas != object.Workload.Replicas {
			inputs = append(inputs, object.Ref, live.Scale.Replicas)
		}
	}
	return inventory.Hash(inputs)
}

// siblings names the other classes of the same package.
func (p *planner) siblings() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.OtherClasses)), func(name string) bool {
		return p.OtherClasses[name].Package != policy.Package(p.Class)
	})
}

// decided ends a pass that has gone through the candidates. accepted is false if none could be applied.
func (p *planner) decided(state record.Shared, accepted bool) Action {
	memory := p.Memory
	if p.inputs() != p.State.Inputs {
		memory.RetryDelay = 0
	}
	memory.Blocked, memory.DecidedAt, memory.LookAt = !accepted || state.Postponed != "", p.now, time.Time{}
	memory.RendersEnded = p.RendersEnded
	if state.Trouble == nil {
		state.Trouble, _ = p.repairs().Conflict(p.now)
	}
	state.OtherCRDs = p.otherCRDs(state.Objects)
	state.Provisional = slices.ContainsFunc(slices.Collect(maps.Values(p.Facts.Rendered)),
		func(rendering Rendering) bool {
			return rendering.Provisional || (rendering.Unavailable && p.Record.Catalog.Error == "")
		})
	if worthRetrying(state) {
		memory.RetryDelay = timing.Backoff{First: firstRetry, Longest: slowestRetry}.After(memory.RetryDelay)
		memory.LookAt = p.now.Add(memory.RetryDelay)
	} else {
		memory.RetryDelay = 0
	}
	after := *p.Observed
	after.State = state
	state.Inputs = (&planner{&after, p.now}).inputs()
	return p.done(state, memory)
}

func (p *planner) done(state record.Shared, memory Memory) Action {
	state.NotReady = notReady(state, p.Live)
	state, memory, action := p.followTrial(p.withSucceededJobs(state), memory)
	if action == nil {
		action = p.releaseJobs(state)
	}
	if action != nil {
		return action
	}
	if state.NotReady == "" && !state.Unproved() {
		state.Good = state.From
	}
	memory.FailedJob = p.failedJob(state)
	// A time that has passed would wake the class without end while it waits for its source.
	if !memory.LookAt.IsZero() && !p.now.Before(memory.LookAt) {
		memory.LookAt = p.now.Add(firstRetry)
	}
	memory.LookAt = timing.Earliest(memory.LookAt, p.nextRepairTime(state.Objects))
	return Done{state, memory}
}
