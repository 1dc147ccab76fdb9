package shared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// goal is one version's shared objects, with what other versions need of them.
type goal struct {
	from   Version
	others []Version
	prunes bool
	// rolesUnknown is true if some revision in use has own roles that others lacks.
	rolesUnknown bool
	// held is true if no shared workload may be restarted.
	held bool
	// uncorrected is true if workloads stay as an earlier release of Stagger has rendered them.
	uncorrected bool
	// followsJobs is true if the outcome of the Jobs of from decides about it.
	followsJobs bool
}

// plan is what leads from the cluster as it is to a goal.
type plan struct {
	goal
	crds []CRD
	// wanted starts with the objects of from, and leaves out the CRDs.
	wanted    []inventory.Object
	manifests []*unstructured.Unstructured
	writes    []Write
	// entries are to be recorded without a write, and jobs are the contents of Jobs that have run.
	entries   []inventory.Object
	jobs      []string
	failsOpen bool
	// followed are the Jobs that a trial waits for.
	followed []record.TrialJob
	// conflict is set if a repair was left out because it keeps being undone.
	conflict *conditions.Obstacle
}

// prepare gives a plan once every write of it that can be checked has passed a dry run.
func (p *planner) prepare(goal goal) (plan, interruption) {
	manifests := Compose(goal.from, goal.others, p.State.Objects)
	for _, manifest := range manifests {
		Mark(manifest, policy.Package(p.Class))
	}
	plan := plan{goal: goal, crds: composeCRDs(goal.from, goal.others), wanted: inventory.Describe(manifests)}
	plan.manifests = manifests
	inventory.NoteSharedConfiguration(plan.wanted, manifests)
	for i, entry := range plan.wanted {
		plan.wanted[i].Hash = inventory.Hash([]any{entry.Hash, goal.from.Ignored(manifests[i])})
	}
	if action := p.lookUp(plan); action != nil {
		return plan, interruption{action: action}
	}
	if action := p.planObjects(&plan); action != nil {
		return plan, interruption{action: action}
	}
	if obstacle := p.siblingsJob(plan); obstacle != nil {
		return plan, interruption{obstacle: obstacle}
	}
	if workload, restarts := p.firstRestart(plan); goal.held && restarts {
		return plan, interruption{obstacle: heldObstacle(workload)}
	}
	if stop := p.planCRDs(&plan); stop.exists() {
		return plan, stop
	}
	plan.writes = slices.DeleteFunc(plan.writes, func(write Write) bool {
		if conflict := p.repairDelay(write.Entry.Key()); write.Repair && conflict != nil {
			plan.conflict = cmp.Or(plan.conflict, conflict)
			return true
		}
		return p.postponed(write.Entry.Ref) != ""
	})
	slices.SortStableFunc(plan.writes, func(a, b Write) int {
		return cmp.Or(stageOf(a)-stageOf(b), callersLast(a.Entry.Ref, b.Entry.Ref))
	})
	return plan, p.check(plan)
}

// Objects are applied in stages. A new CRD harms nothing and gets no dry run, so it goes before the
// changes to CRDs, which cannot be taken back.
const (
	stageNewCRDs = iota
	stageChangedCRDs
	stageObjects
)

func stageOf(write Write) int {
	switch {
	case write.CRD == nil:
		return stageObjects
	case write.Live != nil:
		return stageChangedCRDs
	}
	return stageNewCRDs
}

// lookUp asks for the wanted objects that no watch shows.
func (p *planner) lookUp(plan plan) Action {
	var missing []inventory.Ref
	consider := func(ref inventory.Ref, hash string) {
		_, known := p.Live[ref.Key()]
		recorded, _ := p.recorded(ref)
		runsAgain := plan.followsJobs && ref.Key().GroupKind == inventory.Job && len(p.State.UnfinishedJobs) > 0
		if !known && p.postponed(ref) == "" && (recorded.Hash != hash || p.drifted(recorded, nil) || runsAgain) {
			missing = append(missing, ref)
		}
	}
	for _, crd := range plan.crds {
		consider(crd.Ref(), crd.Hash)
	}
	for _, entry := range plan.wanted {
		consider(entry.Ref, entry.Hash)
	}
	if len(missing) == 0 {
		return nil
	}
	return Lookup{missing}
}

func (p *planner) recorded(ref inventory.Ref) (_ inventory.Object, known bool) {
	if i := inventory.Index(p.State.Objects, ref.Key()); i >= 0 {
		return p.State.Objects[i], true
	}
	return inventory.Object{}, false
}

// postponed says why an object has to wait. The others go on without it, since it may be waiting for them.
func (p *planner) postponed(ref inventory.Ref) string {
	if why := p.Facts.Postponed[ref.Key()]; why != "" {
		return fmt.Sprintf("%s cannot be applied yet: %s", ref, why)
	}
	for _, name := range p.State.Unestablished {
		_, waited := p.Facts.Unestablished[name]
		if waited && (ref.Kind == inventory.CRD.Kind && ref.Name == name || isGroupOf(name, ref)) {
			return fmt.Sprintf("the API server has not established CRD %s; see its status", name)
		}
	}
	return ""
}

