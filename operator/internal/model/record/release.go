package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// Halted reports whether a version or id of settings is halted.
func (c *Class) Halted(subject string) bool { return c.Halts[subject] != "" }

// Release is the progress of a version through the waves of one channel, or of settings.
type Release struct {
	Subject string `json:"subject"`
	Channel string `json:"channel,omitempty"`
	// Offered is false for a version that is remembered but no longer listed or allowed.
	Offered bool `json:"offered,omitempty"`
	// Reached names the waves reached so far, and Complete stands for all, present and future.
	Reached  []string `json:"reached,omitempty"`
	Complete bool     `json:"complete,omitempty"`
	// Populated names the waves that have had a Context since the rollout began. Such a wave must
	// prove the subject, even if it is empty by now.
	Populated []string `json:"populated,omitempty"`
	// Woken names the sleeping Contexts that were chosen to prove the subject for their wave.
	Woken []string `json:"woken,omitempty"`
}

// IsSettings reports whether the subject is an id of settings. Only a version belongs to a channel.
func (r Release) IsSettings() bool { return r.Channel == "" }

// HasReached reports whether the wave's Contexts may take the subject.
func (r Release) HasReached(wave string) bool { return r.Complete || slices.Contains(r.Reached, wave) }

// Started reports whether the first wave has been reached.
func (r Release) Started() bool { return r.Complete || len(r.Reached) > 0 }

// Halt is what is known about a halted version or id of settings.
type Halt struct {
	Message string    `json:"message"`
	At      time.Time `json:"at,omitzero"`
	// Settings are those that a version must not run with. They are empty for a halt of settings.
	Settings []string `json:"settings,omitempty"`
}

// HaltedWith reports whether a version must not be taken with the given settings.
func (c *Class) HaltedWith(version, settings string) bool {
	return c.Halted(version) || slices.Contains(c.HaltDetails[version].Settings, settings)
}

// RetryTokenFor changes whenever the admin retries the subject.
func (c *Class) RetryTokenFor(subject string) string {
	if len(c.Retries) == 0 {
		return c.RetryToken
	}
	return cmp.Or(c.Retries[subject], c.Retries[""])
}

// Stands reports whether the admin has not retried a failure's subject since it failed.
func (c *Class) Stands(failure Failure) bool {
	return failure.RetryToken == c.RetryTokenFor(failure.Subject)
}

// SettingsIndex gives the position of an id in Settings, or -1.
func (c *Class) SettingsIndex(id string) int {
	return slices.IndexFunc(c.Settings, func(release Release) bool { return release.Subject == id })
}

// Describe words a version or an id of settings for a message.
func (c *Class) Describe(subject string) string {
	if c.SettingsIndex(subject) >= 0 {
		return "settings " + subject
	}
	return "version " + subject
}

// Obstacle says why the package or the shared objects of a version or of settings cannot be applied.
func (c *Class) Obstacle(subject string) *conditions.Obstacle {
	if obstacle := c.Shared.Refused[subject]; obstacle != nil {
		return obstacle
	}
	if invalid := c.Catalog.Packages[subject].Invalid; invalid != "" {
		return &conditions.Obstacle{Reason: v1alpha1.ReasonInvalidPackage, Message: invalid}
	}
	return nil
}

// Usable reports whether a version or id of settings is neither halted nor refused.
func (c *Class) Usable(subject string) bool { return !c.Halted(subject) && c.Obstacle(subject) == nil }

// ReleasedVersions lists those that are offered, have reached a first wave and are not halted, newest first.
func (c *Class) ReleasedVersions() []string { return slices.Compact(c.released(c.Versions)) }

// ReleasedSettings does the same for the ids of settings.
func (c *Class) ReleasedSettings() []string { return c.released(c.Settings) }

func (c *Class) released(releases []Release) (subjects []string) {
	for _, release := range slices.Backward(releases) {
		if release.Offered && release.Started() && !c.Halted(release.Subject) {
			subjects = append(subjects, release.Subject)
		}
	}
	return subjects
}
