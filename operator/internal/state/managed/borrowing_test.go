package managed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// view follows some of the first tenant's Things through Watch. await waits until it has just these names.
func (f *fixture) view(filter client.ListOption) (await func(names string)) {
	object, list := cache.Metadata(schema.FromAPIVersionAndKind(f.Name+".example.com/v1", "Thing"))
	names := cache.New(cache.Options[string]{
		Object: object, List: list, Filter: []client.ListOption{client.InNamespace(f.a.Namespace), filter},
		Reduce: func(object client.Object) *string { return new(object.GetName()) },
	})
	go names.Run(f.T.Context(), interceptor.NewClient(f.Client, interceptor.Funcs{Watch: f.watches.Watch}))
	return func(want string) {
		f.T.Helper()
		f.Eventually(func() error {
			if got := strings.Join(slices.Sorted(slices.Values(cache.Values(names.All()))), " "); got != want {
				return fmt.Errorf("the view has %q, want %q", got, want)
			}
			return nil
		})
	}
}

// awaitLoans keeps editing an object, since a view changes over only at an event.
func (f *fixture) awaitLoans(want int, selected *unstructured.Unstructured) {
	f.T.Helper()
	size := 0
	f.Eventually(func() error {
		size++
		f.Patch(selected, fmt.Sprintf("spec: {size: %d}", size))
		f.watches.mu.Lock()
		defer f.watches.mu.Unlock()
		got := 0
		for _, running := range f.watches.watches {
			running.lender.mu.Lock()
			got += len(running.lender.loans[f.a.Namespace])
			running.lender.mu.Unlock()
		}
		if got != want {
			return fmt.Errorf("%d views are fed by the cluster-wide watch, want %d", got, want)
		}
		return nil
	})
}

func TestABorrowedWatchSelectsAsTheAPIServerDoesAndOutlastsTheLender(t *testing.T) {
	f := newFixture(t, "borrow")
	link := f.throughCable()
	const selected = "metadata: {labels: {tier: db}}"
	one := f.create("Thing", f.a, "one")
	f.Patch(one, selected)
	f.await(f.a, holding("one"))
	byLabel := f.view(client.MatchingLabels{"tier": "db"})
	byName := f.view(client.MatchingFields{"metadata.name": "one"})
	f.awaitLoans(2, one)

	f.Patch(f.create("Thing", f.b, "foreign"), selected)
	f.create("Thing", f.a, "unlabelled")
	two := f.create("Thing", f.a, "two")
	f.Patch(two, selected)
	byLabel("one two")
	f.Patch(two, "metadata: {labels: {tier: web}}")
	byLabel("one")
	byName("one")

	link.setPulled(true)
	f.Patch(two, selected)
	byLabel("one two")
	f.awaitLoans(0, one)

	link.setPulled(false)
	f.awaitLoans(2, one)
	f.Delete(one)
	byLabel("two")
	byName("")
}

func changeOf(namespace string, version int) (watch.EventType, *unstructured.Unstructured) {
	object := &unstructured.Unstructured{}
	object.SetNamespace(namespace)
	object.SetResourceVersion(fmt.Sprint(version))
	return watch.Modified, object
}

func versionsIn(ended *loan) (versions []string) {
	for event := range ended.events {
		object, _ := event.Object.(*unstructured.Unstructured)
		versions = append(versions, object.GetResourceVersion())
	}
	return versions
}

func TestALoanNeitherMissesNorRepeatsAnEvent(t *testing.T) {
	var l lender
	if l.lend("a", "10") != nil {
		t.Error("lent without a watch")
	}
	l.resume("10")
	l.pass(changeOf("a", 12))
	l.pass(changeOf("b", 14))
	if l.lend("c", "9") != nil || l.lend("a", "11") != nil || l.lend("a", "opaque") != nil {
		t.Error("lent to one who may have missed an event")
	}
	behind, ahead := l.lend("a", "12"), l.lend("a", "15")
	l.pass(changeOf("a", 15))
	l.resume("15")
	l.pass(changeOf("a", 16))
	l.pass(changeOf("b", 17))
	l.recall()
	if got := fmt.Sprint(versionsIn(behind), versionsIn(ahead)); got != "[15 16 17] [16 17]" {
		t.Errorf("got %s", got)
	}
}

func TestABorrowerThatFallsBehindLosesItsLoanWithoutAGap(t *testing.T) {
	var l lender
	l.resume("1")
	slow := l.lend("a", "1")
	for i := range 2 * loanBuffer {
		l.pass(changeOf("a", 2+i))
	}
	slow.giveBack()
	if got := versionsIn(slow); len(got) != loanBuffer || got[loanBuffer-1] != fmt.Sprint(1+loanBuffer) {
		t.Errorf("got %q", got)
	}
}
