package managed

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
)

// store has the objects of one kind by namespace, sorted by name. An informer's store would take
// five times the memory, and a cluster may have hundreds of thousands of managed objects.
type store map[string][]entry

// entry is a checks.Object in as few bytes as it takes.
type entry struct {
	name                                   string
	id, fingerprint, content, byGeneration uint64
	// The times are Unix nanoseconds, but suspendedUntil is Unix seconds. All but since may be zero.
	edited, since, unreadySince, suspendedUntil, generation, observedGeneration       int64
	ready, reported, observed, expressionFailed, held, deleting, leftOut, atFirstList bool
}

func pack(o checks.Object) entry {
	e := entry{
		name:               o.Name,
		id:                 o.ID,
		fingerprint:        o.Fingerprint,
		content:            o.Content,
		byGeneration:       o.ByGeneration,
		generation:         o.Generation,
		since:              o.Since.UnixNano(),
		observedGeneration: o.ObservedGeneration,
		ready:              o.Ready,
		reported:           o.Reported,
		observed:           o.Observed,
		expressionFailed:   o.ExpressionFailed,
		held:               o.Held,
		deleting:           o.Deleting,
		leftOut:            o.LeftOut,
		atFirstList:        o.AtFirstList,
	}
	if !o.Edited.IsZero() {
		e.edited = o.Edited.UnixNano()
	}
	if !o.UnreadySince.IsZero() {
		e.unreadySince = o.UnreadySince.UnixNano()
	}
	if !o.SuspendedUntil.IsZero() {
		e.suspendedUntil = o.SuspendedUntil.Add(time.Second - 1).Unix() // rounded up, so that no wake-up is early
	}
	return e
}

func (e entry) unpack(kind, namespace string) *checks.Object {
	o := &checks.Object{
		Kind:         kind,
		Namespace:    namespace,
		Name:         e.name,
		ID:           e.id,
		Fingerprint:  e.fingerprint,
		Content:      e.content,
		ByGeneration: e.byGeneration,
		Generation:   e.generation,
		Since:        time.Unix(0, e.since),
		Status: readiness.Status{
			Ready:              e.ready,
			Reported:           e.reported,
			Observed:           e.observed,
			ObservedGeneration: e.observedGeneration,
			ExpressionFailed:   e.expressionFailed,
		},
		Held:        e.held,
		Deleting:    e.deleting,
		LeftOut:     e.leftOut,
		AtFirstList: e.atFirstList,
	}
	if e.edited != 0 {
		o.Edited = time.Unix(0, e.edited)
	}
	if e.unreadySince != 0 {
		o.UnreadySince = time.Unix(0, e.unreadySince)
	}
	if e.suspendedUntil != 0 {
		o.SuspendedUntil = time.Unix(e.suspendedUntil, 0)
	}
	return o
}

func (s store) find(namespace, name string) (position int, found bool) {
	return slices.BinarySearchFunc(s[namespace], name, func(e entry, name string) int {
		return cmp.Compare(e.name, name)
	})
}

// put reports whether it changed anything.
func (s store) put(namespace string, e entry) bool {
	switch i, found := s.find(namespace, e.name); {
	case !found:
		s[namespace] = slices.Insert(s[namespace], i, e)
	case s[namespace][i] != e:
		s[namespace][i] = e
	default:
		return false
	}
	return true
}

func (s store) remove(namespace, name string) {
	if i, found := s.find(namespace, name); found {
		s[namespace] = slices.Delete(s[namespace], i, i+1)
	}
	if len(s[namespace]) == 0 {
		delete(s, namespace)
	}
}

// differences gives the namespaces in which two stores differ.
func (s store) differences(other store) (namespaces []string) {
	for namespace, entries := range s {
		if !slices.Equal(entries, other[namespace]) {
			namespaces = append(namespaces, namespace)
		}
	}
	for namespace := range other {
		if s[namespace] == nil {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}
