package controller

import (
	"reflect"
	"slices"
	"sync"

	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// board is where the reconcilers leave word for each other. All of it follows from the cluster,
// and is filled again by the first passes after a restart.
type board struct {
	mu      sync.RWMutex
	classes map[string]*classBoard
}

type classBoard struct {
	reports map[string]report
	catalog *record.Catalog
	demand  *demand
}

// report is what a Context's last pass found.
type report struct {
	member            rollout.Member
	stopping, stalled bool
	// classGeneration is that of the class that the pass saw.
	classGeneration int64
}

// demand is what a class asks of its source.
type demand struct {
	// versions are to be kept or fetched.
	versions []string
	// inUse has the digest that Contexts run of a version. That content is never replaced.
	inUse map[string]string
}

func newBoard() *board { return &board{classes: map[string]*classBoard{}} }

func (b *board) read(class string, look func(*classBoard)) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if entry := b.classes[class]; entry != nil {
		look(entry)
	}
}

func (b *board) write(class string, edit func(*classBoard)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.classes[class]
	if entry == nil {
		entry = &classBoard{reports: map[string]report{}}
		b.classes[class] = entry
	}
	edit(entry)
	if len(entry.reports) == 0 && entry.catalog == nil && entry.demand == nil {
		delete(b.classes, class)
	}
}

// post reports whether the class has anything new to learn, and whether that is more than progress:
// a failure, which may halt a version, or the need for a version that is not being fetched.
func (b *board) post(owner inventory.Owner, next report) (changed, urgent bool) {
	b.write(owner.Class, func(entry *classBoard) {
		last, known := entry.reports[owner.Namespace]
		changed = !known || last.classGeneration != next.classGeneration || !reflect.DeepEqual(last.member, next.member)
		urgent = changed && (!slices.Equal(last.member.Failures, next.member.Failures) || slices.ContainsFunc(next.member.Needs, func(version string) bool {
			return entry.demand == nil || !slices.Contains(entry.demand.versions, version)
		}))
		entry.reports[owner.Namespace] = next
	})
	return changed, urgent
}

func (b *board) withdraw(owner inventory.Owner) {
	b.write(owner.Class, func(entry *classBoard) { delete(entry.reports, owner.Namespace) })
}

// markStopping holds until the next report.
func (b *board) markStopping(owner inventory.Owner) {
	b.write(owner.Class, func(entry *classBoard) {
		if last, known := entry.reports[owner.Namespace]; known {
			last.stopping = true
			entry.reports[owner.Namespace] = last
		}
	})
}

func (b *board) isStopping(owner inventory.Owner) (stopping bool) {
	b.read(owner.Class, func(entry *classBoard) { stopping = entry.reports[owner.Namespace].stopping })
	return stopping
}

func (b *board) report(owner inventory.Owner) (last report, reported bool) {
	b.read(owner.Class, func(entry *classBoard) { last, reported = entry.reports[owner.Namespace] })
	return last, reported
}

func (b *board) namespaces(class string, matches func(report) bool) (namespaces []string) {
	b.read(class, func(entry *classBoard) {
		for namespace, last := range entry.reports {
			if matches(last) {
				namespaces = append(namespaces, namespace)
			}
		}
	})
	return namespaces
}

func (b *board) catalog(class string) (catalog *record.Catalog) {
	b.read(class, func(entry *classBoard) { catalog = entry.catalog })
	return catalog
}

func (b *board) setCatalog(class string, catalog *record.Catalog) (changed bool) {
	b.write(class, func(entry *classBoard) { changed, entry.catalog = !reflect.DeepEqual(entry.catalog, catalog), catalog })
	return changed
}

func (b *board) demand(class string) (asked *demand) {
	b.read(class, func(entry *classBoard) { asked = entry.demand })
	return asked
}

func (b *board) setDemand(class string, asked *demand) (changed bool) {
	b.write(class, func(entry *classBoard) { changed, entry.demand = !reflect.DeepEqual(entry.demand, asked), asked })
	return changed
}
