package suspend_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stagger-operator/stagger/pkg/suspend"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var appKind = schema.GroupVersionKind{Group: "test.stagger.dev", Version: "v1", Kind: "App"}

// App stands for a controller's own API type.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions           []metav1.Condition `json:"conditions,omitempty"`
		LastHandledReconcile string             `json:"lastHandledReconcile,omitempty"`
	} `json:"status,omitzero"`
}

func (a *App) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = append([]metav1.Condition(nil), a.Status.Conditions...)
	return &out
}

var cluster *testcluster.Cluster

// connect starts the cluster on first use, so that the pure tests and the examples need none.
var connect = sync.OnceValues(func() (client.Client, error) {
	ctx := context.Background()
	var err error
	cluster, err = testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		return nil, err
	}
	if _, err := cluster.Kubectl(ctx, "", "apply", "-f", "testdata/app-crd.yaml"); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(appKind.GroupVersion(), &App{})
	metav1.AddToGroupVersion(scheme, appKind.GroupVersion())
	if err := errors.Join(corev1.AddToScheme(scheme), cluster.AwaitCRDs(ctx)); err != nil {
		return nil, err
	}
	return client.New(cluster.Config, client.Options{Scheme: scheme})
})

func TestMain(m *testing.M) {
	m.Run()
	if cluster != nil {
		cluster.Stop()
	}
}

// A fixture is a parent App with two children: a ConfigMap, and an App that has spec.suspend.
type fixture struct {
	*testing.T
	client     client.Client
	clock      *clocktesting.FakePassiveClock
	parent     *App
	configMap  *corev1.ConfigMap
	fluxLike   *unstructured.Unstructured
	childField string
	passes     int
	passErr    error
}

