package managed

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
)

// loanBuffer is how far a borrower may fall behind. After that it loses the loan, and holds nobody up.
const loanBuffer = 64

// lender passes the events of a cluster-wide watch on to those who would otherwise watch one namespace
// themselves. It keeps no events, so it takes only a borrower that has missed none.
type lender struct {
	mu sync.Mutex
	// reached is the resource version that the watch has reached. It is empty while there is no watch.
	reached string
	// lastChange has the version of each namespace's last event after since.
	since      string
	lastChange map[string]string
	loans      map[string]map[*loan]bool
}

// loan is the events of one namespace after a resource version. Their objects are shared.
type loan struct {
	lender           *lender
	namespace, after string
	events           chan watch.Event
}

// resume is for each request that watches from a version. Loans last from one request to the next.
func (l *lender) resume(version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reached, l.since, l.lastChange = version, version, map[string]string{}
}

// lend gives nil unless every event of the namespace after that version is still to come.
func (l *lender) lend(namespace, after string) *loan {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, changed := l.lastChange[namespace]
	if !changed {
		last = l.since
	}
	if !notAfter(last, after) {
		return nil
	}
	granted := &loan{lender: l, namespace: namespace, after: after, events: make(chan watch.Event, loanBuffer)}
	if l.loans == nil {
		l.loans = map[string]map[*loan]bool{}
	}
	if l.loans[namespace] == nil {
		l.loans[namespace] = map[*loan]bool{}
	}
	l.loans[namespace][granted] = true
	return granted
}

func (l *lender) pass(change watch.EventType, object *unstructured.Unstructured) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reached = object.GetResourceVersion()
	if change == watch.Bookmark {
		return
	}
	l.lastChange[object.GetNamespace()] = l.reached
	for each := range l.loans[object.GetNamespace()] {
		each.offer(change, object)
	}
}

// recall ends all loans, because the watch has ended or will miss events. A last bookmark lets each
// borrower watch on from here by itself, without a list.
func (l *lender) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	bookmark := &unstructured.Unstructured{}
	bookmark.SetResourceVersion(l.reached)
	for _, loans := range l.loans {
		for each := range loans {
			each.offer(watch.Bookmark, bookmark)
			each.end()
		}
	}
	l.reached, l.since, l.lastChange = "", "", nil
}

// offer needs the lender's lock.
func (n *loan) offer(change watch.EventType, object *unstructured.Unstructured) {
	if notAfter(object.GetResourceVersion(), n.after) {
		return // The borrower's own watch was ahead.
	}
	select {
	case n.events <- watch.Event{Type: change, Object: object}:
	default:
		n.end()
	}
}

// end needs the lender's lock.
func (n *loan) end() {
	loans := n.lender.loans[n.namespace]
	if !loans[n] {
		return
	}
	close(n.events)
	delete(loans, n)
	if len(loans) == 0 {
		delete(n.lender.loans, n.namespace)
	}
}

func (n *loan) giveBack() {
	n.lender.mu.Lock()
	defer n.lender.mu.Unlock()
	n.end()
}

// notAfter is false for versions that cannot be compared, such as an empty one.
func notAfter(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order <= 0
}
