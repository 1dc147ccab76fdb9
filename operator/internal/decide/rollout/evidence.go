package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// This file holds a release back where the soaks so far could not have shown a fault.

// censusRecheck is how often the managed objects are counted again while a decision rests on them.
const censusRecheck = 30 * time.Second

// askForCensus has the managed objects watched and counted. Until they are, the census is loading.
func (d *decider) askForCensus() checks.Census {
	if !policy.CheckIsOn(d.Class, v1alpha1.CheckObjects) {
		return checks.Census{}
	}
	d.needsCensus, d.wake = true, timing.Earliest(d.wake, d.now.Add(censusRecheck))
	return *cmp.Or(d.Census, &checks.Census{Loading: true})
}

// keepEvidence notes in the release what soaks have shown, since their Contexts may move on or go. A doubt
// in a first soak is left to the next canary.
func (d *decider) keepEvidence(p *progress) {
	release := p.release
	if release.Complete {
		return
	}
	for i, wave := range d.waves {
		for _, evidence := range p.counts[i].evidence {
			release.Exercised = release.Exercised || (evidence.Exercised && evidence.Doubt == "")
			if evidence.Doubt != "" && policy.Duration(wave.Soak) > 0 && release.Doubts[wave.Name] == "" {
				doubts := map[string]string{}
				maps.Copy(doubts, release.Doubts)
				doubts[wave.Name] = fmt.Sprintf("the soak in %s ended in doubt: %s", evidence.namespace, evidence.Doubt)
				release.Doubts = doubts
			}
		}
	}
}

// lacksExercise reports whether only managed objects could show a fault, and no soak has had one.
func (d *decider) lacksExercise(release *record.Release) bool {
	return !release.Exercised && policy.Checks(d.Class).Probe == nil && policy.CheckIsOn(d.Class, v1alpha1.CheckObjects)
}

// unexercised picks the namespaces that have objects at stake which no soak has stood for, or that may have.
func (d *decider) unexercised(p *progress, namespaces []string) []string {
	if len(namespaces) == 0 || !d.lacksExercise(p.release) {
		return nil
	}
	census := d.askForCensus()
	return slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool {
		return !census.Loading && census.Problem == "" && census.ByNamespace[namespace].All == 0
	})
}

// missingEvidence says why the waves before one give no reason to let a release in, or gives nil.
func (d *decider) missingEvidence(p *progress, wave int) *conditions.Obstacle {
	if before := wave - 1; before >= 0 && p.release.Kind.IsPaired() {
		canary := d.waves[before]
		if policy.Duration(canary.Soak) > 0 && !canary.Optional && p.counts[before].total == 0 &&
			slices.ContainsFunc(p.counts[wave:], waveCounts.hasMembers) && d.oldestRunning() != "" {
			return forProof(fmt.Sprintf("wave %s has a soak but no Context, and is not optional", canary.Name))
		}
	}
	soaked := false
	for i, counts := range slices.Backward(p.counts[:wave]) {
		name, stage := d.waves[i].Name, p.release.FirstSoak
		if p.release.InFirstSoak(name) && len(stage.Tried()) > 0 && !stage.OpenToEmpty {
			return forProof(d.whyUnproved(p))
		}
		// A wave that has been reached since was approved in spite of the doubt.
		if doubt := p.release.Doubts[name]; doubt != "" && !p.release.HasReached(d.waves[i+1].Name) {
			return forProof(doubt)
		}
		soaked = soaked || len(counts.evidence) > 0
	}
	if !soaked {
		return nil
	}
	return d.missingObjects(p, wave)
}

func (d *decider) missingObjects(p *progress, wave int) *conditions.Obstacle {
	waiting := d.unexercised(p, p.counts[wave].headed)
	if len(waiting) == 0 {
		return nil
	}
	const noObjects = "the class has no probe, and no Context that soaked it had a ready managed object, "
	switch census := d.askForCensus(); {
	case census.Loading:
		return forWave("the managed objects to be listed")
	case census.Problem != "":
		return forProof(noObjects + "and those of the others cannot be read: " + census.Problem)
	}
	return forProof(noObjects + "whereas " + waiting[0] + " has managed objects")
}
