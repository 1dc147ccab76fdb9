package rollout

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// progress is one release on its way through the waves.
type progress struct {
	release *record.Release
	counts  []waveCounts
	// newest is true for the newest version of a channel, and for the class's present settings.
	newest bool
	// gates has, for each wave that is not reached, what keeps the release out.
	gates []gate
	// stopped is true once a wave has been found that the release cannot enter.
	stopped bool
}

// gate is what a wave waits for. It is open if that is empty.
type gate struct {
	waitingFor string
	// approvable is true if an approval would open it, and unproved if that is needed for want of proof.
	approvable, unproved bool
}

// advance lets each release into every wave that it has earned, and describes those that matter:
// the newest of each channel, any other that somebody waits for, and settings that are not through.
func (d *decider) advance(valid bool) (rollouts []v1alpha1.RolloutStatus) {
	all := d.releasesUnderWay()
	for wave := range d.waves {
		d.enterWave(all, wave, valid)
	}
	for _, p := range all {
		if !p.stopped && !d.lastWaveAwaitsSleepers(p) {
			p.release.Complete, p.release.Reached, p.release.Populated, p.release.Woken = true, nil, nil, nil
		}
		status := d.describe(p)
		awaited := status.State == v1alpha1.RolloutProgressing && slices.ContainsFunc(p.counts, waveCounts.waiting)
		if awaited || (p.newest && (!p.release.IsSettings() || status.State != v1alpha1.RolloutComplete)) {
			rollouts = append(rollouts, status)
		}
	}
	return rollouts
}

// releasesUnderWay gives the versions, newest first, and then the class's present settings.
func (d *decider) releasesUnderWay() (all []*progress) {
	targets := d.targetsAmong(func(release record.Release) bool { return !d.next.Halted(release.Subject) })
	add := func(release *record.Release, newest bool) {
		p := &progress{release: release, newest: newest, counts: d.count(*release, targets), gates: make([]gate, len(d.waves))}
		for i, wave := range d.waves {
			if p.counts[i].total > 0 && !release.Complete && !slices.Contains(release.Populated, wave.Name) {
				release.Populated = append(slices.Clip(release.Populated), wave.Name)
			}
			d.proveAmongSleepers(release, wave, &p.counts[i])
		}
		all = append(all, p)
	}
	seen := map[string]bool{}
	for i, release := range slices.Backward(d.next.Versions) {
		if release.Offered && (!release.Complete || !seen[release.Channel]) {
			add(&d.next.Versions[i], !seen[release.Channel])
			seen[release.Channel] = true
		}
	}
	if last := len(d.next.Settings) - 1; last >= 0 {
		add(&d.next.Settings[last], true)
	}
	return all
}

// enterWave lets the releases into the wave at a position, as far as they may go in. A version and
// settings that were proved only together go in together.
func (d *decider) enterWave(all []*progress, wave int, valid bool) {
	name := d.waves[wave].Name
	var candidates []*progress
	settings := []string{d.settingsIn(name)}
	for _, p := range all {
		if p.release.HasReached(name) {
			continue
		}
		if p.gates[wave] = d.gateBefore(p, wave, valid); p.gates[wave].waitingFor != "" {
			p.stopped = true
			continue
		}
		if candidates = append(candidates, p); p.release.IsSettings() {
			settings = append(settings, p.release.Subject)
		}
	}
	// The settings come last, so they are judged by the versions that have just gone in.
	for _, p := range candidates {
		partners := settings
		if p.release.IsSettings() {
			partners = d.versionsIn(wave)
		}
		if p.gates[wave] = d.pairGate(p, wave, partners); p.gates[wave].waitingFor != "" {
			p.stopped = true
		} else {
			p.release.Reached = append(slices.Clip(p.release.Reached), name)
		}
	}
}

// gateBefore says what keeps a release out of a wave, whatever it would run with there.
func (d *decider) gateBefore(p *progress, wave int, valid bool) gate {
	switch {
	case d.next.Halted(p.release.Subject):
		return gate{waitingFor: "a retry or a newer release"}
	case p.stopped:
		return gate{waitingFor: "earlier waves"}
	case !valid:
		return gate{waitingFor: "the class to be corrected"}
	case wave > 0 && !AllReported(d.Members):
		return gate{waitingFor: "every Context to be looked at"}
	}
	if earlier := slices.IndexFunc(p.counts[:wave], waveCounts.waiting); earlier >= 0 {
		return gate{waitingFor: "wave " + d.waves[earlier].Name}
	}
	if d.needsProof(p, wave) && len(p.counts[wave-1].soakedWith) == 0 {
		if soaking := p.counts[wave-1].soakingUnawaited; len(soaking) > 0 {
			return gate{waitingFor: fmt.Sprintf("wave %s to prove it, by the soak of %s", d.waves[wave-1].Name, policy.Some(soaking))}
		}
		return gate{fmt.Sprintf("approval, because no Context of wave %s has proved it", d.waves[wave-1].Name), true, true}
	}
	if d.waves[wave].Approval == v1alpha1.ApprovalManual && !policy.Approved(d.Class, d.waves[wave].Name, p.release.Subject) {
		return gate{"approval", true, false}
	}
	return gate{}
}

// needsProof reports whether the wave before this one must have soaked the release.
func (d *decider) needsProof(p *progress, wave int) bool {
	return wave > 0 && slices.Contains(p.release.Populated, d.waves[wave-1].Name) && !policy.Approved(d.Class, d.waves[wave].Name, p.release.Subject)
}

// pairGate keeps a release out of a wave where it would run with none of the partners, which are
// settings for a version and versions for settings, that it was soaked with.
func (d *decider) pairGate(p *progress, wave int, partners []string) gate {
	partners = slices.DeleteFunc(slices.Clone(partners), func(partner string) bool { return partner == "" })
	if !d.needsProof(p, wave) || len(partners) == 0 ||
		slices.ContainsFunc(p.counts[wave-1].soakedWith, func(other string) bool { return slices.Contains(partners, other) }) {
		return gate{}
	}
	return gate{fmt.Sprintf("approval, because no Context of wave %s has proved it together with %s", d.waves[wave-1].Name, d.next.Describe(partners[0])), true, true}
}

// versionsIn lists the versions that the Contexts without a pin get in a wave. If the wave has no
// such Context, those of the next wave that has one stand in.
func (d *decider) versionsIn(wave int) (versions []string) {
	name := d.waves[wave].Name
	targets := d.targetsAmong(func(release record.Release) bool { return release.HasReached(name) && d.next.Usable(release.Subject) })
	for _, later := range d.waves[wave:] {
		for _, member := range d.Members {
			if member.Wave != later.Name || member.Request.Version != "" {
				continue
			}
			if target := targets.of(member); !slices.Contains(versions, target) {
				versions = append(versions, target)
			}
		}
		if len(versions) > 0 {
			break
		}
	}
	return versions
}
