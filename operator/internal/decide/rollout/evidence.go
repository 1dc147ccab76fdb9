package rollout

import (
	"cmp"
	"fmt"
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

// census asks for the managed objects to be counted. Until they are, it is loading.
func (d *decider) census() checks.Census {
	if !policy.CheckIsOn(d.Class, v1alpha1.CheckObjects) {
		return checks.Census{}
	}
	d.needsCensus, d.wake = true, timing.Earliest(d.wake, d.now.Add(censusRecheck))
	return *cmp.Or(d.Census, &checks.Census{Loading: true})
}

func (d *decider) isCounting() bool { return d.census().Loading }

// noteExercised remembers a soak that could have shown a fault, since its Context may move on or go.
func noteExercised(p *progress) {
	for _, counts := range p.counts {
		for _, evidence := range counts.evidence {
			p.release.Exercised = p.release.Exercised ||
				(evidence.Exercised && evidence.Doubt == "" && !p.release.Complete)
		}
	}
}

// lacksExercise reports whether only managed objects could show a fault, and no soak has had one.
func (d *decider) lacksExercise(release *record.Release) bool {
	return !release.Exercised && policy.Checks(d.Class).Probe == nil && policy.CheckIsOn(d.Class, v1alpha1.CheckObjects)
}

// unexercised picks the members that have objects at stake which no soak has stood for, or that may have.
func (d *decider) unexercised(p *progress, members []Member) []Member {
	if len(members) == 0 || !d.lacksExercise(p.release) {
		return nil
	}
	census := d.census()
	return slices.DeleteFunc(members, func(member Member) bool {
		return !census.Loading && census.Problem == "" && census.ByNamespace[member.Namespace].All == 0
	})
}

// missingEvidence says why the waves before one give no reason to let a release in, or gives nil.
func (d *decider) missingEvidence(p *progress, wave int) *conditions.Obstacle {
	hasMembers := func(counts waveCounts) bool { return counts.total > 0 }
	if before := wave - 1; before >= 0 && p.release.Kind.IsPaired() && d.oldestRunning() != "" {
		canary := d.waves[before]
		if policy.Duration(canary.Soak) > 0 && !canary.Optional && p.counts[before].total == 0 &&
			slices.ContainsFunc(p.counts[wave:], hasMembers) {
			return forProof(fmt.Sprintf("wave %s has a soak but no Context, and is not optional", canary.Name))
		}
	}
	soaked := false
	for i, counts := range slices.Backward(p.counts[:wave]) {
		if p.release.InFirstSoak(d.waves[i].Name) && len(p.release.FirstSoak.Tried()) > 0 {
			return forProof(d.whyUnproved(p, i))
		}
		for _, evidence := range counts.evidence {
			// A doubt in a first soak is settled by the next canary, and an earlier one by an approval.
			if evidence.Doubt != "" && policy.Duration(d.waves[i].Soak) > 0 &&
				!p.release.HasReached(d.waves[i+1].Name) {
				return forProof(fmt.Sprintf("the soak in %s ended in doubt: %s", evidence.namespace, evidence.Doubt))
			}
			soaked = true
		}
	}
	if !soaked {
		return nil
	}
	return d.missingObjects(p, wave)
}

func (d *decider) missingObjects(p *progress, wave int) *conditions.Obstacle {
	var waiting []Member
	for _, namespace := range p.counts[wave].headed {
		member, _ := d.member(namespace)
		waiting = append(waiting, member)
	}
	const noObjects = "the class has no probe, and no Context that soaked it had a ready managed object, "
	waiting = d.unexercised(p, waiting)
	switch {
	case len(waiting) == 0:
		return nil
	case d.isCounting():
		return forWave("the managed objects to be listed")
	case d.census().Problem != "":
		return forProof(noObjects + "and those of the others cannot be read: " + d.census().Problem)
	}
	return forProof(noObjects + "whereas " + waiting[0].Namespace + " has managed objects")
}
