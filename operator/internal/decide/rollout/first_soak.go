package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is the implicit wave: where no soak comes first, one Context takes a change alone. The admin
// did not choose that tenant, so nothing that it does may decide for the others.

// maxCanaries is how many Contexts try a change in turn before an admin must decide.
const maxCanaries = 3

// beginFirstSoak is for a wave that a release has just reached.
func (d *decider) beginFirstSoak(p *progress, wave int) {
	affected := func(counts waveCounts) bool { return counts.total > counts.unaffected }
	earlier := p.release.FirstSoak
	isFirst := !slices.ContainsFunc(p.counts[:wave], affected) || (earlier != nil && len(earlier.Tried()) == 0)
	if isFirst && p.counts[wave].total > 0 && d.wantsFirstSoak(d.waves[wave]) {
		p.release.FirstSoak = &record.FirstSoak{Wave: d.waves[wave].Name}
	} else if len(earlier.Tried()) > 0 {
		p.release.FirstSoak = nil // only an approval has got the release this far
	}
}

// wantsFirstSoak is false too while no controller has worked yet, since there is nothing to protect.
func (d *decider) wantsFirstSoak(wave v1alpha1.Wave) bool {
	return policy.Duration(wave.Soak) == 0 && policy.FirstSoak(d.Class) > 0 &&
		slices.ContainsFunc(d.Members, func(member Member) bool { return member.ReadyVersion != "" || member.Asleep })
}

// dropVoidFirstSoak ends one that an edit of the class has made pointless, or whose wave must be earned again.
func (d *decider) dropVoidFirstSoak(release *record.Release) {
	if release.FirstSoak != nil && !slices.ContainsFunc(d.waves, func(wave v1alpha1.Wave) bool {
		return release.InFirstSoak(wave.Name) && slices.Contains(release.Reached, wave.Name) && d.wantsFirstSoak(wave)
	}) {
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
	busy := d.followCanary(p, wave)
	if busy && stage.Canaries[len(stage.Canaries)-1].Began {
		return
	}
	candidates := d.candidates(p, wave, busy)
	hasProof := d.hasFirstProof(p, wave, candidates)
	if hasProof {
		// Only a Context with objects can add to what is known.
		candidates = d.unexercised(p, candidates)
	}
	exhausted := len(stage.Tried()) >= maxCanaries
	switch counts := p.counts[wave]; {
	case (hasProof && len(candidates) == 0) || (counts.updated == counts.total && p.release.Kind.IsPaired()):
		p.release.FirstSoak = nil
	case busy || len(candidates) == 0:
	case exhausted && policy.Approved(d.Class, stage.Wave, p.release.ID):
		p.release.FirstSoak = nil
	case exhausted:
		stage.Unproved = true
		p.waits[wave] = forProof(d.whyUnproved(p, wave))
	case d.isCounting():
		p.waits[wave] = forWave("the managed objects to be listed, in order to choose a canary")
	default:
		d.chooseCanary(p, candidates)
		d.followCanary(p, wave)
	}
}

// hasFirstProof also asks that settings have run with the version that those who wait will run them with.
func (d *decider) hasFirstProof(p *progress, wave int, candidates []Member) bool {
	var partners []string
	if p.release.Kind == record.ChangeSettings && slices.ContainsFunc(candidates, Member.followsChannel) {
		partners = d.versionsIn(wave)
	}
	return slices.ContainsFunc(p.counts, func(counts waveCounts) bool {
		return slices.ContainsFunc(counts.evidence, func(evidence soakEvidence) bool {
			return evidence.Doubt == "" && (len(partners) == 0 || slices.Contains(partners, evidence.partner))
		})
	})
}

// whyUnproved says what became of each canary.
func (d *decider) whyUnproved(p *progress, wave int) string {
	var fates []string
	for _, namespace := range p.release.FirstSoak.Tried() {
		fate := "it did not finish"
		if member, found := d.member(namespace); !found {
			fate = "it is gone"
		} else if outcome := member.Outcomes.Of(p.release.ID); outcome != nil {
			fate = "it was rolled back"
		} else if evidence := member.Evidence.About(p.release.ID); evidence != nil {
			fate = cmp.Or(evidence.Doubt, "it had no ready object, or ran another version")
		} else if member.SkipReason != "" {
			fate = "it is " + member.SkipReason
		}
		fates = append(fates, fmt.Sprintf("%s (%s)", namespace, fate))
	}
	return fmt.Sprintf("no canary of wave %s has proved it: %s", d.waves[wave].Name, policy.Some(fates))
}
