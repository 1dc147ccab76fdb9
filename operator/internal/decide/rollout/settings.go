package rollout

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// rememberedSettings bounds the settings that are kept besides those that are still needed.
const rememberedSettings = 8

// offerSettings puts the class's present settings last in the list.
func (d *decider) offerSettings() {
	if d.Settings == "" {
		return
	}
	running := d.oldestRunning() != ""
	d.next.Recovering = d.next.Recovering || (running && len(d.next.Settings) == 0)

	// While nothing has run, there is nothing to protect.
	release := record.Release{
		Change:   record.Change{Kind: record.ChangeSettings, ID: d.Settings},
		Offered:  true,
		Complete: !running,
	}
	if i := d.next.SettingsIndex(d.Settings); i >= 0 {
		release = d.withoutWavesThatLeft(d.next.Settings[i], d.next.Settings[i+1:])
		d.next.Settings = slices.Delete(d.next.Settings, i, i+1)
	} else if d.next.Recovering {
		release.Populated = d.waveNames()
	}
	d.next.Settings = append(d.next.Settings, release)
	// A Context that was away when the record was lost may be the only one to run settings that are released.
	if d.next.Recovering || (running && len(d.next.ReleasedSettings()) == 0) {
		d.recoverSettings()
	}
	d.forgetOldSettings()
}

// withoutWavesThatLeft is for settings that the admin has gone back to. A wave that has had later
// settings may have taken versions that need those, so for that wave going back is a change like
// any other, and it must be earned again.
func (d *decider) withoutWavesThatLeft(release record.Release, later []record.Release) record.Release {
	left := func(wave string) bool {
		return slices.ContainsFunc(later, func(other record.Release) bool { return other.HasReached(wave) })
	}
	names := d.waveNames()
	if !slices.ContainsFunc(names, left) {
		return release
	}
	if d.oldestRunning() == "" {
		release.Complete, release.Reached = true, nil
		return release
	}
	release.Reached = slices.DeleteFunc(names, func(wave string) bool {
		return left(wave) || !release.HasReached(wave)
	})
	release.Complete = false
	return release
}

// recoverSettings works out again how far settings had come. Nobody can pin settings, so those that
// a Context runs must have reached its wave.
func (d *decider) recoverSettings() {
	names := d.waveNames()
	lastWave, allOnPresent := 0, true
	for _, member := range d.Members {
		if member.ReadyVersion != "" {
			lastWave = max(lastWave, slices.Index(names, member.Wave))
			allOnPresent = allOnPresent && member.Running.Settings == d.Settings
		}
	}
	for _, member := range d.Members {
		id, wave := member.Running.Settings, slices.Index(names, member.Wave)
		if id == "" || member.Unreported {
			continue
		}
		if d.next.SettingsIndex(id) < 0 {
			d.next.Settings = slices.Insert(d.next.Settings, 0, record.Release{
				Change:  record.Change{Kind: record.ChangeSettings, ID: id},
				Offered: true,
			})
		}
		switch release := &d.next.Settings[d.next.SettingsIndex(id)]; {
		case release.Complete:
		// Earlier settings that the last wave runs are also what a new Context in any wave should get.
		case allOnPresent || (id != d.Settings && wave >= lastWave):
			release.Complete, release.Reached, release.Populated = true, nil, nil
		case !release.HasReached(member.Wave):
			// The Context may have been a canary. If it has proved them, the first soak ends at once.
			if !release.Started() && d.wantsFirstSoak(d.waves[wave]) && !slices.ContainsFunc(d.Members,
				func(other Member) bool { return slices.Index(names, other.Wave) < wave }) {
				release.FirstSoak = d.newFirstSoak(*release, member.Wave)
			}
			release.Reached = append(slices.Clip(release.Reached), member.Wave)
		}
	}
	d.next.Recovering = slices.ContainsFunc(d.Members, func(member Member) bool {
		return member.Unreported || member.Rebuilding
	})
}

// forgetOldSettings keeps the newest few, those that the shared objects use, and those that a new
// Context in some wave would get.
func (d *decider) forgetOldSettings() {
	needed := []string{
		d.next.Shared.From.Settings,
		d.next.Shared.Good.Settings,
		d.settingsWhere(func(release record.Release) bool { return release.Complete }),
	}
	for _, wave := range d.waves {
		needed = append(needed, d.settingsIn(wave.Name))
	}
	var kept []record.Release
	for i, release := range d.next.Settings {
		if i >= len(d.next.Settings)-rememberedSettings || slices.Contains(needed, release.ID) {
			kept = append(kept, release)
		}
	}
	d.next.Settings = kept
}

// settingsIn gives the settings that a wave's Contexts get.
func (d *decider) settingsIn(wave string) string {
	return d.settingsWhere(func(release record.Release) bool { return release.HasReached(wave) })
}
