package version

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// resolveSettings gives the newest settings that have reached the Context's wave, and why there
// are newer ones that it does not get. current is empty for a Context that has none. With mayStay,
// it keeps those even if they are halted or have to go through the waves again.
func (r Resolver) resolveSettings(current string, mayStay bool) (settings string, why *conditions.Obstacle) {
	state, wave := r.state, r.waves[r.wave].Name
	if state.Invalid != "" {
		why = InvalidClass(r.class.Name, state.Invalid, r.applied != "")
	}
	prepared := state.SettingsIndex(state.Shared.From.Settings)
	for i, release := range slices.Backward(state.Settings) {
		id := release.ID
		if id == current && (mayStay || (release.HasReached(wave) && !state.Halted(id))) {
			break
		}
		obstacle := r.settingsFailed(id)
		refused := state.Shared.Refused[id]
		switch {
		case obstacle != nil:
		case state.Halted(id) && len(state.Settings) == 1:
			// A lost record has taken the earlier ones with it.
			obstacle = conditions.Waiting(v1alpha1.ReasonHalted,
				fmt.Sprintf("%s is halted; an admin runs %s, or changes them",
					state.Describe(id), command.Retry(r.class.Name, id)))
		case state.Halted(id):
			continue
		case refused.IsHold():
			obstacle = conditions.Waiting(refused.Reason, refused.Message)
		case refused != nil:
			obstacle = InvalidClass(r.class.Name, refused.Message, r.applied != "")
		case !release.HasReached(wave):
			obstacle = r.notReached(release)
		case r.passesOver(release) != nil:
			why = cmp.Or(why, r.passesOver(release))
			continue
		case current == "" && state.Shared.Withholds(state.Shared.Good, record.Subjects{Settings: id}):
			obstacle = SharedOnTrial(r.class.Name)
		case i > prepared:
			obstacle = conditions.Waiting(v1alpha1.ReasonWaitingForClass,
				fmt.Sprintf("waiting for class %s to prepare %s", r.class.Name, state.Describe(id)))
		default:
			return id, why
		}
		why = cmp.Or(why, obstacle)
		// These settings have failed here or are about to be ready. Taking older ones meanwhile would
		// only cost a restart.
		if current != "" && !state.Halted(id) && refused == nil && release.HasReached(wave) {
			break
		}
	}
	return current, why
}

// SettingsFor gives the settings to run a version with. A Context that stays on its version may keep
// settings that run well for it. Another version has been proved only with those that its wave gets.
func (r Resolver) SettingsFor(version string) string {
	if version == r.applied {
		return r.Settings
	}
	return r.swapSettings
}

// settingsFailed also looks at the version that a rollback leads to. Otherwise settings that have
// failed with that would be tried again in the middle of the next version's attempt.
func (r Resolver) settingsFailed(id string) *conditions.Obstacle {
	return cmp.Or(r.Failed(id, r.applied), r.Failed(id, r.good), r.pairFailed(id))
}

// pairFailed finds a failure of the applied version that happened with these very settings.
func (r Resolver) pairFailed(id string) *conditions.Obstacle {
	exact := slices.DeleteFunc(slices.Clone(r.outcomes), func(outcome record.Outcome) bool {
		return outcome.With == ""
	})
	return r.failedAmong(exact, r.applied, id)
}

// InvalidClass is the obstacle of a class that cannot be used. It stalls only a Context that has
// nothing to run, because for the others it is the admin who must act.
func InvalidClass(class, why string, hasRevision bool) *conditions.Obstacle {
	return &conditions.Obstacle{
		Reason:  v1alpha1.ReasonInvalidClass,
		Message: fmt.Sprintf("class %s is invalid: %s", class, why),
		Waits:   hasRevision,
	}
}
