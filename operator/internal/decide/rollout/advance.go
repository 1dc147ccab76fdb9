package rollout

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// progress is one release on its way through the waves.
type progress struct {
	release *record.Release
	counts  []waveCounts
	// newest is true for the newest version of a channel, and for the class's present settings.
	newest bool
	// waits has, for each wave that is not reached or is in its first soak, what keeps the release out.
	waits []*conditions.Obstacle
	// stopped is true once a wave has been found that the release cannot enter.
	stopped bool
}

// forWave gives an obstacle whose message says what a wave waits for.
func forWave(what string) *conditions.Obstacle {
	return conditions.Waiting(v1alpha1.ReasonWaitingForWave, what)
}

// reasonUnproved marks an approval that is needed only because earlier waves gave no proof.
const reasonUnproved = "Unproved"

// forProof gives an obstacle that an approval would remove in place of the proof that is missing.
func forProof(why string) *conditions.Obstacle {
	return conditions.Waiting(reasonUnproved, "approval, because "+why)
}

// before gives the wave that must prove the release for the one at a position, or -1. A scoped change
// passes over the waves that it does not concern.
func (d *decider) before(p *progress, wave int) int {
	before := wave - 1
	for before >= 0 && p.release.Kind.IsScoped() && !slices.Contains(p.release.Populated, d.waves[before].Name) {
		before--
	}
	return before
}

// advance lets each release into every wave that it has earned, and describes those that matter:
// the newest of each channel, any other that somebody waits for, and other changes that are not through
// or have failed somewhere.
func (d *decider) advance(valid bool) (rollouts []v1alpha1.RolloutStatus) {
	all := d.releasesUnderWay()
	for wave := range d.waves {
		d.enterWave(all, wave, valid)
		for _, p := range all {
			d.followFirstSoak(p, wave)
			d.proveAmongSleepers(p.release, d.waves[wave], &p.counts[wave])
		}
	}
	for _, p := range all {
		// A scoped change may yet come to concern another wave.
		if r := p.release; !p.stopped && r.Kind.IsPaired() && r.FirstSoak == nil && !d.lastWaveAwaitsSleepers(p) {
			r.Complete, r.Reached, r.Populated, r.Woken, r.Doubts, r.Exercised = true, nil, nil, nil, nil, false
		}
		status := d.describe(p)
		awaited := status.State == v1alpha1.RolloutProgressing && slices.ContainsFunc(p.counts, waveCounts.waiting)
		remarkable := status.State != v1alpha1.RolloutComplete ||
			slices.ContainsFunc(p.counts, func(counts waveCounts) bool { return len(counts.failed) > 0 })
		if awaited || (p.newest && (p.release.Kind == record.ChangeVersion || remarkable)) {
			rollouts = append(rollouts, status)
		}
	}
	return rollouts
}

// releasesUnderWay gives the versions, newest first, then the class's settings, and then the scoped changes.
func (d *decider) releasesUnderWay() (all []*progress) {
	targets := d.targetsAmong(func(release record.Release) bool { return !d.next.Halted(release.ID) })
	add := func(release *record.Release, newest bool) {
		d.dropVoidFirstSoak(release)
		p := &progress{
			release: release,
			newest:  newest,
			counts:  d.count(*release, targets),
			waits:   make([]*conditions.Obstacle, len(d.waves)),
		}
		for i, wave := range d.waves {
			if p.counts[i].total > p.counts[i].examining && !release.Complete &&
				!slices.Contains(release.Populated, wave.Name) {
				release.Populated = append(slices.Clip(release.Populated), wave.Name)
			}
		}
		d.keepEvidence(p)
		all = append(all, p)
	}
	seen := map[string]bool{}
	for i, release := range slices.Backward(d.next.Versions) {
		if release.Offered && (!release.Complete || !seen[release.Channel]) {
			add(&d.next.Versions[i], !seen[release.Channel])
			seen[release.Channel] = true
		}
	}
	// Earlier settings enter no further wave, but Contexts fall back on them if the present ones are halted.
	for i, release := range slices.Backward(d.next.Settings) {
		if present := i == len(d.next.Settings)-1; present || release.FirstSoak != nil {
			add(&d.next.Settings[i], present)
			all[len(all)-1].stopped = !present
		}
	}
	for i := range d.next.Scoped {
		add(&d.next.Scoped[i], true)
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
		// A scoped change may come to concern an earlier wave after it has passed over that.
		if p.release.Kind.IsScoped() && slices.ContainsFunc(p.counts[:wave], waveCounts.waiting) {
			p.release.Reached = slices.DeleteFunc(slices.Clone(p.release.Reached),
				func(n string) bool { return n == name })
		}
		if p.release.HasReached(name) || (p.release.Kind.IsScoped() && p.counts[wave].wanting == 0) {
			continue
		}
		p.waits[wave] = d.obstacleBefore(p, wave, valid)
		if p.waits[wave] != nil {
			p.stopped = true
			continue
		}
		candidates = append(candidates, p)
		if p.release.Kind == record.ChangeSettings {
			settings = append(settings, p.release.ID)
		}
	}
	// The settings come after the versions, so they are judged by those that have just gone in.
	for _, p := range candidates {
		switch p.release.Kind {
		case record.ChangeVersion:
			p.waits[wave] = d.obstacleOfPair(p, wave, settings)
		case record.ChangeSettings:
			p.waits[wave] = d.obstacleOfPair(p, wave, d.versionsIn(wave))
		}
		if p.waits[wave] != nil {
			p.stopped = true
		} else {
			p.release.Reached = append(slices.Clip(p.release.Reached), name)
			d.beginFirstSoak(p, wave)
		}
	}
}

