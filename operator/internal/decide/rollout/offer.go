package rollout

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// rememberedVersions bounds how many versions that left a channel keep their progress, so that
// undoing an edit of the channel does not start over.
const rememberedVersions = 16

// offerVersions brings the list of releases in line with the channels and allowedVersions.
func (d *decider) offerVersions() {
	first := len(d.next.Versions) == 0
	allowed, _ := channel.ParseAllowed(d.Class.Spec.AllowedVersions)
	oldest := d.oldestRunning()

	var releases []record.Release
	for _, name := range slices.Compact(slices.Sorted(slices.Values(policy.Channels(d.Class)))) {
		listed := slices.DeleteFunc(slices.Clone(d.next.Catalog.Channels[name]), func(version string) bool {
			return !allowed.Contains(version)
		})
		var own []record.Release
		for _, release := range d.next.Versions {
			if release.Channel == name {
				release.Offered = slices.Contains(listed, release.Subject)
				own = append(own, release)
			}
		}
		for _, version := range listed {
			if !slices.ContainsFunc(own, func(release record.Release) bool { return release.Subject == version }) {
				// Where Contexts run already, the class has lost its record, and what is newer
				// than the oldest of them must prove itself again.
				complete := first && (oldest == "" || channel.Compare(version, oldest) <= 0)
				own = append(own, record.Release{Subject: version, Channel: name, Offered: true, Complete: complete})
			}
		}
		slices.SortFunc(own, byVersion)
		d.keepPredecessor(own, allowed)
		releases = append(releases, forgetOldest(own)...)
	}
	slices.SortFunc(releases, byVersion)
	d.next.Versions = releases
}

func byVersion(a, b record.Release) int {
	return cmp.Or(channel.Compare(a.Subject, b.Subject), cmp.Compare(a.Channel, b.Channel))
}

func (d *decider) oldestRunning() (oldest string) {
	for _, member := range d.Members {
		if member.ReadyVersion != "" && (oldest == "" || channel.Compare(member.ReadyVersion, oldest) < 0) {
			oldest = member.ReadyVersion
		}
	}
	return oldest
}

// keepPredecessor goes on offering the version that an admin replaced in a channel until its
// successor has reached every wave. New Contexts in later waves, and a halt, need it.
func (d *decider) keepPredecessor(releases []record.Release, allowed channel.Range) {
	usable := func(release record.Release) bool {
		return release.Complete && !d.next.Halted(release.Subject) && d.next.Shared.Refused[release.Subject] == nil
	}
	if slices.ContainsFunc(releases, func(release record.Release) bool { return release.Offered && usable(release) }) {
		return
	}
	replaced := false
	for i, release := range slices.Backward(releases) {
		if replaced && usable(release) && allowed.Contains(release.Subject) {
			releases[i].Offered = true
			return
		}
		replaced = replaced || release.Offered
	}
}

func forgetOldest(releases []record.Release) []record.Release {
	excess := -rememberedVersions
	for _, release := range releases {
		if !release.Offered {
			excess++
		}
	}
	return slices.DeleteFunc(releases, func(release record.Release) bool {
		if release.Offered {
			return false
		}
		excess--
		return excess >= 0
	})
}

// rememberedSettings bounds the settings that are kept besides those that shared objects use.
const rememberedSettings = 8

// offerSettings puts the class's present settings last. Going back to earlier ones keeps the
// progress that they had made.
func (d *decider) offerSettings() {
	settings := d.next.Settings
	if d.Settings == "" {
		return
	}
	release := record.Release{Subject: d.Settings, Offered: true}
	if i := slices.IndexFunc(settings, func(known record.Release) bool { return known.Subject == d.Settings }); i >= 0 {
		release = settings[i]
		settings = slices.Delete(settings, i, i+1)
	} else {
		release.Complete = d.isFirstSettings()
	}
	settings = append(settings, release)

	// Settings that a wave is yet to leave must stay, for its new Contexts.
	lastComplete := -1
	for i, known := range settings {
		if known.Complete && !d.next.Halted(known.Subject) && d.next.Shared.Refused[known.Subject] == nil {
			lastComplete = i
		}
	}
	var kept []record.Release
	for i, known := range settings {
		if i >= len(settings)-rememberedSettings || i == lastComplete || d.next.Shared.From.Has(known.Subject) || d.next.Shared.Good.Has(known.Subject) {
			kept = append(kept, known)
		}
	}
	d.next.Settings = kept
}

// isFirstSettings is true while nothing runs with other settings, so that there is nothing to protect.
func (d *decider) isFirstSettings() bool {
	if len(d.next.Settings) > 0 && d.oldestRunning() != "" {
		return false
	}
	return !slices.ContainsFunc(d.Members, func(member Member) bool {
		return member.ReadyVersion != "" && member.Running.Settings != "" && member.Running.Settings != d.Settings
	})
}

// Released lists the versions that are offered, have reached a first wave and are not halted,
// newest first.
func Released(class *record.Class) []string {
	return slices.Compact(released(class, class.Versions))
}

// ReleasedSettings does the same for the ids of settings.
func ReleasedSettings(class *record.Class) []string { return released(class, class.Settings) }

func released(class *record.Class, releases []record.Release) (subjects []string) {
	for _, release := range slices.Backward(releases) {
		if release.Offered && release.Started() && !class.Halted(release.Subject) {
			subjects = append(subjects, release.Subject)
		}
	}
	return subjects
}

// ChannelHeads lists each channel's newest released version, and its newest that has reached
// every wave.
func ChannelHeads(class *record.Class) (versions []string) {
	type head struct {
		channel  string
		complete bool
	}
	seen := map[head]bool{}
	for _, release := range slices.Backward(class.Versions) {
		if !release.Offered || !release.Started() || class.Halted(release.Subject) || seen[head{release.Channel, release.Complete}] {
			continue
		}
		versions = append(versions, release.Subject)
		// A version that cannot be used hides none.
		if pkg := class.Catalog.Packages[release.Subject]; class.Shared.Refused[release.Subject] == nil && !pkg.Unreachable {
			seen[head{release.Channel, false}], seen[head{release.Channel, release.Complete}] = true, true
		}
	}
	return slices.Compact(versions)
}
