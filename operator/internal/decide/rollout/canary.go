package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// This file chooses the Context for a first soak, and says for how long it is waited for.

func (d *decider) member(namespace string) (_ Member, found bool) {
	i, found := slices.BinarySearchFunc(d.Members, namespace, func(member Member, name string) int {
		return cmp.Compare(member.Namespace, name)
	})
	if !found {
		return Member{}, false
	}
	return d.Members[i], true
}

func (m Member) followsChannel() bool { return m.Request.Version == "" }

// canTake is false too for a member that waits for the canary of another change.
func (m Member) canTake(id string) bool {
	return m.SkipReason == "" && (m.FirstSoakOf == "" || m.FirstSoakOf == id)
}

// soaks reports whether the member gives a change its first soak, or will once it is woken. A tenant's own
// edit and a first start are not waited for, because there can be a new one of those at any time.
func (m Member) soaks(id string) bool {
	return m.InFirstSoak && (m.Awaited || m.Asleep) && (m.Running.Has(id) || record.HasID(m.Tries, id))
}

// candidates gives those of a wave that could take the release now. One that has had its turn and let
// that pass must say itself that it is ready to.
func (d *decider) candidates(p *progress, wave int, busy bool) (members []Member) {
	stage, id := p.release.FirstSoak, p.release.ID
	for _, namespace := range p.counts[wave].headed {
		hadTurn := slices.Contains(stage.Namespaces(), namespace) && (!busy || !stage.IsCanary(namespace))
		if member, _ := d.member(namespace); member.canTake(id) && (!hadTurn || member.FirstSoakOf == id) {
			members = append(members, member)
		}
	}
	return members
}

// chooseCanary prefers a Context that can show the most, and whose failure would say the most.
func (d *decider) chooseCanary(p *progress, candidates []Member) {
	stage, id := p.release.FirstSoak, p.release.ID
	// The canary of another change may have taken this one with it.
	for _, member := range d.Members {
		if member.Wave == stage.Wave && member.SkipReason == "" && member.soaks(id) && !member.Asleep &&
			!slices.Contains(stage.Namespaces(), member.Namespace) {
			candidates = []Member{member}
		}
	}
	census, earlier := d.census(), stage.Namespaces()
	drawbacks := func(m Member) []bool {
		objects := census.ByNamespace[m.Namespace]
		return []bool{
			slices.Contains(earlier, m.Namespace), m.StaysFailed != nil, m.Swapping,
			p.release.Kind == record.ChangeSettings && !m.followsChannel(),
			objects.Ready == 0, objects.All == 0, m.Customised, m.Asleep,
		}
	}
	best := slices.MinFunc(candidates, func(a, b Member) int {
		return slices.CompareFunc(drawbacks(a), drawbacks(b), falseFirst)
	})
	// Those that never began are remembered only so that others get their turn.
	if i := slices.IndexFunc(stage.Canaries, func(canary record.Canary) bool {
		return !canary.Began && (canary.Namespace == best.Namespace || len(stage.Canaries) >= policy.MaxNames)
	}); i >= 0 {
		stage.Canaries = slices.Delete(stage.Canaries, i, i+1)
	}
	stage.Canaries, stage.Unproved = append(stage.Canaries, record.Canary{Namespace: best.Namespace}), false
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// followCanary reports whether the latest canary may yet prove the release, and makes its wave wait if so.
func (d *decider) followCanary(p *progress, wave int) (busy bool) {
	stage, id, counts := p.release.FirstSoak, p.release.ID, &p.counts[wave]
	if len(stage.Canaries) == 0 {
		return false
	}
	canary := &stage.Canaries[len(stage.Canaries)-1]
	member, found := d.member(canary.Namespace)
	outcome := member.Outcomes.Of(id)
	if outcome != nil && !d.next.Stands(*outcome) {
		outcome = nil
	}
	if !canary.Began && (member.soaks(id) || outcome != nil || member.Evidence.About(id) != nil) {
		canary.Began, canary.Since = true, time.Time{}
	}
	about := slices.Contains(counts.headed, canary.Namespace) && member.canTake(id)
	// What the rollback shows about the objects or a query could halt nothing by itself.
	settling := outcome != nil && outcome.Cure != nil && (outcome.Cure.Probe || outcome.AwaitsRoom())
	if !found || member.Wave != stage.Wave || member.SkipReason != "" || (!about && !settling && !member.soaks(id)) {
		if !canary.Began {
			stage.Canaries = stage.Canaries[:len(stage.Canaries)-1]
		}
		return false
	}
	if d.isOverdue(canary, about && d.holdsEverybody(id)) {
		return false
	}
	stage.Unproved = false
	if about {
		p.waits[wave], _ = d.awaitedSwap(id, "its canary "+canary.Namespace+" to swap and become ready")
	} else {
		p.waits[wave] = d.awaitedSoak(counts, fmt.Sprintf("its canary %s to run it alone for %s",
			canary.Namespace, policy.FirstSoak(d.Class)))
	}
	counts.behind, counts.soaking = nil, []string{canary.Namespace}
	return true
}

// isOverdue bounds the wait for a canary that never begins, or whose soak begins again and again. It leaves
// room for a slow start, a drain, a check without a result, and a rollback.
func (d *decider) isOverdue(canary *record.Canary, held bool) bool {
	if held {
		canary.Since = time.Time{}
		return false
	}
	canary.Since = cmp.Or(canary.Since, d.now.UTC())
	limit := policy.Deadline(d.Class)
	if canary.Began {
		limit = 3*limit + 2*(policy.FirstSoak(d.Class)+policy.ProbeTimeout(d.Class))
	}
	due := canary.Since.Add(limit)
	if d.now.Before(due) {
		d.wake = timing.Earliest(d.wake, due)
	}
	return !d.now.Before(due)
}

// holdsEverybody reports whether the class itself keeps every Context from a change for now.
func (d *decider) holdsEverybody(id string) bool {
	_, byClass := d.awaitedSwap(id, "")
	return byClass
}