func isGroupOf(crdName string, ref inventory.Ref) bool {
	_, group, found := strings.Cut(crdName, ".")
	return found && group == ref.GVK().Group
}

func (p *planner) check(plan plan) interruption {
	for _, crd := range plan.crds {
		if obstacle := p.Facts.Unestablished[crd.Name]; obstacle != nil {
			return interruption{obstacle: obstacle}
		}
	}
	var unchecked []Write
	for _, write := range plan.writes {
		if obstacle := p.Facts.Refused[write.ID()]; obstacle != nil {
			return interruption{obstacle: obstacle}
		}
		// A custom resource cannot be checked before its CRD is what the same version brings.
		awaitsCRD := write.CRD == nil && (slices.ContainsFunc(plan.writes, func(other Write) bool {
			return other.CRD != nil && isGroupOf(other.Entry.Name, write.Entry.Ref)
		}) || slices.ContainsFunc(p.State.Unestablished, func(name string) bool {
			return isGroupOf(name, write.Entry.Ref)
		}))
		if !p.Facts.Checked[write.ID()] && stageOf(write) != stageNewCRDs && !awaitsCRD {
			unchecked = append(unchecked, write)
		}
	}
	for _, version := range append([]Version{plan.from}, plan.others...) {
		name := version.Namespace
		if name != "" && !p.Facts.Namespaces[name] &&
			inventory.Index(plan.wanted, inventory.Key{GroupKind: inventory.Namespace, Name: name}) < 0 {
			return interruption{action: EnsureNamespace{name}}
		}
	}
	if len(unchecked) > 0 {
		return interruption{action: Check{unchecked}}
	}
	return interruption{}
}

// carryOut applies a plan stage by stage and prunes. Then it gives the state with the objects as they are.
func (p *planner) carryOut(plan plan) (state record.Shared, _ interruption) {
	hasCRD := func(name string) bool {
		return slices.ContainsFunc(plan.crds, func(crd CRD) bool { return crd.Name == name })
	}
	awaited := slices.DeleteFunc(slices.Clone(p.State.Unestablished), func(name string) bool {
		_, waited := p.Facts.Unestablished[name]
		return waited || !hasCRD(name)
	})
	if len(awaited) > 0 && (len(plan.writes) == 0 || stageOf(plan.writes[0]) == stageObjects) {
		return state, interruption{action: AwaitCRDs{awaited}}
	}
	if len(plan.writes) > 0 {
		stage := stageOf(plan.writes[0])
		return state, interruption{
			action: Apply{slices.DeleteFunc(plan.writes, func(write Write) bool { return stageOf(write) != stage })},
		}
	}

	if stale := p.staleWorkloads(plan); len(stale) > 0 {
		return state, interruption{action: Restart{stale[0]}}
	}

	state = p.State
	state.Objects = withSharedHashes(state.Objects, plan.wanted[:len(plan.from.Objects)]...)
	state.Postponed, state.FailsOpen, state.Trouble = "", plan.failsOpen, plan.conflict
	for _, crd := range plan.crds {
		state.Postponed = cmp.Or(state.Postponed, p.postponed(crd.Ref()))
	}
	for _, entry := range plan.wanted {
		state.Postponed = cmp.Or(state.Postponed, p.postponed(entry.Ref))
	}
	if state.Postponed == "" {
		var action Action
		state, action = p.prune(state, plan)
		if action != nil {
			return state, interruption{action: action}
		}
	}

	// A CRD is never pruned, so one that no version has any more is only forgotten.
	state.Objects = slices.DeleteFunc(withEntries(state.Objects, plan.entries...), func(object inventory.Object) bool {
		return object.Kind == inventory.CRD.Kind && !hasCRD(object.Name)
	})
	state.Unestablished = slices.DeleteFunc(slices.Clone(state.Unestablished), func(name string) bool {
		return !hasCRD(name)
	})
	for i, object := range state.Objects {
		state.Objects[i].Prune = object.Kind != inventory.CRD.Kind &&
			inventory.Index(plan.wanted[:len(plan.from.Objects)], object.Key()) < 0
	}
	state = p.withOwnRoles(state, plan)
	for _, content := range plan.jobs {
		state.Jobs = withJob(state.Jobs, content)
		if plan.followsJobs {
			state.UnfinishedJobs = withoutJob(state.UnfinishedJobs, content)
		}
	}
	return state, interruption{}
}

// firstRestart names a workload whose pods the plan would replace or remove.
func (p *planner) firstRestart(plan plan) (_ inventory.Ref, restarts bool) {
	for _, write := range plan.writes {
		if write.Live == nil || write.Entry.GVK().Group != "apps" {
			continue
		}
		restarts = write.Live.Content != contentOf(write.Manifest)
		if known, _ := p.recorded(write.Entry.Ref); known.Workload != nil {
			restarts = known.Workload.PodHash != write.Entry.Workload.PodHash
		}
		if restarts {
			return write.Entry.Ref, true
		}
	}
	if stale := p.staleWorkloads(plan); len(stale) > 0 {
		return stale[0].Ref, true
	}
	for _, object := range p.dropped(plan) {
		if object.GVK().Group == "apps" && !object.Prune {
			return object.Ref, true
		}
	}
	return inventory.Ref{}, false
}
