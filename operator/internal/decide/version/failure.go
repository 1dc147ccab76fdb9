package version

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Failed says why a Context does not try subject again together with other, or gives nil.
func Failed(state *record.Class, failures []record.Failure, subject, other string) *conditions.Obstacle {
	for _, failure := range failures {
		if failure.Blocks(subject, other) && state.Stands(failure) {
			return ObstacleOf(failure)
		}
	}
	return nil
}

// ObstacleOf words a failure with its cure.
func ObstacleOf(failure record.Failure) *conditions.Obstacle {
	return conditions.Stall(failure.Reason, failure.Message+". Once the cause is mended, run kubectl stagger retry")
}

// FailedSubjects lists the versions and settings that a failure keeps the Context from trying.
func (r Resolver) FailedSubjects() (subjects []string) {
	for _, failure := range r.failures {
		if failure.With == "" || slices.Contains([]string{r.SettingsFor(failure.Subject), r.applied, r.good}, failure.With) {
			subjects = append(subjects, failure.Subject)
		}
	}
	return subjects
}
