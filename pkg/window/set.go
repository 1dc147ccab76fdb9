package window

import (
	"fmt"
	"slices"
	"time"
)

// Set is windows that are judged together: an active deny closes it, and if it has any allow, one
// must be active. Use [Set.Blocking] first where the windows may block different things.
type Set []*Window

// ParseSet parses every window, and fails on the first invalid one.
func ParseSet(specs []Spec) (Set, error) {
	set := make(Set, len(specs))
	for i, spec := range specs {
		var err error
		set[i], err = Parse(spec)
		if err != nil {
			return nil, fmt.Errorf("windows[%d]: %w", i, err)
		}
	}
	return set, nil
}

// Blocking returns the windows that block [Running], or those that block [Upgrades].
func (s Set) Blocking(what string) Set {
	return s.filter(func(w *Window) bool { return w.Blocks() == what })
}

// Open reports whether the set is open at t. Unlike [Evaluate] it does not look ahead.
func (s Set) Open(t time.Time) bool { return len(s.Closing(t)) == 0 }

// Closing returns the windows that close the set at t: its active denies, and then all its allows
// if none of them is active.
func (s Set) Closing(t time.Time) Set {
	closing := s.filter(func(w *Window) bool { return w.deny && w.Active(t) })
	if slices.ContainsFunc(s, func(w *Window) bool { return !w.deny && w.Active(t) }) {
		return closing
	}
	return append(closing, s.filter(func(w *Window) bool { return !w.deny })...)
}

// Overridden returns the set as it stands while a person overrides it: open whenever every window
// that closes s has ManualSync.
func (s Set) Overridden() Set {
	firmAllow := slices.ContainsFunc(s, func(w *Window) bool { return !w.deny && !w.spec.ManualSync })
	return s.filter(func(w *Window) bool { return !w.spec.ManualSync || !w.deny && firmAllow })
}

func (s Set) filter(keep func(*Window) bool) Set {
	var kept Set
	for _, w := range s {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	return kept
}
