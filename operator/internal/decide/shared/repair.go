package shared

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// repairsSince changes when the admin changes the ignore rules or asks for another try.
func (o *Observed) repairsSince() string {
	return inventory.Hash([]any{o.Class.Spec.Ignore, o.Record.RetryToken, o.Record.Catalog.ReconcileToken})
}

// repairs gives nil, an empty history, once the count has been started afresh.
func (o *Observed) repairs() *repair.History {
	if o.Memory.Repairs == nil || o.Memory.RepairsSince != o.repairsSince() {
		return nil
	}
	return o.Memory.Repairs
}

// NoteRepaired counts a write that undid somebody's change.
func (o *Observed) NoteRepaired(made repair.Repair, now time.Time) {
	o.Memory.Repairs, o.Memory.RepairsSince = cmp.Or(o.repairs(), &repair.History{}), o.repairsSince()
	o.Memory.Repairs.Note(made, now)
}

// repairDelay gives the conflict for which a repair of the object would have to wait, or nil.
func (p *planner) repairDelay(key inventory.Key) *conditions.Obstacle {
	conflict, _ := p.repairs().Delayed(key, p.now)
	return conflict
}

// nextRepairTime gives the first time at which a delay or a conflict ends, or zero for none.
func (p *planner) nextRepairTime(objects []inventory.Object) time.Time {
	history := p.repairs()
	_, first := history.Conflict(p.now)
	for _, object := range objects {
		_, until := history.Delayed(object.Key(), p.now)
		first = timing.Earliest(first, until)
	}
	return first
}

func isConflict(obstacle *conditions.Obstacle) bool {
	return obstacle != nil && obstacle.Reason == v1alpha1.ReasonFieldConflict
}

// unblockStatefulSets acts once for each change of a StatefulSet that has an outdated pod and one
// that is not ready. Kubernetes never replaces a pod that is not ready, so neither a rollback nor a
// fix would ever reach the pod of a broken version.
func (p *planner) unblockStatefulSets() Action {
	for _, object := range p.State.Objects {
		live := p.Live[object.Key()]
		if object.Key().GroupKind != inventory.StatefulSet || object.Borrowed || live == nil ||
			live.Owner != p.owner() {
			continue
		}
		scale := live.Scale
		if scale.Observed && scale.Updated < scale.Total && scale.Available < scale.Total &&
			p.Memory.Unblocked[live.UID] != scale.Generation {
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
