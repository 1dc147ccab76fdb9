package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Halted reports whether the change with an id is halted.
func (c *Class) Halted(id string) bool {
	halt, found := c.Halts[id]
	return found && !halt.Lifted
}

// HaltedIDs lists the halted changes by the time of their halt, and then by version.
func (c *Class) HaltedIDs() []string {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(c.Halts)), func(id string) bool { return !c.Halted(id) })
	slices.SortFunc(ids, func(a, b string) int {
		return cmp.Or(c.Halts[a].At.Compare(c.Halts[b].At), channel.Compare(a, b), cmp.Compare(a, b))
	})
	return ids
}

// Release is the progress of a change through the waves. A version has one for each channel.
type Release struct {
	Change
	Channel string `json:"channel,omitempty"`
	// Offered is false for a version that is remembered but no longer listed or allowed.
	Offered bool `json:"offered,omitempty"`
	// Since is when the class heard of a scoped change.
	Since time.Time `json:"since,omitzero"`
	// Reached names the waves reached so far, and Complete stands for all, present and future.
	Reached  []string `json:"reached,omitempty"`
	Complete bool     `json:"complete,omitempty"`
	// Populated names the waves that have had a Context since the rollout began. Such a wave must
	// prove the subject, even if it is empty by now.
	Populated []string `json:"populated,omitempty"`
	// Woken names the sleeping Contexts that were chosen to prove the subject for their wave.
	Woken []string `json:"woken,omitempty"`
	// FirstSoak is set while a wave that has been reached waits for one of its Contexts to prove the change.
	FirstSoak *FirstSoak `json:"firstSoak,omitempty"`
	// Exercised is true once a soak could have shown that the controller does not do its work.
	Exercised bool `json:"exercised,omitempty"`
	// Doubts says, by wave, why a soak has ended in doubt there. Nobody changes it.
	Doubts map[string]string `json:"doubts,omitempty"`
}

// FirstSoak is the implicit wave of one Context that goes before a wave without a soak. Nobody changes it.
type FirstSoak struct {
	Wave string `json:"wave"`
	// Canaries are the Contexts that were chosen, the latest last.
	Canaries []Canary `json:"canaries,omitempty"`
	// Unproved is true once no further canary is to be had, so that the wave needs an approval.
	Unproved bool `json:"unproved,omitempty"`
	// OpenToEmpty is true once a canary without ready objects has passed, which is enough for those that have none.
	OpenToEmpty bool `json:"openToEmpty,omitempty"`
	// ApprovedBefore is true if the wave's approval was there before any canary, and so says nothing about them.
	ApprovedBefore bool `json:"approvedBefore,omitempty"`
}

// Canary is a Context that Stagger has chosen to take a change alone.
type Canary struct {
	Namespace string `json:"namespace"`
	// Since is when the wait for its swap, or else for its soak, began. It is zero while the Context cannot go on.
	Since time.Time `json:"since,omitzero"`
	// Began is true once it has taken the change, from when on it counts as one of the tries.
	Began bool `json:"began,omitempty"`
}

// Namespaces names the canaries. f may be nil.
func (f *FirstSoak) Namespaces() (names []string) {
	for _, canary := range cmp.Or(f, &FirstSoak{}).Canaries {
		names = append(names, canary.Namespace)
	}
	return names
}

// IsCanary reports whether a namespace is the one that may take the change now. f may be nil.
func (f *FirstSoak) IsCanary(namespace string) bool {
	return f != nil && len(f.Canaries) > 0 && f.Canaries[len(f.Canaries)-1].Namespace == namespace
}

// Tried names the canaries that have taken the change. f may be nil.
func (f *FirstSoak) Tried() (names []string) {
	for _, canary := range cmp.Or(f, &FirstSoak{}).Canaries {
		if canary.Began {
			names = append(names, canary.Namespace)
		}
	}
	return names
}

// InFirstSoak reports whether only canaries of a wave may take the change.
func (r Release) InFirstSoak(wave string) bool { return r.FirstSoak != nil && r.FirstSoak.Wave == wave }

// ReleaseOf gives the progress of a change, which for a version is that in a channel, or nil.
func (c *Class) ReleaseOf(id, channel string) *Release {
	for _, releases := range [][]Release{c.Versions, c.Settings, c.Scoped} {
		for i, release := range releases {
			if release.Offered && release.ID == id && (release.Channel == "" || release.Channel == channel) {
				return &releases[i]
			}
		}
	}
	return nil
}

// HasReached reports whether the wave's Contexts may take the subject.
func (r Release) HasReached(wave string) bool { return r.Complete || slices.Contains(r.Reached, wave) }

// Started reports whether the first wave has been reached.
func (r Release) Started() bool { return r.Complete || len(r.Reached) > 0 }

// Halt is what is known about a halted change.
type Halt struct {
	Kind    ChangeKind `json:"kind"`
	Message string     `json:"message"`
	At      time.Time  `json:"at,omitzero"`
	// Settings are those that a version must not run with. They are empty for any other kind.
	Settings []string `json:"settings,omitempty"`
	// Lifted is true while the class has other settings than those.
	Lifted bool `json:"lifted,omitempty"`
}

// HaltedWith reports whether a version must not be taken with the given settings.
func (c *Class) HaltedWith(version, settings string) bool {
	return c.Halted(version) || slices.Contains(c.Halts[version].Settings, settings)
}

// RetryTokenFor changes whenever the admin retries the subject.
func (c *Class) RetryTokenFor(subject string) string {
	if len(c.Retries) == 0 {
		return c.RetryToken
	}
	if token, alone := c.Retries[subject]; alone {
		return token
	}
	return c.Retries[""]
}

// Stands reports whether the admin has not retried an outcome's change since it failed.
func (c *Class) Stands(outcome Outcome) bool {
	return outcome.RetryToken == c.RetryTokenFor(outcome.ID)
}

// ScopedRelease gives the progress of a scoped change, or nil if it has none.
func (c *Class) ScopedRelease(id string) *Release {
	if i := slices.IndexFunc(c.Scoped, func(release Release) bool { return release.ID == id }); i >= 0 {
		return &c.Scoped[i]
	}
	return nil
}

// ChangeWithID gives the admin's change that has an id. One that the class does not list is a
// version, since a pin may name any.
func (c *Class) ChangeWithID(id string) Change {
	if release := c.ScopedRelease(id); release != nil {
		return release.Change
	}
	if c.SettingsIndex(id) >= 0 {
		return Change{Kind: ChangeSettings, ID: id}
	}
	return Change{Kind: cmp.Or(c.Halts[id].Kind, ChangeVersion), ID: id}
}

// SettingsIndex gives the position of an id in Settings, or -1.
func (c *Class) SettingsIndex(id string) int {
	return slices.IndexFunc(c.Settings, func(release Release) bool { return release.ID == id })
}

// Describe words the change with an id for a message.
func (c *Class) Describe(id string) string { return c.ChangeWithID(id).String() }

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
		if release.Offered && release.Started() && !c.Halted(release.ID) {
			subjects = append(subjects, release.ID)
		}
	}
	return subjects
}
