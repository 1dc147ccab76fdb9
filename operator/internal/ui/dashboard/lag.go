package dashboard

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

// lagPatience is twice as long as the operator may put off a class's status.
const lagPatience = 10 * time.Second

// lag notices when edits wait and none of them gets an answer.
type lag struct {
	patience time.Duration

	mu       sync.Mutex
	operator inspect.Operator
	waiting  []string
	since    time.Time
}

// notice tells the viewer in a word and in a sentence that the operator is behind.
type notice struct {
	Word string `json:"word"`
	Text string `json:"text"`
}

// check returns nil while the operator keeps up.
func (l *lag) check(c *cluster, now time.Time) *notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := c.unanswered(now)
	if !l.isOverdue(waiting, now) {
		return nil
	}
	presence := l.operator.Presence()
	return &notice{presence.Word(), explain.NotActedOn(waiting, presence)}
}

// isOverdue takes sorted names.
func (l *lag) isOverdue(waiting []string, now time.Time) bool {
	answered := func(name string) bool {
		_, found := slices.BinarySearch(waiting, name)
		return !found
	}
	if len(l.waiting) == 0 || slices.ContainsFunc(l.waiting, answered) {
		l.since = now
	}
	l.waiting = waiting
	return len(waiting) > 0 && now.Sub(l.since) >= l.patience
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
