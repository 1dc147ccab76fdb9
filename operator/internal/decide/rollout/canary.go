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

// canaryState is how far the latest canary is.
type canaryState int

const (
	// canaryDone is also for none at all, and for one that has dropped out.
	canaryDone canaryState = iota
	// canaryChosen has yet to take the change.
	canaryChosen
	canaryStarting
	canarySoaking
	// canarySettling was rolled back, and has yet to show whether the change is to blame.
	canarySettling
)

// member gives the zero Member for a namespace that has none.
func (d *decider) member(namespace string) Member {
	i, found := slices.BinarySearchFunc(d.Members, namespace, func(member Member, name string) int {
		return cmp.Compare(member.Namespace, name)
	})
	if !found {
		return Member{}
	}
	return d.Members[i]
}

func (m Member) followsChannel() bool { return m.Request.Version == "" }

// canTake goes by the member's own word, if it has given one. One that waves do not wait for may still need the
// change, as to leave an excluded version.
func (m Member) canTake(id string) bool {
	return m.FirstSoakOf == id || (m.FirstSoakOf == "" && m.SkipReason == "")
}

// soaks reports whether the member gives a change its first soak, or will once it is woken. A tenant's own
// edit and a first start are not waited for, because there can be a new one of those at any time.
func (m Member) soaks(id string) bool {
	return m.InFirstSoak && (m.Awaited || m.Asleep) && (m.Running.Has(id) || record.HasID(m.Tries, id))
}

// candidates names those of a wave that could take the release now. One that has had its turn must say
// itself that it is ready to.
func (d *decider) candidates(p *progress, wave int, state canaryState) []string {
	stage, id := p.release.FirstSoak, p.release.ID
	earlier := stage.Namespaces()
	return slices.DeleteFunc(slices.Clone(p.counts[wave].headed), func(namespace string) bool {
		member := d.member(namespace)
		hadTurn := slices.Contains(earlier, namespace) && (state == canaryDone || !stage.IsCanary(namespace))
		return !member.canTake(id) || (hadTurn && member.FirstSoakOf != id)
	})
}

// chooseCanary prefers a Context that can show the most, and whose failure would say the most.
func (d *decider) chooseCanary(p *progress, candidates []string, hasProof bool) {
	stage, id := p.release.FirstSoak, p.release.ID
	census, earlier := d.askForCensus(), stage.Namespaces()
	// The canary of another change may have taken this one with it.
	for _, member := range d.Members {
		if !hasProof && member.Wave == stage.Wave && member.SkipReason == "" && member.soaks(id) && !member.Asleep &&
			!slices.Contains(earlier, member.Namespace) {
			candidates = []string{member.Namespace}
		}
	}
	drawbacks := func(namespace string) []bool {
		m, objects := d.member(namespace), census.ByNamespace[namespace]
		return []bool{
			slices.Contains(earlier, namespace), m.SkipReason != "", m.StaysFailed != nil, m.Swapping,
			p.release.Kind == record.ChangeSettings && !m.followsChannel(),
			objects.Ready == 0, objects.All == 0, m.Customised, m.Asleep,
		}
	}
	best := slices.MinFunc(candidates, func(a, b string) int {
		return slices.CompareFunc(drawbacks(a), drawbacks(b), falseFirst)
	})
	// Those that never began are remembered only so that others get their turn.
	if i := slices.IndexFunc(stage.Canaries, func(canary record.Canary) bool {
		return !canary.Began && (canary.Namespace == best || len(stage.Canaries) >= policy.MaxNames)
	}); i >= 0 {
		stage.Canaries = slices.Delete(stage.Canaries, i, i+1)
	}
	stage.Canaries = append(stage.Canaries, record.Canary{Namespace: best})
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

// followCanary keeps the record of the latest canary up to date, and gives its state.
func (d *decider) followCanary(p *progress, wave int) canaryState {
	stage, id := p.release.FirstSoak, p.release.ID
	if len(stage.Canaries) == 0 {
		return canaryDone
	}
	canary := &stage.Canaries[len(stage.Canaries)-1]
	member := d.member(canary.Namespace)
	outcome := member.Outcomes.Of(id)
	if outcome != nil && !d.next.Stands(*outcome) {
		outcome = nil
	}
	if !canary.Began && (member.soaks(id) || outcome != nil || member.Evidence.About(id) != nil) {
		canary.Began, canary.Since = true, time.Time{}
	}
	state := canaryDone
	switch {
	case member.Wave != stage.Wave || (member.SkipReason != "" && member.FirstSoakOf != id):
	case member.soaks(id) && (member.Swapping || member.Asleep):
		state = canaryStarting
	case member.soaks(id):
		state = canarySoaking
	// What a rollback shows about the objects or a query could halt nothing by itself.
	case outcome != nil && outcome.Cure != nil && !outcome.TenantCanCause:
		state = canarySettling
	case slices.Contains(p.counts[wave].headed, canary.Namespace) && member.canTake(id):
		state = canaryChosen
	}
	_, heldByClass := d.awaitedSwap(id, "")
	switch {
	case state == canaryDone && !canary.Began && (member.Namespace == "" || member.Running.Has(id)):
		stage.Canaries = stage.Canaries[:len(stage.Canaries)-1] // it is gone, or the change was nothing to it
	case state == canaryDone || (state == canaryChosen && heldByClass):
		canary.Since = time.Time{}
	case d.isOverdue(canary):
		return canaryDone
	}
	return state
}

// isOverdue bounds the wait for a canary that never begins, or whose soak begins again and again. It leaves
// room for a slow start, a drain, a check without a result, and a rollback.
func (d *decider) isOverdue(canary *record.Canary) bool {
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

// awaitCanary makes the wave wait for its latest canary, and for nobody else.
func (d *decider) awaitCanary(p *progress, wave int, state canaryState) {
	if state == canaryDone {
		return
	}
	stage, counts := p.release.FirstSoak, &p.counts[wave]
	name := stage.Canaries[len(stage.Canaries)-1].Namespace
	stage.Unproved, counts.behind, counts.soaking = false, nil, []string{name}
	switch canary := "its canary " + name; state {
	case canaryChosen:
		p.waits[wave], _ = d.awaitedSwap(p.release.ID, canary+" to swap and become ready")
	case canaryStarting:
		p.waits[wave] = forWave(canary + " to become ready")
	case canarySoaking:
		p.waits[wave] = d.awaitedSoak(counts,
			fmt.Sprintf("%s to run it alone for %s", canary, policy.FirstSoak(d.Class)))
	default:
		p.waits[wave] = forWave(canary + ", which was rolled back, to show whether the change is to blame")
	}
}
