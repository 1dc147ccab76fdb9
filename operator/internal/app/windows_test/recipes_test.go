package windows_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func wantNext(c *Case, found *v1alpha1.Context, next string) {
	c.T.Helper()
	if got := found.Status.NextTransition; got == nil || !got.Time.Equal(at(next)) {
		c.T.Fatalf("the next transition is %v, want %s", got, next)
	}
}

func TestRecipe1Weekend(t *testing.T) {
	c, clock := alone(t, "weekend", at("2027-01-08T12:00:00Z"), app.Options{})
	namespace := running(c, "")
	other := c.Tenant("b", "")
	c.Await(other, Runs("1.0.0"))
	pod := c.Pod(other)

	follow(c, namespace, 1, 0)
	wantNext(c, c.Await(namespace, Runs("1.0.0")), "2027-01-08T17:00:00Z")
	clock.moveTo(at("2027-01-08T17:00:00Z"))
	wantNext(c, c.Await(namespace, closed, Ready), "2027-01-11T07:00:00Z")
	want(c, "the number of pods", len(c.Pods(namespace)), 0)
	clock.moveTo(at("2027-01-11T07:00:00Z"))
	wantNext(c, c.Await(namespace, Runs("1.0.0")), "2027-01-15T17:00:00Z")
	c.StillRuns(other, pod)
}

// awaitSkipped waits until the example controller has seen a Widget's latest edit and left it alone.
func awaitSkipped(c *Case, widget *unstructured.Unstructured, message string) {
	c.T.Helper()
	c.Eventually(func() error {
		c.Must(c.Get(widget))
		conditions, _, _ := unstructured.NestedSlice(widget.Object, "status", "conditions")
		for _, item := range conditions {
			condition, _ := item.(map[string]any)
			if condition["type"] == "Suspended" && condition["status"] == "True" &&
				condition["observedGeneration"] == widget.GetGeneration() {
				return nil
			}
		}
		return fmt.Errorf("the Widget has %v", conditions)
	})
	awaitMessage(c, widget, message)
}

func awaitMessage(c *Case, widget *unstructured.Unstructured, message string) {
	c.T.Helper()
	awaitField(c, c.Named("v1", "ConfigMap", widget.GetNamespace(), widget.GetName()), message, "data", "message")
}

func TestRecipe2TwoMinutesInFifteen(t *testing.T) {
	c, clock := alone(t, "quarters", at("2027-01-08T11:50:00Z"), app.Options{})
	namespace := runningExample(c)
	db, web := setWidget(c, namespace, "db", "first"), setWidget(c, namespace, "web", "first")
	awaitMessage(c, db, "first")

	follow(c, namespace, 2, 0)
	wantNext(c, c.Await(namespace, closed), "2027-01-08T12:00:00Z")
	awaitHeld(c, db)
	setWidget(c, namespace, "db", "second")
	setWidget(c, namespace, "web", "second")

	clock.moveTo(at("2027-01-08T12:15:00Z"))
	awaitMessage(c, web, "second")
	awaitSkipped(c, db, "first")
	clock.moveTo(at("2027-01-08T12:17:00Z"))
	wantNext(c, c.Await(namespace, closed), "2027-01-08T12:30:00Z")
	clock.moveTo(at("2027-01-08T12:30:00Z"))
	awaitMessage(c, db, "second")
}

func TestRecipe3OneObjectByHand(t *testing.T) {
	c, clock := alone(t, "by-hand", at("2027-03-01T09:00:00Z"), app.Options{})
	namespace := runningExample(c)
	pod := c.Pod(namespace)
	follow(c, namespace, 3, 0)
	db, web := setWidget(c, namespace, "db", "first"), setWidget(c, namespace, "web", "first")
	awaitMessage(c, db, "first")
	// An earlier suspension that has expired must not void the marker.
	const expired = "2020-01-01T00:00:00Z"
	c.Patch(db,
		fmt.Sprintf(`metadata: {annotations: {stagger.dev/suspend: "true", stagger.dev/suspend-until: %q}}`, expired))

	clock.moveTo(at("2027-03-01T13:00:00Z"))
	awaitHeld(c, db)
	setWidget(c, namespace, "db", "second")
	setWidget(c, namespace, "web", "second")
	awaitMessage(c, web, "second")
	awaitSkipped(c, db, "first")

	clock.moveTo(at("2027-03-01T18:00:00Z"))
	awaitMessage(c, db, "second")
	awaitFree(c, db)
	want(c, "suspend-until", db.GetAnnotations()[v1alpha1.SuspendUntilAnnotation], expired)
	c.StillRuns(namespace, pod)

	// The real controller clears no finalizer of a held object, so the namespace goes only if the marker does.
	clock.moveTo(at("2027-03-01T19:00:00Z"))
	setClusterWindow(c, "by-hand",
		"appliesTo: {contexts: [CLASS]}, objects: [{group: example.stagger.dev, kind: Widget}], windows: ["+always+"]")
	awaitHeld(c, db, web)
	c.Delete(NamespaceNamed(namespace))
	c.AwaitGone(db)
	c.AwaitGone(c.ContextIn(namespace))
}

