package managed

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

var world *scenario.World

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

// fixture is Watches on a real API server, with the kind Thing in a group of its own and two tenants.
type fixture struct {
	*scenario.Case
	watches *Watches
	manages []v1alpha1.ManagedKind
	a, b    inventory.Owner

	mu    sync.Mutex
	wakes map[inventory.Owner]int
}

func newFixture(t *testing.T, name string) *fixture {
	t.Parallel()
	c := world.Case(t, name)
	f := &fixture{
		Case: c, manages: []v1alpha1.ManagedKind{{Group: name + ".example.com", Kind: "*"}},
		a:     inventory.Owner{Class: name, Namespace: name + "-a"},
		b:     inventory.Owner{Class: name, Namespace: name + "-b"},
		wakes: map[inventory.Owner]int{},
	}
	f.watches = &Watches{
		Client: c.Client, Discovery: discovery.NewDiscoveryClientForConfigOrDie(c.Config), Clock: clock.RealClock{},
		Wake: func(owner inventory.Owner) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.wakes[owner]++
		},
	}
	c.Must(c.Client.Create(t.Context(), scenario.NamespaceNamed(f.a.Namespace)))
	c.Must(c.Client.Create(t.Context(), scenario.NamespaceNamed(f.b.Namespace)))
	f.define("Thing")
	return f
}

// define creates a CRD, and waits until its objects can be written.
func (f *fixture) define(kind string) {
	f.T.Helper()
	rename := strings.NewReplacer("Thing", kind, "things", strings.ToLower(kind)+"s")
	f.Apply(rename.Replace(scenario.ThingCRD("size: {type: integer}")))
	f.Eventually(func() error {
		sample := f.Named("CLASS.example.com/v1", kind, f.a.Namespace, "sample")
		return f.Client.Create(f.T.Context(), sample, client.DryRunAll)
	})
}

func (f *fixture) create(kind string, owner inventory.Owner, name string) *unstructured.Unstructured {
	f.T.Helper()
	object := f.Named("CLASS.example.com/v1", kind, owner.Namespace, name)
	f.Must(f.Client.Create(f.T.Context(), object))
	return object
}

// await reads until the snapshot is as wanted.
func (f *fixture) await(owner inventory.Owner, wanted func(*checks.Snapshot) bool) (snapshot *checks.Snapshot) {
	f.T.Helper()
	f.Eventually(func() error {
		snapshot = f.watches.Read(f.T.Context(), owner, f.manages)
		if !wanted(snapshot) {
			return fmt.Errorf("%s reads %+v", owner.Namespace, snapshot)
		}
		return nil
	})
	return snapshot
}

// holding wants objects that can be read, by their names in the order of kinds and names.
func holding(want string) func(*checks.Snapshot) bool {
	return func(snapshot *checks.Snapshot) bool {
		var names []string
		for _, object := range snapshot.Objects {
			names = append(names, object.Name)
		}
		return !snapshot.Loading && snapshot.Problem == "" && strings.Join(names, " ") == want
	}
}

func (f *fixture) wakeUps(owner inventory.Owner) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.wakes[owner]
}

func (f *fixture) wakesAfter(owner inventory.Owner, change func()) {
	f.T.Helper()
	before := f.wakeUps(owner)
	change()
	f.Eventually(func() error {
		if f.wakeUps(owner) == before {
			return fmt.Errorf("%s is not woken", owner.Namespace)
		}
		return nil
	})
}

func (f *fixture) running() int {
	f.watches.mu.Lock()
	defer f.watches.mu.Unlock()
	return len(f.watches.watches)
}
