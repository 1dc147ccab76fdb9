package version

import (
	"iter"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Follower is the rule for a Context that follows a range or a whole channel: it takes the highest
// version that matches, and never moves down by itself.
type Follower struct {
	wanted, allowed channel.Range
	// Floor is the running version if that may stay, and else empty.
	Floor string
}

// Follow gives the Follower for a range, the class's allowedVersions, and the version that runs, if any.
func Follow(wanted, allowed channel.Range, running string) Follower {
	f := Follower{wanted: wanted, allowed: allowed}
	if f.Matches(running) {
		f.Floor = running
	}
	return f
}

// Matches reports whether both the tenant and the class accept a version.
func (f Follower) Matches(version string) bool {
	return f.wanted.Contains(version) && f.allowed.Contains(version)
}

// IsUpgrade reports whether a version is above the floor.
func (f Follower) IsUpgrade(version string) bool { return channel.Compare(version, f.Floor) > 0 }

// Target gives the version that the Context ends up on, or "" if none matches.
func (f Follower) Target(newestFirst iter.Seq[string]) string {
	for version := range newestFirst {
		if !f.IsUpgrade(version) {
			break
		}
		if f.Matches(version) {
			return version
		}
	}
	return f.Floor
}

// NewestFirst goes through ascending versions from the end.
func NewestFirst(ascending []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, version := range slices.Backward(ascending) {
			if !yield(version) {
				return
			}
		}
	}
}

// Offered goes through the versions that a class offers and that pass the filter, newest first.
func Offered(state *record.Class, filter func(record.Release) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, release := range slices.Backward(state.Versions) {
			if release.Offered && filter(release) && !yield(release.ID) {
				return
			}
		}
	}
}