func TestRecipe4CompanyFreeze(t *testing.T) {
	c, clock := alone(t, "freeze", at("2027-12-19T00:00:00Z"), app.Options{ClusterName: "eu-1"})
	dev := running(c, "")
	prod := c.Tenant("prod", `windows: [{kind: allow, start: "2020-01-01T00:00:00Z", manualSync: true}]`)
	c.Patch(c.ContextIn(prod), `metadata: {annotations: {stagger.dev/run-until: "2030-01-01T00:00:00Z"}}`)
	broken := c.Tenant("broken-prod", "")
	c.Await(prod, Runs("1.0.0"))
	c.Await(broken, Runs("1.0.0"))
	c.SetContext(broken, "{windows: ["+unreadable+"], windowRefs: [{name: absent}]}")
	pod := c.Pod(dev)
	follow(c, prod, 4, 0)

	clock.moveTo(at("2027-12-20T00:00:00Z"))
	wantNext(c,
		c.Await(prod, Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed, "year-end", "only an admin")),
		"2028-01-03T00:00:00Z")
	c.Await(broken, closed)
	c.Sync(dev)
	c.StillRuns(dev, pod)

	c.Must(restartOperator(app.Options{Clock: clock, ClusterName: "us-1"}))
	c.Await(prod, Runs("1.0.0"))
}

func TestRecipe5TeamWithEditRole(t *testing.T) {
	c, clock := alone(t, "team", at("2027-01-08T12:00:00Z"), app.Options{})
	namespace := running(c, "")
	shell(c, c.Kubeconfig, fmt.Sprintf("kubectl -n %[1]s create serviceaccount dev; "+
		"kubectl -n %[1]s create rolebinding dev --clusterrole=edit --serviceaccount=%[1]s:dev", namespace), "")
	dev, err := c.ServiceAccountKubeconfig(t.Context(), namespace, "dev")
	c.Must(err)
	c.Eventually(func() error {
		_, err := c.Kubectl(t.Context(), "", "auth", "can-i", "create", "reconcilewindows.stagger.dev", "-n", namespace,
			"--as=system:serviceaccount:"+namespace+":dev")
		return err
	})
	want(c, "the team's right to impose",
		shell(c, dev, "kubectl auth can-i create clusterreconcilewindows -A || true", ""), "no\n")
	const elsewhere = `appliesTo: {namespaces: [elsewhere]}, ` +
		`windows: [{kind: deny, schedule: "0 %d * * *", duration: 1h}]`
	setClusterWindow(c, "release-freeze", fmt.Sprintf(elsewhere, 4))
	c.Patch(setClusterWindow(c, "labelled", fmt.Sprintf(elsewhere, 6)), "metadata: {labels: {env: prod}}")
	setClusterWindow(c, "unlabelled", "windows: ["+always+"]")

	followAs(c, dev, namespace, 5, 0)
	for hour, origin := range []string{2: "nightly-backup", 4: "release-freeze", 6: "labelled"} {
		if origin != "" {
			c.Await(namespace, Runs("1.0.0"))
			clock.moveTo(at(fmt.Sprintf("2027-01-09T%02d:00:00Z", hour)))
			c.Await(namespace, Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed, origin))
			clock.advance(time.Hour)
		}
	}
}

func TestRecipe6PauseSurvivesGitOps(t *testing.T) {
	c, clock := alone(t, "on-call", time.Now(), app.Options{})
	const namespace = "on-call-a"
	c.Release("1.0.0")
	c.SetClass("")
	c.Must(c.Client.Create(t.Context(), NamespaceNamed(namespace)))
	manifest := fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": %q, "namespace": %q, "annotations": {"team": "a"}}, "spec": {"paused": false}}`,
		c.Name, namespace)
	shell(c, c.Kubeconfig, "kubectl apply -f -", manifest)
	c.Await(namespace, Runs("1.0.0"))

	follow(c, namespace, 6, 0)
	want(c, "the number of pods after --wait", len(c.Pods(namespace)), 0)
	for _, apply := range []string{"kubectl apply -f -", "kubectl apply --server-side --force-conflicts -f -"} {
		shell(c, c.Kubeconfig, apply, manifest)
		clock.advance(45 * time.Minute)
		c.Sync(namespace)
		c.Await(namespace, Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonPaused, "bad rollout"))
	}
	clock.advance(31 * time.Minute)
	c.Await(namespace, Runs("1.0.0"), Noted("expired"))
}

