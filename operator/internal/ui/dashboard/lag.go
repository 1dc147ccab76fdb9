package dashboard

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// lagPatience is twice as long as the operator may put off a class's status.
const lagPatience = 10 * time.Second

// lag notices when edits wait and none of them gets an answer. An operator that is only busy answers some.
type lag struct {
	patience time.Duration

	mu      sync.Mutex
	waiting []string
	since   time.Time
}

// check returns what to tell the viewer, or "".
func (l *lag) check(c *cluster, now time.Time) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.update(c.unanswered(now), now)
}

// update takes sorted names.
func (l *lag) update(waiting []string, now time.Time) string {
	answered := func(name string) bool {
		_, found := slices.BinarySearch(waiting, name)
		return !found
	}
	if len(l.waiting) == 0 || slices.ContainsFunc(l.waiting, answered) {
		l.since = now
	}
	l.waiting = waiting
	if len(waiting) == 0 || now.Sub(l.since) < l.patience {
		return ""
	}
	return explain.NotActedOn(waiting)
}

// unanswered names, in order, the objects whose status lags behind an edit.
func (c *cluster) unanswered(now time.Time) (names []string) {
	add := func(object metav1.Object, lags bool) {
		if lags {
			names = append(names, explain.NameOf(object))
		}
	}
	for _, context := range c.contexts.All() {
		class, namespace := c.classes.Get("", context.Name), c.namespaces.Get("", context.Namespace)
		add(context, explain.Unanswered(context, now) ||
			class != nil && explain.MissesPauseOf(context, class, now) ||
			namespace != nil && explain.MissesPauseOf(context, namespace, now))
	}
	for _, class := range c.classes.All() {
		add(class, explain.Unanswered(class, now))
	}
	for _, w := range c.windows.All() {
		add(w, explain.Unanswered(w, now))
	}
	for _, w := range c.clusterWindows.All() {
		add(w, explain.Unanswered(w, now))
	}
	slices.Sort(names)
	return names
}
