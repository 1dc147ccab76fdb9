package chaos_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// observer watches the test cluster's etcd. Unlike the API server's watches, that gives the changes
// of all kinds in one order, and misses none when the API server restarts.
type observer struct {
	c    *scenario.Case
	etcd *clientv3.Client
	// pods judges promises 2 and 4.
	pods *scenario.Observer

	mu       sync.Mutex
	revision int64
	broken   []violation
	// trail has a line for each write to a class, Context, workload or pod, to explain a failure.
	trail   []string
	tenants map[string]*tenantState
	// quiet is true while nothing has changed that the operator would have to answer.
	quiet bool
	// doomed holds the objects that the test itself deletes.
	doomed map[types.UID]bool
	// migrations holds each content that the shared Job has been created with.
	migrations map[string]bool
	// repairs holds when each object lost the change that the rival manager had made, by its key.
	repairs map[string][]time.Time
}

type tenantState struct {
	context *api.Context
	pods    map[types.UID]*corev1.Pod
	// ledger is the custom resource that the tenant's controller finalizes, or nil.
	ledger client.Object
	// level is what the ConfigMap holds now, and levelRead what it held when each pod started.
	level     string
	levelRead map[types.UID]string
	// untouched is true for a namespace that nobody edits, and closed for one under the admin's deny window.
	untouched, closed bool
	// namespacePaused is the admin's annotation, and everPaused whether it has been there.
	namespacePaused, everPaused bool
	// awaitsPod is true from a change of the tenant's Thing until a pod runs.
	awaitsPod bool
	// refused is true while a Context that was at rest and running asks for what it cannot have.
	refused bool
}

type violation struct {
	promise int
	text    string
}

func (v violation) String() string { return fmt.Sprintf("promise %d: %s", v.promise, v.text) }

// change is one write. before is nil for a creation, and after for a deletion.
type change struct {
	key           string
	before, after client.Object
}

func (c change) object() client.Object {
	if c.after != nil {
		return c.after
	}
	return c.before
}

// deletes is true for the first sign of a deletion.
func (c change) deletes() bool {
	return c.before != nil && c.before.GetDeletionTimestamp() == nil &&
		(c.after == nil || c.after.GetDeletionTimestamp() != nil)
}

func newObserver(c *scenario.Case) *observer {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL}})
	c.Must(err)
	c.T.Cleanup(func() { _ = etcd.Close() })
	o := &observer{
		c:          c,
		etcd:       etcd,
		pods:       scenario.NewOrderedObserver(),
		tenants:    map[string]*tenantState{},
		doomed:     map[types.UID]bool{},
		migrations: map[string]bool{},
		repairs:    map[string][]time.Time{},
	}
	o.revision, err = o.latest(c.T.Context())
	c.Must(err)
	changes := etcd.Watch(etcd.Ctx(), "", clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithRev(o.revision+1))
	decoder := serializer.NewCodecFactory(c.Client.Scheme()).UniversalDeserializer()
	go func() {
		for batch := range changes {
			for _, event := range batch.Events {
				o.receive(decoder, event)
			}
		}
	}()
	return o
}

func (o *observer) latest(ctx context.Context) (int64, error) {
	reply, err := o.etcd.Get(ctx, "any")
	if err != nil {
		return 0, err
	}
	return reply.Header.Revision, nil
}

// catchUp waits for every write so far, so that a watch that has failed cannot pass for a clean run.
// It also runs in a test's cleanup, when the test's context has ended.
func (o *observer) catchUp() {
	o.c.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	latest, err := o.latest(ctx)
	o.c.Must(err)
	o.c.Must(wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.revision >= latest, nil
	}))
}

