package rollout

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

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
		unseen := sets.New(listed...)
		var own []record.Release
		for _, release := range d.next.Versions {
			if release.Channel == name {
				release.Offered = unseen.Has(release.ID)
				unseen.Delete(release.ID)
				own = append(own, release)
			}
		}
		for _, version := range listed {
			if unseen.Has(version) {
				// Where Contexts run already, the class has lost its record, and what is newer
				// than the oldest of them must prove itself again.
				complete := first && (oldest == "" || channel.Compare(version, oldest) <= 0)
				release := record.Release{
					Change:   record.Change{Kind: record.ChangeVersion, ID: version},
					Channel:  name,
					Offered:  true,
					Complete: complete,
				}
				if first && !complete {
					release.Populated = d.waveNames()
				}
				own = append(own, release)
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
	return cmp.Or(channel.Compare(a.ID, b.ID), cmp.Compare(a.Channel, b.Channel))
}

func (d *decider) oldestRunning() (oldest string) {
	consider := func(version string) {
		if version != "" && (oldest == "" || channel.Compare(version, oldest) < 0) {
			oldest = version
		}
	}
	for _, member := range d.Members {
		consider(member.ReadyVersion)
	}
	for _, version := range d.OrphanVersions {
		consider(version)
	}
	return oldest
}

// keepPredecessor goes on offering the version that an admin replaced in a channel until its
// successor has reached every wave. New Contexts in later waves, and a halt, need it.
func (d *decider) keepPredecessor(releases []record.Release, allowed channel.Range) {
	usable := func(release record.Release) bool {
		return release.Complete && d.next.Usable(release.ID)
	}
	if slices.ContainsFunc(releases, func(release record.Release) bool { return release.Offered && usable(release) }) {
		return
	}
	replaced := false
	for i, release := range slices.Backward(releases) {
		if replaced && usable(release) && allowed.Contains(release.ID) {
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

// ChannelHeads lists each channel's newest released version, and its newest that has reached
// every wave.
func ChannelHeads(class *record.Class) (versions []string) {
	type head struct {
		channel  string
		complete bool
	}
	seen := map[head]bool{}
	for _, release := range slices.Backward(class.Versions) {
		if !release.Offered || !release.Started() || class.Halted(release.ID) ||
			seen[head{release.Channel, release.Complete}] {
			continue
		}
		versions = append(versions, release.ID)
		// A version that cannot be used hides none.
		if pkg := class.Catalog.Packages[release.ID]; class.Shared.Refused[release.ID] == nil && !pkg.Unreachable {
			seen[head{release.Channel, false}], seen[head{release.Channel, release.Complete}] = true, true
		}
	}
	return slices.Compact(versions)
}

// waveNames is what a release counts as populated when the class has lost its record. Any wave may
// have had a Context that is gone by now.
func (d *decider) waveNames() []string {
	names := make([]string, len(d.waves))
	for i, wave := range d.waves {
		names[i] = wave.Name
	}
	return names
}
