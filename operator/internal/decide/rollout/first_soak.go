package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is the implicit wave: where no soak comes first, one Context takes a change alone. The admin
// did not choose that tenant, so nothing that it does may decide for the others.

// maxCanaries is how many Contexts try a change in turn before an admin must decide.
const maxCanaries = 3

func (d *decider) newFirstSoak(release record.Release, wave string) *record.FirstSoak {
	return &record.FirstSoak{Wave: wave, ApprovedBefore: policy.Approved(d.Class, wave, release.ID)}
}

// beginFirstSoak is for a wave that a release has just reached.
func (d *decider) beginFirstSoak(p *progress, wave int) {
	isFirst := !slices.ContainsFunc(p.counts[:wave], func(counts waveCounts) bool { return counts.affected > 0 })
	switch earlier := p.release.FirstSoak; {
	case isFirst && p.counts[wave].total > 0 && d.wantsFirstSoak(d.waves[wave]):
		p.release.FirstSoak = d.newFirstSoak(*p.release, d.waves[wave].Name)
	case len(earlier.Tried()) > 0 && !earlier.OpenToEmpty:
		p.release.FirstSoak = nil // only an approval has got the release past those canaries
	}
}

// wantsFirstSoak is false too while no controller has worked yet, since there is nothing to protect.
func (d *decider) wantsFirstSoak(wave v1alpha1.Wave) bool {
	return policy.Duration(wave.Soak) == 0 && policy.FirstSoak(d.Class) > 0 &&
		slices.ContainsFunc(d.Members, func(member Member) bool { return member.ReadyVersion != "" || member.Asleep })
}

// dropVoidFirstSoak ends one that an edit of the class has made pointless. If the edit has put a new wave
// in front of it, its own wave must be earned again.
func (d *decider) dropVoidFirstSoak(release *record.Release) {
	if release.FirstSoak == nil {
		return
	}
	names := d.waveNames()
	at := slices.Index(names, release.FirstSoak.Wave)
	isNew := func(name string) bool { return !slices.Contains(release.Reached, name) }
	if at >= 0 && release.Kind.IsPaired() && slices.ContainsFunc(names[:at], isNew) {
		release.Reached = slices.DeleteFunc(slices.Clone(release.Reached), func(name string) bool {
			return slices.Contains(names[at:], name)
		})
	}
	if at < 0 || isNew(names[at]) || !d.wantsFirstSoak(d.waves[at]) {
		release.FirstSoak = nil
	}
}

// followFirstSoak waits for the canary. Once that is done it opens the wave, or else chooses another.
func (d *decider) followFirstSoak(p *progress, wave int) {
	if !p.release.InFirstSoak(d.waves[wave].Name) || d.next.Halted(p.release.ID) {
		return
	}
	stage := *p.release.FirstSoak
	stage.Canaries = slices.Clone(stage.Canaries)
	p.release.FirstSoak = &stage
	if !AllReported(d.Members) {
		p.waits[wave] = forWave("every Context to be looked at")
		return
	}
	state := d.followCanary(p, wave)
	if state > canaryChosen {
		d.awaitCanary(p, wave, state)
		return
	}
	candidates, counts := d.candidates(p, wave, state), p.counts[wave]
	hasProof := d.hasFirstProof(p, wave, candidates)
	if hasProof {
		// Those who are away are asked about only once, so that they keep no watch running.
		mayEnd := !stage.OpenToEmpty || len(candidates) > 0 || len(counts.headed) == 0 || !d.lacksExercise(p.release)
		if mayEnd && len(d.unexercised(p, counts.headed)) == 0 {
			p.release.FirstSoak = nil
			return
		}
		candidates = d.unexercised(p, candidates)
		stage.OpenToEmpty = stage.OpenToEmpty || len(candidates) == 0
	}
	doubted := slices.ContainsFunc(counts.evidence, func(evidence soakEvidence) bool { return evidence.Doubt != "" })
	exhausted := len(stage.Tried()) >= maxCanaries && (len(candidates) > 0 || stage.Unproved)
	switch {
	case len(stage.Tried()) == 0 && counts.updated == counts.total && p.release.Kind.IsPaired():
		p.release.FirstSoak = nil // it has changed nothing, or there is nobody left to protect
	case state == canaryChosen:
		d.awaitCanary(p, wave, state)
	case exhausted || (len(candidates) == 0 && !hasProof && (doubted || stage.Unproved)):
		d.askAdmin(p, wave)
	case len(candidates) == 0:
	case d.askForCensus().Loading:
		p.waits[wave] = forWave("the managed objects to be listed, in order to choose a canary")
	default:
		d.chooseCanary(p, candidates, hasProof)
		d.awaitCanary(p, wave, d.followCanary(p, wave))
	}
}

// askAdmin is for a first soak that no canary is left for.
func (d *decider) askAdmin(p *progress, wave int) {
	stage := p.release.FirstSoak
	approved := policy.Approved(d.Class, stage.Wave, p.release.ID)
	stage.Unproved, stage.ApprovedBefore = true, stage.ApprovedBefore && approved
	switch {
	case stage.ApprovedBefore:
		p.waits[wave] = conditions.Stall(v1alpha1.ReasonRolloutFailed,
			d.whyUnproved(p)+", and the wave's approval was given before they tried it")
	case approved:
		p.release.FirstSoak = nil
	default:
		p.waits[wave] = forProof(d.whyUnproved(p))
	}
}

// hasFirstProof also asks that settings have run with the version that those who wait will run them with.
func (d *decider) hasFirstProof(p *progress, wave int, candidates []string) bool {
	var partners []string
	if p.release.Kind == record.ChangeSettings && slices.ContainsFunc(candidates, func(namespace string) bool {
		return d.member(namespace).followsChannel()
	}) {
		partners = d.versionsIn(wave)
	}
	return slices.ContainsFunc(p.counts, func(counts waveCounts) bool {
		return slices.ContainsFunc(counts.evidence, func(evidence soakEvidence) bool {
			return evidence.Doubt == "" && (len(partners) == 0 || slices.Contains(partners, evidence.partner))
		})
	})
}

// whyUnproved says what became of each canary.
func (d *decider) whyUnproved(p *progress) string {
	const maxFate = 130
	var fates []string
	for _, namespace := range p.release.FirstSoak.Tried() {
		member, fate := d.member(namespace), "it did not finish"
		switch outcome, evidence := member.Outcomes.Of(p.release.ID), member.Evidence.About(p.release.ID); {
		case member.Namespace == "":
			fate = "it is gone"
		case outcome != nil:
			fate = outcome.Message
		case evidence != nil:
			fate = cmp.Or(evidence.Doubt, "it had no ready object, or ran another version")
		case member.SkipReason != "":
			fate = "it is " + member.SkipReason
		}
		fates = append(fates, fmt.Sprintf("%s (%s)", namespace, conditions.Shorten(fate, maxFate)))
	}
	return fmt.Sprintf("no canary of wave %s has proved it: %s", p.release.FirstSoak.Wave, policy.Some(fates))
}
