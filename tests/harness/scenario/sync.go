package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/process"
)

// BarrierName names the Context that Sync edits. It belongs to the harness and has no class.
const BarrierName = "sync-barrier"

// Sync waits until the operator has finished what earlier changes asked of a namespace's Context.
// Use it before asserting that something did not happen. It neither changes nor wakes that Context,
// so a wake-up that the operator lost stays lost and fails the test.
//
// It first edits a Context of its own and waits for the answer. That shows that the operator leads
// and that its watch of Contexts has caught up. Watches of other kinds share that connection but
// have no barrier of their own. It then waits until the operator's metrics show no reconcile of a
// Context or of markers queued or running. Work that waits for a timer does not count.
func (c *Case) Sync(namespace string) {
	c.T.Helper()
	c.Await(namespace)
	token, err := c.probe.editBarrier(c)
	c.Must(err)
	c.Eventually(func() error {
		found := barrier()
		if err := c.probe.admin.Get(c.T.Context(), client.ObjectKeyFromObject(found), found); err != nil {
			return err
		}
		// Tests run in parallel, so the answer may be to a later edit.
		if answered, _ := strconv.Atoi(found.Status.LastHandledReconcile); answered < token {
			return errors.New("the operator has not answered the barrier")
		}
		return nil
	})
	defer holdNewCasesAfter(10 * time.Second)()
	for _, queue := range syncedQueues {
		c.Eventually(func() error { return c.probe.idle(queue) })
	}
}

// longSyncs counts the Syncs for which new cases wait. On a slow machine, the cases that run in
// parallel would otherwise keep the operator's queue from ever being empty.
var longSyncs atomic.Int32

func holdNewCasesAfter(delay time.Duration) (release func()) {
	timer := time.AfterFunc(delay, func() { longSyncs.Add(1) })
	return func() {
		if !timer.Stop() {
			longSyncs.Add(-1)
		}
	}
}

// awaitLongSyncs needs no time limit, because each Sync has one.
func awaitLongSyncs(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true,
		func(context.Context) (bool, error) { return longSyncs.Load() == 0, nil })
}

// Retry does what kubectl stagger retry does, and waits until the operator has handled it.
func (c *Case) Retry(namespace string) {
	c.T.Helper()
	token := strconv.FormatInt(time.Now().UnixNano(), 10)
	c.Patch(c.ContextIn(namespace),
		fmt.Sprintf("metadata: {annotations: {%s: %q}}", v1alpha1.ReconcileAnnotation, token))
	c.Eventually(func() error {
		found := c.ContextIn(namespace)
		if err := c.Get(found); err != nil || found.Status.LastHandledReconcile != token {
			return errors.Join(fmt.Errorf("the Context in %s has not echoed its token", namespace), err)
		}
		return nil
	})
}

// MetricsFlag returns the flag for an operator that is about to start, so that Sync finds its metrics.
func (w *World) MetricsFlag() (string, error) {
	ports, err := process.FreePorts(1)
	if err != nil {
		return "", err
	}
	address := fmt.Sprint("127.0.0.1:", ports[0])
	w.probe.use(func() (metricFamilies, error) { return scrape(address) }, nil)
	return "--metrics-bind-address=" + address, nil
}

// ExpectOperatorInProcess makes Sync read this process's metrics. Call it while no operator runs.
func (w *World) ExpectOperatorInProcess() error {
	// The counters outlive an operator, so they include the work that earlier ones left queued.
	families, err := gather()
	abandoned := map[string]int{}
	for _, queue := range syncedQueues {
		abandoned[queue] = families.unfinished(queue)
	}
	w.probe.use(gather, abandoned)
	return err
}

// syncedQueues are in the order in which one wakes the other.
var syncedQueues = []string{"context", "marker"}

// operatorProbe is how Sync sees the operator. Copies of a World share it.
type operatorProbe struct {
	admin client.Client

	mu        sync.Mutex
	token     int
	read      func() (metricFamilies, error)
	abandoned map[string]int
}

func barrier() *v1alpha1.Context {
	return &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: BarrierName}}
}

func (p *operatorProbe) editBarrier(c *Case) (token int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.token++
	object := c.Named(v1alpha1.GroupVersion.String(), v1alpha1.KindContext, barrier().Namespace, BarrierName)
	object.SetAnnotations(map[string]string{v1alpha1.ReconcileAnnotation: strconv.Itoa(p.token)})
	return p.token, p.admin.Apply(c.T.Context(), client.ApplyConfigurationFromUnstructured(object),
		client.ForceOwnership)
}

func (p *operatorProbe) use(read func() (metricFamilies, error), abandoned map[string]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read, p.abandoned = read, abandoned
}

func (p *operatorProbe) idle(queue string) error {
	p.mu.Lock()
	read, abandoned := p.read, p.abandoned[queue]
	p.mu.Unlock()
	if read == nil {
		return errors.New("the operator was started with neither MetricsFlag nor ExpectOperatorInProcess")
	}
	families, err := read()
	if err != nil {
		return err
	}
	if families[addsMetric] == nil {
		return fmt.Errorf("the operator exports no %s", addsMetric)
	}
	if left := families.unfinished(queue) - abandoned; left != 0 {
		return fmt.Errorf("the operator's %s queue has %d reconciles queued or running", queue, left)
	}
	return nil
}

const addsMetric, durationMetric = "workqueue_adds_total", "workqueue_work_duration_seconds"

type metricFamilies map[string]*dto.MetricFamily

// unfinished counts the items that entered a queue and whose reconcile has not ended.
func (f metricFamilies) unfinished(queue string) int {
	series := func(name string) *dto.Metric {
		for _, metric := range f[name].GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "name" && label.GetValue() == queue {
					return metric
				}
			}
		}
		return nil
	}
	return int(series(addsMetric).GetCounter().GetValue()) - int(series(durationMetric).GetHistogram().GetSampleCount())
}

func scrape(address string) (metricFamilies, error) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + address + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(response.Body)
}

func gather() (metricFamilies, error) {
	list, err := metrics.Registry.Gather()
	families := metricFamilies{}
	for _, family := range list {
		families[family.GetName()] = family
	}
	return families, err
}
