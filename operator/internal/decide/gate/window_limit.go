package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
)

// MaxWindowObjects is how many ReconcileWindows of a namespace are read. A schema cannot bound their
// number, and without a bound a tenant could make each reconcile take arbitrarily long.
const MaxWindowObjects = 64

// Oldest returns a namespace's oldest windows, at most count of them. Only the oldest are read, so
// that a new window never takes the place of one that works.
func Oldest(windows []*v1alpha1.ReconcileWindow, namespace string, count int) (oldest []*v1alpha1.ReconcileWindow) {
	byAge := func(a, b *v1alpha1.ReconcileWindow) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	for _, w := range windows {
		if !Namespaced(w).visibleTo(namespace) {
			continue
		}
		if at, _ := slices.BinarySearchFunc(oldest, w, byAge); at < count {
			oldest = slices.Insert(oldest[:min(len(oldest), count-1)], at, w)
		}
	}
	return oldest
}

// NotRead explains a window that is not among the oldest.
func NotRead(name string) string {
	return fmt.Sprintf(
		"ReconcileWindow %s has no effect, because only the oldest %d of a namespace are read; delete or merge some",
		name, MaxWindowObjects)
}

// applyWindowLimit keeps only the windows that are read. If there were more, it returns the problem.
func (e *evaluation) applyWindowLimit() *conditions.Obstacle {
	if len(e.Windows) <= MaxWindowObjects {
		return nil
	}
	all := make([]*v1alpha1.ReconcileWindow, len(e.Windows))
	for i := range all {
		all[i] = &e.Windows[i]
	}
	e.Windows = nil
	for _, w := range Oldest(all, e.Context.Namespace, MaxWindowObjects+1) {
		if len(e.Windows) < MaxWindowObjects {
			e.Windows = append(e.Windows, *w)
		} else if e.tenantMay(v1alpha1.PermissionSchedule) && !e.namespaceIsTerminating() {
			return &conditions.Obstacle{Reason: v1alpha1.ReasonTooManyWindows, Message: NotRead(w.Name)}
		}
	}
	return nil
}
