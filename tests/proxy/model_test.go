package proxy_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// The ways in which a view can be untrue.
const (
	differs  = "does not have exactly the objects of its namespaces"
	invented = "saw a deletion that did not happen"
	repeated = "saw an event again or out of order"
	foreign  = "saw an object of another namespace"
)

// The API server has a watch cache for ConfigMaps. For Events it has none, so a compaction expires their watches.
func TestInformersHaveATrueView(t *testing.T) {
	for _, resource := range []string{"configmaps", "events"} {
		t.Run(resource, func(t *testing.T) {
			m := newModel(t, resource, false)
			for round := range setting(t, "STAGGER_PROXY_ROUNDS", 30) {
				m.round()
				for problem, example := range m.found() {
					t.Fatalf("in round %d, an informer %s: %s", round, problem, example)
				}
			}
			// A proxy that always answered 410 would give a true view too.
			t.Logf("of %d broken watches, %d resumed without a new list", m.broken, m.resumed)
			if m.resumed == 0 {
				t.Error("no watch was resumed")
			}
		})
	}
}

// Here the link makes both parts of a watch start at the version that the client names.
func TestTheModelCatchesResumingFromTheLastVersion(t *testing.T) {
	m := newModel(t, "configmaps", true)
	for round := range 200 {
		m.round()
		if example, caught := m.found()[differs]; caught {
			t.Logf("in round %d, an informer %s: %s", round, differs, example)
			return
		}
	}
	t.Error("no informer lost an event")
}

// model writes at random in three namespaces, breaks watches, and compares informers with what it wrote.
type model struct {
	*tenant
	resource  schema.GroupVersionResource
	naive     bool
	random    *rand.Rand
	link      *link
	writer    dynamic.NamespaceableResourceInterface
	informers []*informer
	objects   map[types.NamespacedName]*unstructured.Unstructured
	// broken counts watches, and resumed those after which the informer did not list.
	broken, resumed int

	mu sync.Mutex
	// deleted and deselected have an object's last version before it was deleted, or lost the label.
	deleted, deselected map[types.UID]uint64
	problems            map[string]string
}

