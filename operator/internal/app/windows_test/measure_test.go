package windows_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/tests/harness/process"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// measurement runs the operator as a process of its own, so that its memory can be told from the test's.
type measurement struct {
	*Case
	size           int
	metrics, pprof string
}

func measure(t *testing.T, name, variable string) *measurement {
	size, _ := strconv.Atoi(os.Getenv(variable))
	if size <= 0 {
		t.Skipf("set %s to a number to measure", variable)
	}
	m := &measurement{Case: world.Case(t, name), size: size}
	ports, err := process.FreePorts(2)
	m.Must(err)
	m.metrics, m.pprof = fmt.Sprint("127.0.0.1:", ports[0]), fmt.Sprint("127.0.0.1:", ports[1])
	m.Must(stopOperator())
	m.Must(world.StartOperator(t.Context(), "--metrics-bind-address", m.metrics, "--pprof-bind-address", m.pprof))
	t.Cleanup(func() {
		world.KillOperator()
		m.Must(restartOperator(app.Options{}))
	})
	for _, address := range []string{m.metrics, m.pprof} {
		m.Eventually(func() error {
			connection, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return connection.Close()
		})
	}
	return m
}

func (m *measurement) read(url, pattern string) float64 {
	response, err := http.Get("http://" + url)
	m.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	m.Must(err)
	sample := regexp.MustCompile(`(?m)^` + pattern + ` (\S+)$`).FindSubmatch(body)[1]
	value, err := strconv.ParseFloat(string(sample), 64)
	m.Must(err)
	return value
}

// step logs what the operator spends on do, and gives its requests.
func (m *measurement) step(name, resource string, do func()) []testcluster.Request {
	cpu := func() float64 { return m.read(m.metrics+"/metrics", "process_cpu_seconds_total") }
	requestsSince, start, cpuBefore := requestsFromNow(m.Case), time.Now(), cpu()
	do()
	elapsed, cpuSpent, requests, verbs := time.Since(start), cpu()-cpuBefore, requestsSince(), map[string]int{}
	for _, request := range requests {
		if request.Resource == resource {
			verbs[request.Verb]++
		}
	}
	m.read(m.pprof+"/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc =") // pools are emptied only by a second collection
	m.T.Logf("%s: %.1f s, CPU %.1f s, live heap %.1f MB, resident %.0f MB, %d requests, of them on %s %v",
		name, elapsed.Seconds(), cpuSpent,
		m.read(m.pprof+"/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc =")/1e6,
		m.read(m.metrics+"/metrics", "process_resident_memory_bytes")/1e6, len(requests), resource, verbs)
	return requests
}

// await is more patient than Eventually, and asks less often.
func (m *measurement) await(done func() bool) {
	for tick := time.Tick(500 * time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-m.T.Context().Done():
			m.T.FailNow()
		}
	}
}

func TestMeasureManyObjects(t *testing.T) {
	const selected, timeToCreate = 100, 5 * time.Minute
	m := measure(t, "objects", "STAGGER_MEASURE_OBJECTS")
	namespace := runningThings(m.Case, byAnnotation)
	kind := schema.GroupVersionKind{Group: m.Name + ".example.com", Version: "v1", Kind: "Thing"}
	m.step("no objects", "things", func() {})

	var created atomic.Int64
	m.step("creating them, without a window", "things", func() {
		var group errgroup.Group
		group.SetLimit(32)
		template := m.Object(fmt.Sprintf(
			"{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {namespace: %s}, spec: {size: 1}}", namespace))
		for i, start := 0, time.Now(); i < m.size && time.Since(start) < timeToCreate; i++ {
			thing, tier := template.DeepCopy(), "web"
			if i < selected {
				tier = "db"
			}
			thing.SetName(fmt.Sprint(tier, "-", i))
			thing.SetLabels(map[string]string{"tier": tier})
			group.Go(func() error { created.Add(1); return m.Client.Create(t.Context(), thing) })
		}
		m.Must(group.Wait())
	})
	t.Logf("%d objects", created.Load())

	for _, selector := range []string{"selector: {matchLabels: {tier: db}}", `names: ["db-*"]`} {
		var window client.Object
		m.step("hold by "+selector, "things", func() {
			window = holdThings(m.Case, namespace, "hold", selector)
			m.await(func() bool {
				_, list := cache.Metadata(kind)
				m.Must(m.Client.List(t.Context(), list, client.InNamespace(namespace), client.HasLabels{marker.Label}))
				return len(list.Items) == min(selected, m.size)
			})
		})
		m.step("restore", "things", func() {
			m.Delete(window)
			m.AwaitGone(markerRecord(m.Case, namespace))
		})
	}
}

func TestMeasureManyContexts(t *testing.T) {
	m := measure(t, "contexts", "STAGGER_MEASURE_CONTEXTS")
	m.Release("1.0.0")
	m.SetClass("")
	awaitAll := func(phase v1alpha1.Phase) {
		m.await(func() bool {
			var list v1alpha1.ContextList
			m.Must(m.Client.List(t.Context(), &list, client.MatchingFields{"metadata.name": m.Name}))
			count := 0
			for _, item := range list.Items {
				if item.Status.Phase == phase {
					count++
				}
			}
			if count < m.size {
				time.Sleep(time.Duration(m.size) * time.Millisecond) // so that looking is not the main load
			}
			return count == m.size
		})
	}
	m.step("first start", "deployments", func() {
		for i := range m.size {
			m.Tenant(fmt.Sprint(i), "")
		}
		awaitAll(v1alpha1.PhaseRunning)
	})

	edge := func(name string, cause func(), phase v1alpha1.Phase) {
		var start, last time.Time
		requests := m.step(name, "deployments", func() {
			start = time.Now()
			cause()
			awaitAll(phase)
		})
		scaled, statuses, statusesBefore := map[string]bool{}, 0, 0
		for _, request := range requests {
			switch {
			case !request.IsWrite() || request.Code >= http.StatusBadRequest:
			case request.Resource == "contexts":
				statuses++
			case request.Resource == "deployments" && !scaled[request.Name]:
				scaled[request.Name], last, statusesBefore = true, request.Time, statuses
			}
		}
		want(m.Case, "the number of Deployments scaled", len(scaled), m.size)
		t.Logf("%s: the last Deployment was scaled after %.1f s, and after %d of %d writes to Contexts",
			name, last.Sub(start).Seconds(), statusesBefore, statuses)
	}
	var window client.Object
	edge("close", func() {
		window = setClusterWindow(m.Case, m.Name, "appliesTo: {contexts: [CLASS]}, windows: ["+always+"]")
	}, v1alpha1.PhasePaused)
	edge("open", func() { m.Delete(window) }, v1alpha1.PhaseRunning)
}