func newFixture(t *testing.T) *fixture {
	c, err := connect()
	f := &fixture{T: t, client: c, childField: "spec.suspend", fluxLike: &unstructured.Unstructured{}}
	f.must(err)
	f.clock = clocktesting.NewFakePassiveClock(time.Date(2027, 1, 8, 12, 0, 0, 0, time.UTC))
	name := metav1.ObjectMeta{Namespace: "default", GenerateName: "test-"}
	f.parent, f.configMap = &App{ObjectMeta: name}, &corev1.ConfigMap{ObjectMeta: name}
	f.parent.Finalizers = []string{"test.stagger.dev/cleanup"}
	f.fluxLike.SetGroupVersionKind(appKind)
	f.fluxLike.SetNamespace("default")
	f.fluxLike.SetGenerateName("test-")
	for _, obj := range []client.Object{f.parent, f.configMap, f.fluxLike} {
		f.must(c.Create(t.Context(), obj))
	}
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) patch(obj client.Object, patch string) {
	f.Helper()
	f.must(f.client.Patch(f.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (f *fixture) annotate(obj client.Object, members string) {
	f.Helper()
	f.patch(obj, `{"metadata": {"annotations": {`+members+`}}}`)
}

func (f *fixture) Reconcile(ctx context.Context, app *App) (reconcile.Result, error) {
	f.passes++
	if app.DeletionTimestamp != nil {
		app.Finalizers = nil
		return reconcile.Result{}, f.client.Update(ctx, app)
	}
	return reconcile.Result{}, f.passErr
}

func (f *fixture) tryPass() (reconcile.Result, error) {
	result, err := suspend.Guard[*App]{
		Client:               f.client,
		Clock:                f.clock,
		Conditions:           func(a *App) *[]metav1.Condition { return &a.Status.Conditions },
		LastHandledReconcile: func(a *App) *string { return &a.Status.LastHandledReconcile },
		Children: func(context.Context, *App) ([]suspend.Child, error) {
			return []suspend.Child{
				{Object: f.configMap},
				{Object: f.fluxLike, Field: f.childField, RequestAnnotation: "flux/requestedAt"},
			}, nil
		},
	}.Wrap(f).Reconcile(f.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.parent)})
	for _, obj := range []client.Object{f.parent, f.configMap, f.fluxLike} {
		f.must(client.IgnoreNotFound(f.client.Get(f.Context(), client.ObjectKeyFromObject(obj), obj)))
	}
	return result, err
}

// pass reconciles once, and returns the delay that the guard asked for.
func (f *fixture) pass() time.Duration {
	f.Helper()
	result, err := f.tryPass()
	f.must(err)
	return result.RequeueAfter
}

func (f *fixture) wantCondition(status metav1.ConditionStatus, reason, inMessage string) {
	f.Helper()
	c := meta.FindStatusCondition(f.parent.Status.Conditions, suspend.ConditionSuspended)
	if c == nil || c.Status != status || c.Reason != reason || !strings.Contains(c.Message, inMessage) {
		f.Errorf("condition %+v, want %s, %s and %q", c, status, reason, inMessage)
	}
}

func (f *fixture) wantChildrenSuspended(want bool) {
	f.Helper()
	byAnnotation := suspend.Read(f.configMap.Annotations, suspend.Annotation, f.clock.Now()).Active
	byField, _, _ := unstructured.NestedBool(f.fluxLike.Object, "spec", "suspend")
	if byAnnotation != want || byField != want {
		f.Errorf("suspended by annotation %t and by field %t, want %t", byAnnotation, byField, want)
	}
}

func (f *fixture) wantPasses(want int) {
	f.Helper()
	if f.passes != want {
		f.Errorf("the reconciler ran %d times, want %d", f.passes, want)
	}
}

func (f *fixture) wantQuietPass() {
	f.Helper()
	versions := func() [3]string {
		return [3]string{f.parent.ResourceVersion, f.configMap.ResourceVersion, f.fluxLike.GetResourceVersion()}
	}
	before := versions()
	f.pass()
	if after := versions(); after != before {
		f.Errorf("a pass with nothing to do wrote: versions %v became %v", before, after)
	}
}

func TestSuspensionEndsAtItsTime(t *testing.T) {
	f := newFixture(t)
	f.wantQuietPass()
	f.wantPasses(1)

	f.annotate(f.parent, `"stagger.dev/suspend": "yes", "stagger.dev/suspend-reason": "repairs", `+
		`"stagger.dev/suspend-until": "2027-01-08T13:00:00Z"`)
	if delay := f.pass(); delay != time.Hour {
		t.Errorf("queued again after %s, want 1h", delay)
	}
	f.wantQuietPass()
	f.wantPasses(1)
	f.wantCondition(metav1.ConditionTrue, "Suspended", "repairs")
	f.wantChildrenSuspended(true)

	f.clock.SetTime(f.clock.Now().Add(time.Hour))
	f.pass()
	f.wantPasses(2)
	f.wantCondition(metav1.ConditionFalse, "Expired", "2027-01-08T13:00:00Z")
	f.wantChildrenSuspended(false)
	if len(f.configMap.Annotations)+len(f.fluxLike.GetAnnotations()) > 0 {
		t.Errorf("left on the children: %v, %v", f.configMap.Annotations, f.fluxLike.GetAnnotations())
	}
	f.wantQuietPass()
}

func TestUnreadableTimeNeverExpires(t *testing.T) {
	f := newFixture(t)
	f.annotate(f.parent, `"stagger.dev/suspend": "true", "stagger.dev/suspend-until": "tomorrow"`)
	if delay := f.pass(); delay != 0 {
		t.Errorf("queued again after %s, want never", delay)
	}
	f.wantPasses(0)
	f.wantCondition(metav1.ConditionTrue, "UnreadableUntil", `"tomorrow"`)
}

func TestDeletionWaitsForResume(t *testing.T) {
	f := newFixture(t)
	key := client.ObjectKeyFromObject(f.parent)
	f.annotate(f.parent, `"stagger.dev/suspend": "true", "stagger.dev/reconcile": "1"`)
	f.must(f.client.Delete(t.Context(), f.parent))
	f.pass()
	f.must(f.client.Get(t.Context(), key, &App{}))

	f.annotate(f.parent, `"stagger.dev/suspend": null`)
	f.pass()
	if err := f.client.Get(t.Context(), key, &App{}); err == nil {
		t.Error("the parent outlived its resume")
	}
	f.wantChildrenSuspended(false)
}

func TestChildrenKeepTheirOwnSuspension(t *testing.T) {
	f := newFixture(t)
	f.annotate(f.configMap, `"stagger.dev/suspend": "true"`)
	f.patch(f.fluxLike, `{"spec": {"suspend": true}}`)
	f.annotate(f.parent, `"stagger.dev/suspend": "true"`)
	f.pass()
	f.annotate(f.parent, `"stagger.dev/suspend": "false"`)
	f.pass()
	f.wantCondition(metav1.ConditionFalse, "Resumed", "")
	f.wantChildrenSuspended(true)
}

func TestParentTakesOverWhenAChildsOwnSuspensionEnds(t *testing.T) {
	f := newFixture(t)
	f.annotate(f.configMap, `"stagger.dev/suspend": "true", "stagger.dev/suspend-until": "2027-01-08T12:10:00Z"`)
	f.annotate(f.parent, `"stagger.dev/suspend": "true"`)
	delay := f.pass()
	if delay != 10*time.Minute {
		t.Fatalf("queued again after %s, want 10m", delay)
	}
	f.clock.SetTime(f.clock.Now().Add(delay))
	f.pass()
	f.wantChildrenSuspended(true)
}

func TestStaleChildIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	f.annotate(f.configMap.DeepCopy(), `"stagger.dev/suspend": "mine"`)
	f.annotate(f.parent, `"stagger.dev/suspend": "true"`)
	if _, err := f.tryPass(); err == nil || f.configMap.Annotations[suspend.Annotation] != "mine" {
		t.Errorf("error %v and annotations %v, want a conflict and the user's value", err, f.configMap.Annotations)
	}
}

func TestMisspeltFieldIsAnError(t *testing.T) {
	f := newFixture(t)
	f.childField = "spec.suspended"
	f.annotate(f.parent, `"stagger.dev/suspend": "true"`)
	if _, err := f.tryPass(); err == nil || !strings.Contains(err.Error(), "spec.suspended") {
		t.Errorf("error %v, want one that names the field", err)
	}
	f.wantPasses(0)
}

func TestRequestWaitsForResumeAndIsPassedOnOnce(t *testing.T) {
	f := newFixture(t)
	tokens := func() [3]string {
		return [3]string{
			f.parent.Status.LastHandledReconcile,
			f.configMap.Annotations[suspend.ReconcileAnnotation],
			f.fluxLike.GetAnnotations()["flux/requestedAt"],
		}
	}
	f.annotate(f.parent, `"stagger.dev/suspend": "true", "stagger.dev/reconcile": "one"`)
	f.pass()
	if got := tokens(); got != [3]string{} {
		t.Errorf("handled while suspended: %q", got)
	}

	f.annotate(f.parent, `"stagger.dev/suspend": null`)
	f.passErr = errors.New("the pass failed")
	if _, err := f.tryPass(); !errors.Is(err, f.passErr) {
		t.Errorf("error %v, want the reconciler's", err)
	}
	if got := tokens(); got != [3]string{"one", "one", "one"} {
		t.Errorf("tokens %q, want the request's everywhere", got)
	}

	f.passErr = nil
	f.annotate(f.configMap, `"stagger.dev/reconcile": "the child's own"`)
	f.wantQuietPass()
}
