package state

import (
	"reflect"
	"slices"
	"sync"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// RolloutState is where the reconcilers of Contexts, classes and sources leave their findings for
// each other. Its zero value is ready for use.
type RolloutState struct {
	mu      sync.RWMutex
	classes map[string]*classState
}

type classState struct {
	reports map[string]ContextReport
	catalog *record.Catalog
	wanted  *WantedVersions
}

// ContextReport is what a Context's last pass found.
type ContextReport struct {
	Member            rollout.Member
	Stopping, Stalled bool
	// ClassGeneration is that of the class that the pass saw.
	ClassGeneration int64
}

// WantedVersions is what a class asks of its source.
type WantedVersions struct {
	// Versions are to be kept or fetched.
	Versions []string
	// InUse has the digest that Contexts run of a version. That content is never replaced.
	InUse map[string]string
}

func (s *RolloutState) read(class string, look func(*classState)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if entry := s.classes[class]; entry != nil {
		look(entry)
	}
}

func (s *RolloutState) write(class string, edit func(*classState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.classes == nil {
		s.classes = map[string]*classState{}
	}
	entry := s.classes[class]
	if entry == nil {
		entry = &classState{reports: map[string]ContextReport{}}
		s.classes[class] = entry
	}
	edit(entry)
	if len(entry.reports) == 0 && entry.catalog == nil && entry.wanted == nil {
		delete(s.classes, class)
	}
}

// SetReport reports whether the class has anything new to learn. It is urgent if that is a failure,
// which may halt a version, or the need for a version that is not being fetched.
func (s *RolloutState) SetReport(owner inventory.Owner, next ContextReport) (changed, urgent bool) {
	s.write(owner.Class, func(entry *classState) {
		last, known := entry.reports[owner.Namespace]
		changed = !known || last.ClassGeneration != next.ClassGeneration || !reflect.DeepEqual(last.Member, next.Member)
		urgent = changed && (!reflect.DeepEqual(last.Member.Outcomes, next.Member.Outcomes) ||
			slices.ContainsFunc(next.Member.Needs, func(version string) bool {
				return entry.wanted == nil || !slices.Contains(entry.wanted.Versions, version)
			}))
		entry.reports[owner.Namespace] = next
	})
	return changed, urgent
}

// DeleteReport is for a Context that is gone.
func (s *RolloutState) DeleteReport(owner inventory.Owner) {
	s.write(owner.Class, func(entry *classState) { delete(entry.reports, owner.Namespace) })
}

// MarkStopping sets Stopping in a Context's report, until the next report replaces it.
func (s *RolloutState) MarkStopping(owner inventory.Owner) {
	s.write(owner.Class, func(entry *classState) {
		if last, known := entry.reports[owner.Namespace]; known {
			last.Stopping = true
			entry.reports[owner.Namespace] = last
		}
	})
}

// Report gives a Context's last report, if it has made one since the operator started.
func (s *RolloutState) Report(owner inventory.Owner) (last ContextReport, reported bool) {
	s.read(owner.Class, func(entry *classState) { last, reported = entry.reports[owner.Namespace] })
	return last, reported
}

// Namespaces gives those of a class's Contexts whose last report matches.
func (s *RolloutState) Namespaces(class string, matches func(ContextReport) bool) (namespaces []string) {
	s.read(class, func(entry *classState) {
		for namespace, last := range entry.reports {
			if matches(last) {
				namespaces = append(namespaces, namespace)
			}
		}
	})
	return namespaces
}

// Catalog gives what was last read from a class's source, or nil before the first read.
func (s *RolloutState) Catalog(class string) (catalog *record.Catalog) {
	s.read(class, func(entry *classState) { catalog = entry.catalog })
	return catalog
}

// SetCatalog reports whether the catalog differs from the last.
func (s *RolloutState) SetCatalog(class string, catalog *record.Catalog) (changed bool) {
	s.write(class, func(entry *classState) {
		changed, entry.catalog = !reflect.DeepEqual(entry.catalog, catalog), catalog
	})
	return changed
}

// Wanted gives the versions that a class needs, or nil before its first pass.
func (s *RolloutState) Wanted(class string) (wanted *WantedVersions) {
	s.read(class, func(entry *classState) { wanted = entry.wanted })
	return wanted
}

// SetWanted reports whether the versions differ from the last.
func (s *RolloutState) SetWanted(class string, wanted *WantedVersions) (changed bool) {
	s.write(class, func(entry *classState) { changed, entry.wanted = !reflect.DeepEqual(entry.wanted, wanted), wanted })
	return changed
}
