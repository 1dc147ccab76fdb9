package version

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Failed says why a Context does not try a change again together with other, or gives nil.
func (r Resolver) Failed(id, other string) *conditions.Obstacle {
	return r.failedAmong(r.outcomes, id, other)
}

func (r Resolver) failedAmong(outcomes record.Outcomes, id, other string) *conditions.Obstacle {
	for _, outcome := range outcomes {
		if outcome.Blocks(id, other) && r.state.Stands(outcome) {
			return ObstacleOf(outcome, r.class.Name, r.state)
		}
	}
	return nil
}

// ObstacleOf words an outcome with its cure. While its change is halted, the Context's own retry would
// only make it forget the failure, so the message names the retry that works. state may be nil.
func ObstacleOf(outcome record.Outcome, class string, state *record.Class) *conditions.Obstacle {
	cure := ". Once the cause is mended, run kubectl stagger retry"
	switch {
	case state != nil && state.Halted(outcome.ID):
		cure = ". It is halted for the whole class; once the cause is mended, an admin runs " +
			command.Retry(class, outcome.ID)
	case outcome.AwaitsCheck():
		cure = ". Stagger is finding out whether the rollback has cured that" + cure
	case outcome.Blame == record.BlameCluster:
		cure = ". Stagger tries it again once that has passed"
	}
	return &conditions.Obstacle{Reason: outcome.Reason, Message: outcome.Message + cure, Change: outcome.ID}
}

// FailedChanges lists the ids of those that an outcome keeps the Context from trying.
func (r Resolver) FailedChanges() (ids []string) {
	for _, outcome := range r.outcomes {
		partners := []string{"", r.SettingsFor(outcome.ID), r.applied, r.good}
		if outcome.IsLasting() && slices.Contains(partners, outcome.With) {
			ids = append(ids, outcome.ID)
		}
	}
	return ids
}
