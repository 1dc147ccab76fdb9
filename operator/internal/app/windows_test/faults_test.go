package windows_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

func TestRealClock(t *testing.T) {
	c := parallel(t, "real-clock")
	namespace := running(c, "")
	soon := func() time.Time { return time.Now().Add(3 * time.Second).Truncate(time.Second) }

	start := soon()
	c.SetContext(namespace, fmt.Sprintf("windows: [{kind: deny, start: %q}]", start.Format(time.RFC3339)))
	c.Await(namespace, closed)
	want(c, "stopped early", time.Now().Before(start), false)
	end := soon()
	c.SetContext(namespace, fmt.Sprintf("windows: [{kind: deny, end: %q}]", end.Format(time.RFC3339)))
	c.Await(namespace, Runs("1.0.0"))
	want(c, "started early", c.Pod(namespace).CreationTimestamp.Time.Before(end), false)
}

func TestEdgesPassWhileOperatorIsDown(t *testing.T) {
	c, clock := alone(t, "down", at("2027-01-08T12:00:00Z"), app.Options{})
	closing := running(c, "")
	c.SetContext(closing, `windows: [{kind: deny, start: "2027-01-09T00:00:00Z"}]`)
	opening := c.Tenant("b", `windows: [{kind: deny, end: "2027-01-09T00:00:00Z"}]`)
	c.Await(closing, Runs("1.0.0"))
	c.Await(opening, closed)

	c.Must(stopOperator())
	c.Must(restartOperator(app.Options{Clock: newMovableClock(clock.Now().Add(48 * time.Hour))}))
	c.Await(closing, closed)
	c.Await(opening, Runs("1.0.0"))
}

func TestStopDuringSwap(t *testing.T) {
	c := parallel(t, "mid-swap")
	namespace := running(c, "")
	old := c.Pod(namespace)
	c.Patch(old, fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, standin.HoldTermination))
	c.Release("1.0.0", "1.1.0")
	c.Eventually(func() error {
		if c.Pod(namespace).DeletionTimestamp == nil {
			return errors.New("the swap has not begun")
		}
		return nil
	})

	window := setWindow(c, namespace, "stop", "appliesTo: {}, windows: ["+always+"]")
	c.Await(namespace, InPhase(v1alpha1.PhaseStopping), Is(v1alpha1.ConditionPaused, false, ""))
	c.Patch(old, fmt.Sprintf(`metadata: {annotations: {%s: null}}`, standin.HoldTermination))
	c.Await(namespace, closed, On("1.0.0"))
	want(c, "a start of the new version", slices.Contains(c.Observer.Versions(c.Name, namespace), "1.1.0"), false)

	c.Delete(window)
	c.Await(namespace, Runs("1.1.0"))
}

func TestWorkloadDeletedDuringPause(t *testing.T) {
	c := parallel(t, "deleted")
	namespace := running(c, "")
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)

	deployment := deploymentOf(c, namespace)
	c.Delete(deployment)
	c.Sync(namespace)
	c.Await(namespace, Paused, Ready)
	c.AwaitGone(deployment)

	c.SetContext(namespace, "paused: false")
	c.Await(namespace, Runs("1.0.0"))
	c.Pod(namespace)
}

func TestUnreadableWindowOrMissingReferenceHoldsState(t *testing.T) {
	t.Parallel()
	for reason, mistake := range map[string]struct{ class, spec string }{
		v1alpha1.ReasonInvalidWindow:  {"unreadable", "windows: [" + unreadable + "]"},
		v1alpha1.ReasonWindowNotFound: {"missing", "windowRefs: [{name: absent}]"},
	} {
		t.Run(reason, func(t *testing.T) {
			c := parallel(t, mistake.class)
			namespace := running(c, "")
			pod := c.Pod(namespace)
			c.SetContext(namespace, mistake.spec)
			c.Await(namespace, Stalled(reason))
			c.Release("1.0.0", "1.1.0")
			c.AwaitClass(On("1.1.0"))
			c.Sync(namespace)
			c.StillRuns(namespace, pod)

			c.SetContext(namespace, "{paused: true, "+mistake.spec+"}")
			c.Await(namespace, Paused)
			c.SetContext(namespace, mistake.spec)
			c.Await(namespace, Paused, Stalled(reason))
			c.SetContext(namespace, "paused: false")
			c.Await(namespace, Runs("1.1.0"))
		})
	}
}

