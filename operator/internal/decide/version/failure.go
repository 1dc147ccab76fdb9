package version

import (
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/model/command"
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

// failedWith is Failed for this Context. While the subject is halted, the Context's own retry would
// only make it forget the failure, so the message names the retry that works.
func (r Resolver) failedWith(failures []record.Failure, subject, other string) *conditions.Obstacle {
	obstacle := Failed(r.state, failures, subject, other)
	if obstacle != nil && r.state.Halted(subject) {
		obstacle.Message = strings.TrimSuffix(obstacle.Message, ownRetry) +
			". It is halted for the whole class; once the cause is mended, an admin runs " + command.Retry(r.class.Name, subject)
	}
	return obstacle
}

const ownRetry = ". Once the cause is mended, run kubectl stagger retry"

// ObstacleOf words a failure with its cure.
func ObstacleOf(failure record.Failure) *conditions.Obstacle {
	return conditions.Stall(failure.Reason, failure.Message+ownRetry)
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
