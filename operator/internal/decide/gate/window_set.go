package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/pkg/window"
)

// maxRestrictionsPerSet keeps status small however many windows are closed at once.
const maxRestrictionsPerSet = 8

// windowSet holds the windows that combine into one answer for the whole controller. A Context has
// four: the admin's and the tenant's, each for running and for upgrades. They are kept apart so that
// a tenant's allow window cannot open what the admin's windows close.
type windowSet struct {
	// windows has more than one set only while the cluster's name is missing. All must be open.
	windows []window.Set
	sources []*windowSource
	imposed bool
	blocks  string

	// closed is nil while the set is open. Otherwise restrictions lists the windows that close it.
	closed       *conditions.Obstacle
	restrictions []v1alpha1.Restriction
}

// Sets returns the admin's and the tenant's windows on the whole controller that block
// window.Running or window.Upgrades, for showing their changes over time. All the sets must be open.
// It ignores run-until.
func Sets(in Input, blocks string, now time.Time) []window.Set {
	e := &evaluation{Input: in, now: now}
	sources := e.readSources()
	return slices.Concat(e.collect(sources, true, blocks).windows, e.collect(sources, false, blocks).windows)
}

// windowSet collects one set and evaluates it.
func (e *evaluation) windowSet(sources []*windowSource, imposed bool, blocks string) windowSet {
	s := e.collect(sources, imposed, blocks)
	s.closed, s.restrictions = e.whyClosed(s)
	return s
}

func (e *evaluation) collect(sources []*windowSource, imposed bool, blocks string) windowSet {
	s := windowSet{imposed: imposed, blocks: blocks}
	// Any unreadable or missing window may belong in the tenant's set. The admin's set is incomplete
	// only through the admin's own mistakes, so that a tenant cannot open it by making one.
	parts := []part{{incomplete: !imposed && e.verdict.BrokenWindow != nil}}
	for _, src := range sources {
		if src.imposed != imposed || len(src.spec.Objects) > 0 {
			continue
		}
		p := part{origin: src.origin, clusterUnknown: src.clusterUnknown, incomplete: src.mayHideWindow(blocks)}
		if !src.uncertain {
			p.windows, s.sources = src.valid.Blocking(blocks), append(s.sources, src)
		}
		parts = append(parts, p)
	}
	s.windows = combine(parts)
	return s
}

// mayHideWindow reports whether the source has a window for blocks that cannot be read, or of which
// it is uncertain whether it applies.
func (s *windowSource) mayHideWindow(blocks string) bool {
	for i, parsed := range s.entries {
		blocksUpgrades := s.spec.Windows[i].Blocks == window.Upgrades
		if (parsed.err != nil || s.uncertain) && blocksUpgrades == (blocks == window.Upgrades) {
			return true
		}
	}
	return false
}

// asOf returns the set as it counts at t, given a run-until.
func asOf(set window.Set, t, runUntil time.Time) window.Set {
	if t.Before(runUntil) {
		return set.Overridden()
	}
	return set
}

func allOpen(sets []window.Set, t, runUntil time.Time) bool {
	return !slices.ContainsFunc(sets, func(set window.Set) bool { return !asOf(set, t, runUntil).Open(t) })
}

func (e *evaluation) setsAt(t time.Time, sets []windowSet) []window.Set {
	inForce := make([]window.Set, 0, len(sets))
	for _, s := range sets {
		for _, set := range s.windows {
			inForce = append(inForce, asOf(set, t, e.runUntil))
		}
	}
	return inForce
}

func (e *evaluation) open(t time.Time, sets ...windowSet) bool {
	return !slices.ContainsFunc(sets, func(s windowSet) bool { return !allOpen(s.windows, t, e.runUntil) })
}

// nextChange returns when, after from, the sets together next open or close. The search is bounded.
// If it finds nothing, nextChange returns zero and schedules a wake-up to search further.
func (e *evaluation) nextChange(from time.Time, sets ...windowSet) time.Time {
	state := window.Evaluate(from, e.setsAt(from, sets)...)
	known := timing.Earliest(state.Next, state.Recheck)
	if from.Before(e.runUntil) && (known.IsZero() || !known.Before(e.runUntil)) {
		if e.open(e.runUntil, sets...) != state.Open {
			return e.runUntil
		}
		return e.nextChange(e.runUntil, sets...)
	}
	e.wakeAt(state.Recheck)
	return state.Next
}

// whyClosed returns the cause for a condition and the entries for status, or nothing for an open set.
func (e *evaluation) whyClosed(s windowSet) (*conditions.Obstacle, []v1alpha1.Restriction) {
	inForce := e.setsAt(e.now, []windowSet{s})
	closing := inForce[0].Closing(e.now)
	for _, set := range inForce[1:] {
		closing = append(closing, slices.DeleteFunc(set.Closing(e.now), func(w *window.Window) bool {
			return slices.Contains(closing, w)
		})...)
	}
	if len(closing) == 0 {
		return nil, nil
	}
	restriction, reason, effect := v1alpha1.RestrictionWindow, v1alpha1.ReasonWindowClosed, "stopped"
	if s.blocks == window.Upgrades {
		restriction = v1alpha1.RestrictionUpgradeWindow
		reason = v1alpha1.ReasonUpgradeWindowClosed
		effect = "upgrades are held"
	}
	opens, end := e.nextChange(e.now, s), ", with no opening in sight"
	if !opens.IsZero() {
		end = " until " + stamp(opens)
	}
	end += e.howToOpen(inForce, s.imposed)

	isClosing := map[window.Spec]bool{}
	for _, w := range closing {
		isClosing[w.Spec()] = true
	}
	var cause *conditions.Obstacle
	var restrictions []v1alpha1.Restriction
	for _, src := range s.sources {
		for _, w := range src.valid {
			if len(restrictions) == maxRestrictionsPerSet || !isClosing[w.Spec()] {
				continue
			}
			start := fmt.Sprintf("%s outside the allow window %s of %s", effect, label(w.Spec()), src)
			if w.Denies() {
				start = fmt.Sprintf("%s by the deny window %s of %s", effect, label(w.Spec()), src)
			}
			if cause == nil {
				cause = &conditions.Obstacle{
					Reason:  reason,
					Message: start + andMore(len(closing)-1) + end,
					ByAdmin: s.imposed,
				}
			}
			restrictions = append(restrictions, v1alpha1.Restriction{
				Type: restriction, SetOn: v1alpha1.RestrictionOrigin(src.origin), Reason: shorten(w.Spec().Description),
				Until: statusTime(opens), ByAdmin: s.imposed, Message: start + end,
			})
		}
	}
	return cause, restrictions
}

func (e *evaluation) howToOpen(closed []window.Set, imposed bool) string {
	resistsHotfix := func(set window.Set) bool { return !set.Overridden().Open(e.now) }
	switch {
	case !slices.ContainsFunc(closed, resistsHotfix) && e.tenantMay(v1alpha1.PermissionSchedule):
		return fmt.Sprintf("; for a hotfix: kubectl stagger resume %s -n %s --for 1h",
			e.Context.Name, e.Context.Namespace)
	case imposed:
		return "; only an admin can change or remove that window"
	}
	return "; to end it, change or remove that window"
}

// label names a window by its description, or else by its times.
func label(spec window.Spec) string {
	switch {
	case spec.Description != "":
		return quote(spec.Description)
	case spec.Schedule != "":
		return quote(spec.Schedule + " for " + spec.Duration)
	case spec.Start != "":
		return quote("from " + spec.Start)
	}
	return quote("to " + spec.End)
}