func TestWindowKeepsLastValidForm(t *testing.T) {
	c := parallel(t, "last-valid")
	namespace := running(c, "")
	window := setWindow(c, namespace, "stop", "appliesTo: {}, windows: ["+always+"]")
	awaitField(c, window, "1", "status", "contexts")

	setWindow(c, namespace, "stop", "appliesTo: {}, windows: ["+unreadable+"]")
	c.Await(namespace, closed, Ready, Noted("last valid form"))
	awaitField(c, window, "2", "status", "observedGeneration")
	awaitField(c, window, "true", "status", "active")

	c.Delete(window)
	c.Await(namespace, Runs("1.0.0"))
}

func TestTenantMay(t *testing.T) {
	c := parallel(t, "tenant-may")
	namespace := running(c, "tenantMay: [Pin]")
	pod := c.Pod(namespace)
	setWindow(c, namespace, "stop", "appliesTo: {}, windows: ["+always+"]")
	c.Patch(c.ContextIn(namespace), `metadata: {annotations: {stagger.dev/pause: "true", stagger.dev/suspend: "true"}}`)
	c.SetContext(namespace, "{paused: true, windows: ["+always+"]}")
	c.Await(namespace, Runs("1.0.0"), Noted("spec.paused"), Noted("spec.windows"), Noted("ReconcileWindow stop"),
		Noted("stagger.dev/pause"), Noted("stagger.dev/suspend"))
	c.StillRuns(namespace, pod)

	c.SetClass("tenantMay: [Schedule]")
	c.Await(namespace, closed)
}

func TestNamespaceDeletionHeedsOnlyTheAdmin(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(c *Case, namespace string) (lift func()){
		"imposed": func(c *Case, _ string) func() {
			window := setClusterWindow(c, c.Name, "appliesTo: {contexts: [CLASS]}, windows: ["+always+"]")
			return func() { c.Delete(window) }
		},
		"annotated": func(c *Case, namespace string) func() {
			c.Patch(NamespaceNamed(namespace), `metadata: {annotations: {stagger.dev/pause: "true"}}`)
			return func() { c.Patch(NamespaceNamed(namespace), `metadata: {annotations: {stagger.dev/pause: null}}`) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "ending-"+name)
			namespace := runningThings(c, byAnnotation)
			thing := setThing(c, namespace, "db", "finalizers: [example.com/cleanup]", "")
			c.SetContext(namespace, "{paused: true, windows: ["+always+"]}")
			lift := stop(c, namespace)
			c.Await(namespace, Paused)

			c.Delete(NamespaceNamed(namespace))
			c.Await(namespace, Paused, Stalled(v1alpha1.ReasonDrainBlocked), Noted("the namespace is being deleted"))
			lift()
			c.Eventually(func() error {
				if len(c.Pods(namespace)) == 0 {
					return errors.New("the tenant's own pause and window still stop the controller")
				}
				return nil
			})
			c.Patch(thing, "metadata: {finalizers: null}")
			c.AwaitGone(c.ContextIn(namespace))
		})
	}
}

func TestScaleUpConflict(t *testing.T) {
	c, clock := alone(t, "rival", at("2027-01-08T12:00:00Z"), app.Options{})
	c.Tampered = true
	namespace := running(c, "")
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)
	live := deploymentOf(c, namespace)
	deployment := c.Named("apps/v1", "Deployment", live.Namespace, live.Name)
	scaleUp := func(object *unstructured.Unstructured) {
		c.Must(c.Client.Patch(t.Context(), object,
			client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"replicas": 1}}`)),
			client.FieldOwner("stubborn")))
	}

	// Eight rounds bring the backoff to its longest, which outlasts any wait of this test.
	for range 8 {
		clock.advance(5 * time.Minute)
		scaleUp(deployment)
		awaitField(c, deployment, "0", "spec", "replicas")
		c.Await(namespace, Paused)
		c.Sync(namespace)
	}
	scaleUp(deployment)
	c.Await(namespace, Stalled(v1alpha1.ReasonScaledUpByOther, `"stubborn"`),
		Is(v1alpha1.ConditionPaused, false, v1alpha1.ReasonScaledUpByOther, `"stubborn"`))
	c.Sync(namespace)
	want(c, "replicas during the backoff", *deploymentOf(c, namespace).Spec.Replicas, 1)
	clock.advance(5 * time.Minute)
	c.Await(namespace, Paused, Ready)
}