// obstacleBefore says what keeps a release out of a wave, whatever it would run with there.
func (d *decider) obstacleBefore(p *progress, wave int, valid bool) *conditions.Obstacle {
	switch {
	case d.next.Halted(p.release.ID):
		return forWave("a retry or a newer release")
	case p.stopped:
		return forWave("earlier waves")
	case !valid:
		return forWave("the class to be corrected")
	case wave > 0 && !AllReported(d.Members):
		return forWave("every Context to be looked at")
	}
	if earlier := slices.IndexFunc(p.counts[:wave], waveCounts.waiting); earlier >= 0 {
		return forWave("wave " + d.waves[earlier].Name)
	}
	if obstacle := d.obstacleToPassingOver(p, wave); obstacle != nil {
		return obstacle
	}
	if policy.Approved(d.Class, d.waves[wave].Name, p.release.ID) {
		return nil
	}
	before := d.before(p, wave)
	unproved := d.needsProof(p, wave) && len(p.counts[before].soakedWith) == 0
	if unproved && len(p.counts[before].soakingUnawaited) > 0 {
		return forWave(fmt.Sprintf("wave %s to prove it, by the soak of %s",
			d.waves[before].Name, policy.Some(p.counts[before].soakingUnawaited)))
	}
	for _, earlier := range p.counts[:wave] {
		if len(earlier.unsettled) > 0 {
			return forProof(fmt.Sprintf(
				"it failed in %s, and nothing has shown yet whether the change is to blame",
				policy.Some(earlier.unsettled)))
		}
	}
	if obstacle := d.missingEvidence(p, wave); obstacle != nil {
		return obstacle
	}
	if unproved {
		if away := p.counts[before].provedButAway; len(away) > 0 {
			return forProof(fmt.Sprintf("it has passed its soak in wave %s, but that counts only while the Context "+
				"takes part in the rollout, and %s", d.waves[before].Name, policy.Few(away)))
		}
		return forProof(fmt.Sprintf("no Context of wave %s has proved it", d.waves[before].Name))
	}
	if policy.AsksApproval(d.waves[wave], *p.release) {
		return conditions.Waiting(v1alpha1.ReasonWaitingForApproval, "approval")
	}
	return nil
}

// needsProof reports whether the wave before this one must have soaked the release.
func (d *decider) needsProof(p *progress, wave int) bool {
	before := d.before(p, wave)
	return before >= 0 && slices.Contains(p.release.Populated, d.waves[before].Name) &&
		(p.counts[before].total > 0 || !d.waves[before].Optional) &&
		!policy.Approved(d.Class, d.waves[wave].Name, p.release.ID)
}

// obstacleOfPair keeps a release out of a wave where it would run with none of the partners, which are
// settings for a version and versions for settings, that it was soaked with.
func (d *decider) obstacleOfPair(p *progress, wave int, partners []string) *conditions.Obstacle {
	partners = slices.DeleteFunc(slices.Clone(partners), func(partner string) bool { return partner == "" })
	isPartner := func(other string) bool { return slices.Contains(partners, other) }
	if !d.needsProof(p, wave) || len(partners) == 0 || slices.ContainsFunc(p.counts[wave-1].soakedWith, isPartner) {
		return nil
	}
	return forProof(fmt.Sprintf("no Context of wave %s has proved it together with %s",
		d.waves[wave-1].Name, d.next.Describe(partners[0])))
}

// versionsIn lists the versions that the Contexts without a pin get in a wave. If the wave has no
// such Context, those of the next wave that has one stand in.
func (d *decider) versionsIn(wave int) (versions []string) {
	name := d.waves[wave].Name
	targets := d.targetsAmong(func(release record.Release) bool {
		passedOver := release.InFirstSoak(name) && release.FirstSoak.Unproved
		return release.HasReached(name) && d.next.Usable(release.ID) && !passedOver
	})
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