func setting(t *testing.T, variable string, otherwise int) int {
	t.Helper()
	if os.Getenv(variable) == "" {
		return otherwise
	}
	value, err := strconv.Atoi(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return value
}

func newModel(t *testing.T, resource string, naive bool) *model {
	seed := setting(t, "STAGGER_PROXY_SEED", rand.IntN(1e9))
	t.Logf("STAGGER_PROXY_SEED=%d repeats the writes and faults", seed)
	m := &model{
		tenant: newTenant(t), resource: schema.GroupVersionResource{Version: "v1", Resource: resource}, naive: naive,
		random:  rand.New(rand.NewPCG(uint64(seed), 0)),
		objects: map[types.NamespacedName]*unstructured.Unstructured{},
		deleted: map[types.UID]uint64{}, deselected: map[types.UID]uint64{}, problems: map[string]string{},
	}
	m.writer = dynamic.NewForConfigOrDie(cluster.Config).Resource(m.resource)
	m.link = m.startWithLink()
	m.informers = []*informer{
		{name: "listing", selector: ours}, {name: "streaming", selector: ours, streamed: true},
		{name: "selecting", selector: "selected"},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, i := range m.informers {
		i.model, i.objects = m, map[types.UID]uint64{}
		running.Go(func() { i.run(ctx, m.config) })
	}
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	m.settle()
	return m
}

// round lets some informers fall behind in one namespace, and then breaks their watches or lets them catch up.
func (m *model) round() {
	slow, fast := m.a, m.b
	if m.random.IntN(2) == 0 {
		slow, fast = fast, slow
	}
	listsBefore := map[*informer]int{}
	for _, i := range m.informers {
		_, listsBefore[i] = i.snapshot()
		if m.random.IntN(3) > 0 {
			m.link.delay(i.name, slow)
		}
	}
	m.writeSome()
	if m.random.IntN(4) > 0 {
		m.awaitMarker(fast)
	}

	fault := m.random.IntN(6)
	switch fault {
	case 0:
		m.link.release()
	case 1:
		m.link.cut(slow)
	case 2:
		m.link.cut(fast)
	case 3:
		m.compact()
		m.link.cut("")
	default:
		m.check(m.proxy.Restart(m.Context()))
	}
	m.writeSome()
	if fault == 1 || fault == 2 {
		m.link.release() // The proxy may be in the middle of an event of the part that was not cut.
	}
	m.settle()

	for _, i := range m.informers {
		if _, lists := i.snapshot(); fault != 0 {
			m.broken++
			if lists == listsBefore[i] {
				m.resumed++
			}
		}
	}
}

func (m *model) writeSome() {
	for range m.random.IntN(8) {
		name := types.NamespacedName{
			Namespace: []string{m.a, m.b, m.c}[m.random.IntN(3)], Name: fmt.Sprint("object", m.random.IntN(6)),
		}
		if old := m.objects[name]; old != nil && m.random.IntN(3) == 0 {
			m.note(m.deleted, old)
			m.check(m.writer.Namespace(name.Namespace).Delete(m.Context(), name.Name, metav1.DeleteOptions{}))
			delete(m.objects, name)
		} else {
			// The large ones are more than the proxy holds of an event.
			m.write(name, m.random.IntN(2) == 0, []int{0, 0, 0, 40 << 10}[m.random.IntN(4)])
		}
	}
}

func (m *model) write(name types.NamespacedName, selected bool, size int) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetName(name.Name)
	object.SetAnnotations(map[string]string{"filler": fmt.Sprint(serial.Add(1), strings.Repeat("x", size))})
	object.SetLabels(map[string]string{ours: ""})
	if selected {
		object.SetLabels(map[string]string{ours: "", "selected": ""})
	}
	if m.resource.Resource == "events" {
		object.Object["involvedObject"] = map[string]any{"namespace": name.Namespace}
	}
	var err error
	if old := m.objects[name]; old == nil {
		object, err = m.writer.Namespace(name.Namespace).Create(m.Context(), object, create)
	} else {
		if !selected {
			m.note(m.deselected, old)
		}
		object, err = m.writer.Namespace(name.Namespace).Update(m.Context(), object, metav1.UpdateOptions{})
	}
	m.check(err)
	m.objects[name] = object
	return object
}

// awaitMarker returns once every informer has seen a new write in the namespace, and so all earlier ones.
func (m *model) awaitMarker(namespace string) {
	marker := m.write(types.NamespacedName{Namespace: namespace, Name: "marker"}, true, 0)
	for _, i := range m.informers {
		m.eventually("the informer "+i.name+" has seen a write in "+namespace, func() bool {
			objects, _ := i.snapshot()
			return objects[marker.GetUID()] == versionOf(marker)
		})
	}
}

// settle compares after every round, because a later list would repair a view.
func (m *model) settle() {
	m.awaitMarker(m.a)
	m.awaitMarker(m.b)
	for _, i := range m.informers {
		want := map[types.UID]uint64{}
		for name, object := range m.objects {
			if _, selected := object.GetLabels()[i.selector]; selected && name.Namespace != m.c {
				want[object.GetUID()] = versionOf(object)
			}
		}
		if got, _ := i.snapshot(); !maps.Equal(got, want) {
			m.report(i, differs, fmt.Sprintf("got %v, want %v", got, want))
		}
	}
}

func (m *model) note(departures map[types.UID]uint64, object metav1.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	departures[object.GetUID()] = versionOf(object)
}

// hasLeft reports whether an object has been deleted, or has left the selector, since a version.
func (m *model) hasLeft(uid types.UID, since uint64, selector string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.deleted[uid] != 0 || selector != ours && m.deselected[uid] >= since
}

func (m *model) report(i *informer, problem, example string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problems[problem] = "(" + i.name + ") " + example
}

func (m *model) found() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.problems)
}
