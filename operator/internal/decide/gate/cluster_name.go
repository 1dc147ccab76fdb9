package gate

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/pkg/window"
)

// This file is about window objects that name clusters while the operator has no name for its own.
// Nobody can tell whether they are meant, so whatever is closed with or without one of them is closed.

// MissingClusterName says what follows for such an object, and what to do. It goes after the object's name.
const MissingClusterName = "names clusters, but the operator has no --cluster-name, so it closes here what it would " +
	"close in those clusters, " +
	"and opens nothing; an admin ends that by setting the flag, or the chart's value clusterName"

// needsClusterName is false for a glob such as *, which matches whatever the name is.
func needsClusterName(filters *v1alpha1.AppliesTo) bool {
	if filters == nil {
		return false
	}
	matchesAny, err := match.Globs(filters.Clusters, "")
	return err == nil && !matchesAny
}

// NeedsClusterName reports whether the spec that is in force applies only to some clusters.
func (w *WindowObject) NeedsClusterName() bool {
	return needsClusterName(w.definition().spec.AppliesTo)
}

// part is what one object adds to a set of windows.
type part struct {
	origin         v1alpha1.WindowOrigin
	windows        window.Set
	clusterUnknown bool
	// incomplete is true if the object may have further windows for the set, which cannot be read.
	incomplete bool
}

// combine joins parts into sets that must all be open. The first has the parts that are certain, and
// each further one adds an object that may not be meant. In one set, that object's allow could open
// what another's closes. Adding several at once closes nothing more.
func combine(parts []part) []window.Set {
	join := func(doubted *v1alpha1.WindowOrigin) (set window.Set) {
		incomplete := false
		for _, p := range parts {
			if !p.clusterUnknown || doubted != nil && p.origin == *doubted {
				set, incomplete = append(set, p.windows...), incomplete || p.incomplete
			}
		}
		if incomplete {
			// The window that cannot be read may be an active allow, so only a deny is certain to close.
			set = slices.DeleteFunc(set, func(w *window.Window) bool { return !w.Denies() })
		}
		return set
	}
	sets := []window.Set{join(nil)}
	for i, p := range parts {
		// Status lists an object's windows one by one, so its parts may be several in a row.
		if p.clusterUnknown && (i == 0 || parts[i-1].origin != p.origin) {
			sets = append(sets, join(&p.origin))
		}
	}
	return sets
}

func (e *evaluation) noteMissingClusterName(imposed []*windowSource) {
	doubted := slices.DeleteFunc(slices.Clone(imposed), func(s *windowSource) bool { return !s.clusterUnknown })
	if len(doubted) > 0 {
		e.note("%s%s %s", doubted[0], andMore(len(doubted)-1), MissingClusterName)
	}
}
