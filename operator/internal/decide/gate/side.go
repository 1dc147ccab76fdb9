package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/window"
)

// side is one set of windows on the whole controller: the admin's or the tenant's, that block
// running or upgrades.
type side struct {
	set     window.Set
	sources []*source
	imposed bool
	blocks  string
}

func (e *evaluation) side(sources []*source, imposed bool, blocks string) side {
	s := side{imposed: imposed, blocks: blocks}
	// Whatever holds the Context casts doubt on the tenant's set. The admin's is judged alone.
	doubtful := !imposed && e.verdict.Hold != nil
	for _, src := range sources {
		if src.imposed != imposed || len(src.spec.Objects) > 0 {
			continue
		}
		doubtful = doubtful || src.mayHideWindow(blocks)
		if !src.uncertain {
			s.set, s.sources = append(s.set, src.valid.Blocking(blocks)...), append(s.sources, src)
		}
	}
	if doubtful {
		// What cannot be read may be an allow that is active, so only a deny is certain to close.
		s.set = slices.DeleteFunc(s.set, func(w *window.Window) bool { return !w.Denies() })
	}
	return s
}

func (s *source) mayHideWindow(blocks string) bool {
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

func (e *evaluation) setsAt(t time.Time, sides []side) []window.Set {
	sets := make([]window.Set, len(sides))
	for i, s := range sides {
		sets[i] = asOf(s.set, t, e.runUntil)
	}
	return sets
}

func (e *evaluation) open(t time.Time, sides ...side) bool {
	return !slices.ContainsFunc(e.setsAt(t, sides), func(s window.Set) bool { return !s.Open(t) })
}

// nextChange returns when, after from, the sides together next open or close. Where the search
// gives up it returns zero, and sees to it that the Context is looked at again in time.
func (e *evaluation) nextChange(from time.Time, sides ...side) time.Time {
	state := window.Evaluate(from, e.setsAt(from, sides)...)
	if known := earliest(state.Next, state.Recheck); from.Before(e.runUntil) && (known.IsZero() || !known.Before(e.runUntil)) {
		if e.open(e.runUntil, sides...) != state.Open {
			return e.runUntil
		}
		return e.nextChange(e.runUntil, sides...)
	}
	e.wakeAt(state.Recheck)
	return state.Next
}

// closed says why the side is closed, or returns nil.
func (e *evaluation) closed(s side) *Cause {
	set := asOf(s.set, e.now, e.runUntil)
	closing := set.Closing(e.now)
	if len(closing) == 0 {
		return nil
	}
	first := closing[0]
	from := s.sources[slices.IndexFunc(s.sources, func(src *source) bool {
		return slices.ContainsFunc(src.valid, func(w *window.Window) bool { return w.Spec() == first.Spec() })
	})]

	cause := &Cause{Reason: v1alpha1.ReasonWindowClosed, Message: "stopped", ByAdmin: s.imposed}
	if s.blocks == window.Upgrades {
		cause.Reason, cause.Message = v1alpha1.ReasonUpgradeWindowClosed, "upgrades are held"
	}
	if first.Denies() {
		cause.Message += fmt.Sprintf(" by the deny window %s of %s", label(first.Spec()), from)
	} else {
		cause.Message += fmt.Sprintf(" outside the allow window %s of %s", label(first.Spec()), from)
	}
	cause.Message += andMore(len(closing) - 1)
	if opens := e.nextChange(e.now, s); opens.IsZero() {
		cause.Message += ", with no opening in sight"
	} else {
		cause.Message += " until " + stamp(opens)
	}
	switch {
	case set.Overridden().Open(e.now) && e.tenantMay(v1alpha1.PermissionSchedule):
		cause.Message += fmt.Sprintf("; for a hotfix: kubectl stagger resume %s -n %s --for 1h", e.Context.Name, e.Context.Namespace)
	case s.imposed:
		cause.Message += "; only an admin can change or remove that window"
	default:
		cause.Message += "; to end it, change or remove that window"
	}
	return cause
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