func TestRecipe7MaintenanceMode(t *testing.T) {
	c, _ := alone(t, "maintenance", time.Now(), app.Options{})
	other := world.Case(t, "maintenance-other")
	namespace, otherNamespace := running(c, ""), running(other, "")

	follow(c, namespace, 7, 0)
	c.Await(namespace, closed)
	other.Await(otherNamespace, closed)
	late := c.Tenant("late", "")
	c.Await(late, closed)
	want(c, "the number of versions that the new Context ran", len(c.Observer.Versions(c.Name, late)), 0)

	follow(c, namespace, 7, 1)
	c.Await(namespace, Runs("1.0.0"))
	c.Await(late, Runs("1.0.0"))
	other.Await(otherNamespace, Runs("1.0.0"))
	other.SetClass("paused: true")
	other.Await(otherNamespace, Paused)
}

func TestRecipe8Hotfix(t *testing.T) {
	c, clock := alone(t, "hotfix", time.Now(), app.Options{})
	namespace := running(c, "")
	follow(c, namespace, 8, 0)
	c.Await(namespace, closed)

	follow(c, namespace, 8, 1)
	c.Await(namespace, Runs("1.0.0"))
	strict := setWindow(c, namespace, "strict", "appliesTo: {}, windows: ["+always+"]")
	c.Await(namespace, closed, Noted("does not have manualSync"))
	c.Delete(strict)
	c.Await(namespace, Runs("1.0.0"))

	clock.advance(61 * time.Minute)
	c.Await(namespace, closed, Noted("expired"))
}

func TestRecipe9Suspend(t *testing.T) {
	c := parallel(t, "debug")
	c.Tampered = true
	namespace := running(c, "")
	follow(c, namespace, 9, 0)

	c.Patch(deploymentOf(c, namespace),
		"spec: {template: {spec: {containers: [{name: main, image: registry.test/debugger}]}}}")
	c.Delete(c.ContextIn(namespace))
	c.Await(namespace, InPhase(v1alpha1.PhaseSuspended))
	c.Sync(namespace)
	deployment := deploymentOf(c, namespace)
	want(c, "the image", deployment.Spec.Template.Spec.Containers[0].Image, "registry.test/debugger")
	want(c, "replicas", *deployment.Spec.Replicas, 1)

	follow(c, namespace, 9, 1)
	c.AwaitGone(c.ContextIn(namespace))
	c.AwaitGone(deployment)
}

func TestRecipe10PatchDay(t *testing.T) {
	c, clock := alone(t, "patch-day", at("2027-01-05T12:00:00Z"), app.Options{}) // the first Tuesday
	namespace := running(c, "")
	pod := c.Pod(namespace)
	follow(c, namespace, 10, 0)
	c.Await(namespace, Runs("1.0.0"))

	c.Release("1.0.0", "1.1.0")
	wantNext(c, c.Await(namespace, Runs("1.0.0"), Waits(v1alpha1.ReasonUpgradeWindowClosed)), "2027-01-12T00:00:00Z")
	c.StillRuns(namespace, pod)
	clock.moveTo(at("2027-01-12T00:00:00Z"))
	c.Await(namespace, Runs("1.1.0"), UpToDate)
}

func TestRecipe11WhichWindowsApply(t *testing.T) {
	c := parallel(t, "which")
	namespace := running(c, "")
	const future = `windows: [{kind: deny, start: "%d-01-01T00:00:00Z"}]`
	setClusterWindow(c, "which", "appliesTo: {contexts: [CLASS]}, "+fmt.Sprintf(future, 2101))
	setWindow(c, namespace, "ours", "appliesTo: {}, "+fmt.Sprintf(future, 2102))
	setWindow(c, namespace, "unused", fmt.Sprintf(future, 2103))
	c.SetContext(namespace, fmt.Sprintf(future, 2104))

	rows := regexp.MustCompile(`ClusterReconcileWindow/which \(imposed\) .* false +2101-01-01.*\n.* Context/which .* ` +
		`false +2104-01-01.*\n.* ReconcileWindow/ours .* false +2102-01-01`)
	c.Eventually(func() error {
		if out := follow(c, namespace, 11, 0); !rows.MatchString(out) || strings.Contains(out, "unused") {
			return fmt.Errorf("the list is:\n%s", out)
		}
		return nil
	})
}
