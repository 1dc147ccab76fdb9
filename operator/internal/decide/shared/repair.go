package shared

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	// promptRepairs come at once. Each later one waits twice as long as the last, up to slowestRepair.
	promptRepairs = 3
	slowestRepair = 30 * time.Second
	// conflictRepairs stall the class, until the object has needed none for conflictEnds.
	conflictRepairs = 5
	conflictEnds    = time.Minute
	// repairsExpire is how long an object must need no repair for the count to start again.
	repairsExpire = 10 * time.Minute
)

// Repairs are the recent repairs of one object.
type Repairs struct {
	Count int
	Last  time.Time
	// By is the last manager that could be named, or nil.
	By *inventory.Interference
}

// nextAt gives the earliest time for another repair.
func (r Repairs) nextAt() time.Time {
	if r.Count < promptRepairs {
		return time.Time{}
	}
	const enoughDoublings = 10
	return r.Last.Add(min(time.Second<<min(r.Count-promptRepairs, enoughDoublings), slowestRepair))
}

// nextLook gives the next time at which a delayed repair is due or the stall ends, or zero for none.
func (r Repairs) nextLook(now time.Time) time.Time {
	switch ends := r.Last.Add(conflictEnds); {
	case now.Before(r.nextAt()):
		return r.nextAt()
	case r.Count >= conflictRepairs && now.Before(ends):
		return ends
	}
	return time.Time{}
}

// repairsSince changes when the admin changes the ignore rules or asks for another try.
func (o *Observed) repairsSince() string {
	return inventory.Hash([]any{o.Class.Spec.Ignore, o.Record.RetryToken, o.Record.Catalog.ReconcileToken})
}

func (p *planner) repairsOf(key inventory.Key) Repairs {
	repairs, any := p.Memory.Repairs[key]
	if !any || p.now.Sub(repairs.Last) >= repairsExpire || p.Memory.RepairsSince != p.repairsSince() {
		return Repairs{}
	}
	return repairs
}

// NoteRepaired counts a write that undid somebody's change. by may be nil.
func (o *Observed) NoteRepaired(key inventory.Key, by *inventory.Interference, now time.Time) {
	p, current := &planner{o, now}, map[inventory.Key]Repairs{}
	maps.Copy(current, o.Memory.Repairs)
	maps.DeleteFunc(current, func(key inventory.Key, _ Repairs) bool { return p.repairsOf(key).Count == 0 })
	current[key] = Repairs{Count: current[key].Count + 1, Last: now, By: cmp.Or(by, current[key].By)}
	o.Memory.Repairs, o.Memory.RepairsSince = current, o.repairsSince()
}

// conflict gives the stall for the first object whose repair keeps being undone.
func (p *planner) conflict(objects []inventory.Object) *inventory.Refusal {
	for _, object := range objects {
		if repairs := p.repairsOf(object.Key()); repairs.Count >= conflictRepairs && p.now.Sub(repairs.Last) < conflictEnds {
			return repairs.By.Refusal(object.Ref)
		}
	}
	return nil
}

func isConflict(refusal *inventory.Refusal) bool {
	return refusal != nil && refusal.Reason == v1alpha1.ReasonFieldConflict
}

// unblockStatefulSets acts once for each change of a StatefulSet that has an outdated pod and one
// that is not ready. Kubernetes never replaces a pod that is not ready, so neither a rollback nor a
// fix would ever reach the pod of a broken version.
func (p *planner) unblockStatefulSets() Action {
	for _, object := range p.State.Objects {
		live := p.Live[object.Key()]
		if object.Key().GroupKind != inventory.StatefulSet || object.Borrowed || live == nil || live.Owner != p.owner() {
			continue
		}
		if scale := live.Scale; scale.Observed && scale.Updated < scale.Total && scale.Available < scale.Total && p.Memory.Unblocked[live.UID] != scale.Generation {
			return DeleteStuckPods{live}
		}
	}
	return nil
}

// NoteUnblocked records that DeleteStuckPods was carried out.
func (o *Observed) NoteUnblocked(set *inventory.Live) {
	unblocked := map[types.UID]int64{}
	maps.Copy(unblocked, o.Memory.Unblocked)
	unblocked[set.UID], o.Memory.Unblocked = set.Scale.Generation, unblocked
}