func (o *observer) receive(decoder runtime.Decoder, event *clientv3.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.revision = event.Kv.ModRevision
	c := change{key: strings.TrimPrefix(string(event.Kv.Key), "/registry/")}
	if strings.HasPrefix(c.key, "events/") || !strings.Contains(c.key, o.c.Name) {
		return
	}
	decode := func(data []byte) client.Object {
		decoded, _, err := decoder.Decode(data, nil, nil)
		if runtime.IsNotRegisteredError(err) {
			decoded, _, err = decoder.Decode(data, nil, &unstructured.Unstructured{})
		}
		object, ok := decoded.(client.Object)
		if !ok {
			o.report(0, "the observer cannot read %s: %v", c.key, err)
			return &unstructured.Unstructured{}
		}
		object.SetResourceVersion(strconv.FormatInt(o.revision, 10))
		return object
	}
	if event.PrevKv != nil {
		c.before = decode(event.PrevKv.Value)
	}
	if event.Type == clientv3.EventTypePut {
		c.after = decode(event.Kv.Value)
	}
	o.judge(c)
	if summary := summarize(c.after); summary != "" {
		o.trail = append(o.trail,
			fmt.Sprintf("%d %s %s %s", o.revision, time.Now().UTC().Format("15:04:05.000"), c.key, summary))
	}
}

func summarize(object client.Object) string {
	switch o := object.(type) {
	case nil:
		return "gone"
	case *api.Context:
		return fmt.Sprintf("generation %d (%d observed) wants %q paused=%t: %s on %q",
			o.Generation, o.Status.ObservedGeneration, o.Spec.Version, o.Spec.Paused, o.Status.Phase,
			o.Status.CurrentVersion)
	case *api.ControllerClass:
		ready := cmp.Or(meta.FindStatusCondition(o.Status.Conditions, api.ConditionReady), &metav1.Condition{})
		return fmt.Sprintf("generation %d (%d observed): %s: %s",
			o.Generation, o.Status.ObservedGeneration, ready.Reason, ready.Message)
	case *appsv1.Deployment:
		return fmt.Sprintf("generation %d (%d observed): %d of %s",
			o.Generation, o.Status.ObservedGeneration, *o.Spec.Replicas, o.Labels[api.VersionLabel])
	case *batchv1.Job:
		return fmt.Sprintf("%v: %d succeeded, finalizers %v, deleted=%t",
			o.Spec.Template.Spec.Containers[0].Args, o.Status.Succeeded, o.Finalizers, o.DeletionTimestamp != nil)
	case *corev1.ConfigMap:
		if strings.HasPrefix(o.Name, "class.") {
			return fmt.Sprint(o.Data)
		}
	case *corev1.Pod:
		return fmt.Sprintf("%s %s deleted=%t", o.Labels[api.VersionLabel], o.Status.Phase, o.DeletionTimestamp != nil)
	}
	return ""
}

// saveTrail leaves the trail of a failed test beside the cluster's logs.
func (o *observer) saveTrail() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.c.Must(os.WriteFile(filepath.Join(o.c.Dir, o.c.Name+".trail"), []byte(strings.Join(o.trail, "\n")), 0o600))
	o.c.T.Logf("set %s=1 to keep the logs and %s.trail", testcluster.KeepVariable, o.c.Name)
}

func (o *observer) report(promise int, format string, args ...any) {
	o.broken = append(o.broken, violation{promise, fmt.Sprintf("at %d: ", o.revision) + fmt.Sprintf(format, args...)})
}

func (o *observer) tenant(namespace string) *tenantState {
	if o.tenants[namespace] == nil {
		o.tenants[namespace] = &tenantState{pods: map[types.UID]*corev1.Pod{}, levelRead: map[types.UID]string{}}
	}
	return o.tenants[namespace]
}

// with runs do on what is known of all writes so far.
func (o *observer) with(do func()) {
	o.c.T.Helper()
	o.catchUp()
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *observer) violations() (all []violation) {
	o.with(func() { all = slices.Clone(o.broken) })
	for _, text := range o.pods.Violations(o.c.Name) {
		promise := 4
		if strings.Contains(text, "Paused=True") {
			promise = 2
		}
		all = append(all, violation{promise, text})
	}
	return all
}
