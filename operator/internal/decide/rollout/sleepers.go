package rollout

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// maxWoken is how many sleepers of a wave are woken to prove a release.
const maxWoken = 3

// proveAmongSleepers is for a wave in which nobody who is awake has proved the release or is about
// to. A wave without a soak asks for no proof of sleepers, unless the release has failed in it.
func (d *decider) proveAmongSleepers(release *record.Release, wave v1alpha1.Wave, counts *waveCounts) {
	if release.Complete || !release.HasReached(wave.Name) || d.next.Halted(release.ID) || counts.waiting() ||
		len(release.FirstSoak.Tried()) > 0 || !AllReported(d.Members) {
		return
	}
	// A sleeper with objects can show what a soak without any could not.
	showsMore := policy.Duration(wave.Soak) > 0 && d.lacksExercise(release) &&
		slices.ContainsFunc(counts.sleepers, func(sleeper Member) bool { return sleeper.Objects > 0 })
	if len(counts.soakedWith) > 0 && !showsMore {
		return
	}
	if policy.Duration(wave.Soak) == 0 && len(counts.unable) == 0 {
		for _, sleeper := range counts.sleepers {
			counts.addProof(sleeper.Running.Without(release.ID))
		}
		return
	}
	if counts.woken > 0 {
		return // they have proved nothing, and an admin decides
	}
	// Those with the most objects give the checks the most to look at.
	able := slices.DeleteFunc(slices.Clone(counts.sleepers), func(sleeper Member) bool { return !sleeper.Trying })
	slices.SortStableFunc(able, func(a, b Member) int { return cmp.Compare(b.Objects, a.Objects) })
	for _, sleeper := range able[:min(len(able), maxWoken)] {
		release.Woken = append(slices.Clip(release.Woken), sleeper.Namespace)
		counts.soaking = append(counts.soaking, sleeper.Namespace)
	}
}

// lastWaveAwaitsSleepers keeps a release that has reached every wave from being complete, because
// no sleeper is woken for a complete one.
func (d *decider) lastWaveAwaitsSleepers(p *progress) bool {
	last := len(d.waves) - 1
	counts := p.counts[last]
	return policy.Duration(d.waves[last].Soak) > 0 && len(counts.soakedWith) == 0 && counts.asleep+counts.woken > 0 &&
		(counts.waiting() || !AllReported(d.Members))
}
