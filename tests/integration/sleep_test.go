package integration_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// The pods are only played, and a Thing without a status counts as ready.

// sleepyClass releases 1.0.0 of a package that manages Things, and publishes 1.1.0.
func sleepyClass(c *Case, spec string) {
	c.T.Helper()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, ThingCRD("size: {type: integer}, suspend: {type: boolean}"),
			Workload{Container: "resources: {requests: {cpu: 200m}, limits: {memory: 384Mi}}"}.String())
	}
	c.Channel("stable", "1.0.0")
	c.SetClass(spec)
}

func sleepingTenant(c *Case, name string) string {
	c.T.Helper()
	namespace := c.Tenant(name, "")
	c.Await(namespace, Asleep)
	return namespace
}

func thingIn(c *Case, namespace string) *unstructured.Unstructured {
	return c.Named("CLASS.example.com/v1", "Thing", namespace, "one")
}

// create waits for discovery, since the object's CRD may be new.
func create(c *Case, object *unstructured.Unstructured) {
	c.T.Helper()
	c.Eventually(func() error { return c.Client.Create(c.T.Context(), object) })
}

// expectWakeUp wants a new pod for a change, and then waits for the next sleep.
func expectWakeUp(c *Case, namespace string, cause api.WakeCause, words string, change func()) {
	c.T.Helper()
	before := deploymentOf(c, namespace).Generation
	change()
	c.Eventually(func() error {
		if now := deploymentOf(c, namespace).Generation; now < before+2 {
			return fmt.Errorf("no start and stop for %q: the generation went from %d to %d", words, before, now)
		}
		return nil
	})
	last := c.Await(namespace, Asleep).Status.Sleep.LastWakeUp
	if last == nil || last.Cause != cause || !strings.Contains(last.Message, words) {
		c.T.Errorf("the last wake-up is %+v, want %s with %q", last, cause, words)
	}
}

func expectNoWakeUp(c *Case, namespace string, change func()) {
	c.T.Helper()
	before := deploymentOf(c, namespace).Generation
	change()
	c.Sync(namespace)
	c.Await(namespace, Asleep)
	if deploymentOf(c, namespace).Generation != before {
		c.T.Errorf("%s was woken", namespace)
	}
}

func TestAnEmptyNamespaceHasNoPodUntilItHoldsAnObject(t *testing.T) {
	c := parallel(t, "sleep-empty")
	sleepyClass(c, "{sleep: {when: Empty, after: 1s}, overrides: [{namespaces: [CLASS-never], sleep: {when: Never}}]}")
	namespace, never := sleepingTenant(c, "a"), c.Tenant("never", "")
	status := c.Await(namespace, InPhase(api.PhaseSleeping), Ready, Is(api.ConditionPaused, false, "")).Status.Sleep
	if status.Since == nil || status.FreedCPU.String() != "200m" || status.FreedMemory.String() != "384Mi" {
		t.Errorf("status has %+v", status)
	}
	if workload := deploymentOf(c, namespace); workload.Generation != 1 || *workload.Spec.Replicas != 0 {
		t.Errorf("a new Context's workload has %d replicas at generation %d",
			*workload.Spec.Replicas, workload.Generation)
	}
	create(c, thingIn(c, namespace))
	c.Await(namespace, Runs("1.0.0"), Is(api.ConditionSleeping, false, api.ReasonAwake, "holds Thing one"))
	c.Delete(thingIn(c, namespace))
	c.Await(namespace, Asleep)
	if len(c.Pods(namespace)) > 0 {
		t.Error("a sleeper has a pod")
	}
	c.Await(never, Runs("1.0.0"))

	c.SetClass("")
	awake := c.Await(namespace, Runs("1.0.0")).Status
	if awake.Sleep != nil || meta.FindStatusCondition(awake.Conditions, api.ConditionSleeping) != nil {
		t.Errorf("a class without sleep leaves %+v", awake)
	}
}

func TestEachKindOfChangeWakesASettledController(t *testing.T) {
	c := parallel(t, "sleep-settled")
	sleepyClass(c, "sleep: {when: Settled, after: 1s}")
	namespace, neighbour := sleepingTenant(c, "a"), sleepingTenant(c, "b")
	thing := thingIn(c, namespace)
	expectNoWakeUp(c, neighbour, func() {
		expectWakeUp(c, namespace, api.WakeObjectChanged, "Thing one was created", func() { create(c, thing) })
	})
	for _, patch := range []string{"spec: {size: 2}", "metadata: {labels: {a: b}}", "metadata: {annotations: {a: b}}"} {
		expectWakeUp(c, namespace, api.WakeObjectChanged, "Thing one changed", func() { c.Patch(thing, patch) })
	}
	expectWakeUp(c, namespace, api.WakeObjectChanged, "deleted", func() { c.Delete(thing) })
	expectWakeUp(c, namespace, api.WakeRequested, api.ReconcileAnnotation, func() { c.Retry(namespace) })
	for _, annotation := range []string{api.WakeAnnotation, api.RunUntilAnnotation} {
		c.Patch(c.ContextIn(namespace), fmt.Sprintf("metadata: {annotations: {%s: %q}}",
			annotation, time.Now().Add(time.Hour).Format(time.RFC3339)))
		c.Await(namespace, Runs("1.0.0"), Is(api.ConditionSleeping, false, api.ReasonAwake, annotation))
		c.Patch(c.ContextIn(namespace), fmt.Sprintf("metadata: {annotations: {%s: null}}", annotation))
		c.Await(namespace, Asleep)
	}
}

func TestAPauseWinsOverAWakeUpAndKeepsIt(t *testing.T) {
	c := parallel(t, "sleep-pause")
	sleepyClass(c, "sleep: {when: Settled, after: 1s}")
	namespace := sleepingTenant(c, "a")
	expectNoWakeUp(c, namespace, func() {
		c.SetContext(namespace, "paused: true")
		c.Await(namespace, Paused, InPhase(api.PhasePaused), Is(api.ConditionSleeping, false, ""))
		c.SetContext(namespace, "")
	})
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)
	create(c, thingIn(c, namespace))
	c.Sync(namespace)
	expectWakeUp(c, namespace, api.WakeObjectChanged, "Thing one", func() { c.SetContext(namespace, "") })
}

func TestAnObjectWindowWakesOnlyWhenItLetsGo(t *testing.T) {
	for name, marker := range map[string]string{
		"annotation": "annotation: example.com/paused",
		"field":      "field: spec.suspend",
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "sleep-"+name)
			sleepyClass(c, "{sleep: {when: Settled, after: 1s}, objectWindows: true, "+
				"manages: [{group: CLASS.example.com, kind: Thing, suspend: {"+marker+"}}]}")
			namespace := sleepingTenant(c, "a")
			thing := thingIn(c, namespace)
			expectWakeUp(c, namespace, api.WakeObjectChanged, "created", func() { create(c, thing) })
			var window *unstructured.Unstructured
			expectNoWakeUp(c, namespace, func() {
				window = c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow,
  metadata: {name: hold, namespace: ` + namespace + `},
  spec: {appliesTo: {}, windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}],
    objects: [{group: CLASS.example.com, kind: Thing}]}}`)
				stored := c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+namespace)
				c.Eventually(func() error {
					err := c.Get(stored)
					if err != nil || !strings.Contains(fmt.Sprint(stored.Object["data"]), `"held"`) {
						return errors.Join(errors.New("the record does not know of the marker"), err)
					}
					return nil
				})
			})
			expectWakeUp(c, namespace, api.WakeMarkerRemoved, "Thing one", func() { c.Delete(window) })
		})
	}
}

func TestADeletionWakesOnlyForFinalizers(t *testing.T) {
	c := parallel(t, "sleep-drain")
	sleepyClass(c, "sleep: {when: Settled, after: 1s}")
	empty, namespace := sleepingTenant(c, "empty"), sleepingTenant(c, "a")
	thing := thingIn(c, namespace)
	thing.SetFinalizers([]string{"example.com/hold"})
	expectWakeUp(c, namespace, api.WakeObjectChanged, "created", func() { create(c, thing) })
	c.Delete(c.ContextIn(empty))
	c.Delete(c.ContextIn(namespace))
	c.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing one"))
	c.Eventually(func() error {
		if len(c.Pods(namespace)) != 1 {
			return errors.New("the drain has no controller")
		}
		return nil
	})
	c.Patch(thing, "metadata: {finalizers: null}")
	awaitNothingLeft(c, namespace)
	awaitNothingLeft(c, empty)
	if len(c.Observer.Versions(c.Name, empty)) > 0 {
		t.Error("a controller was woken with nothing to drain")
	}
}

func TestARolloutStartsNoSleeperButTheCanary(t *testing.T) {
	c := parallel(t, "sleep-rollout")
	sleepyClass(c, "sleep: {when: Empty, after: 1s}\n"+canaryWith("2s", "checks: {objects: {}}"))
	canary, rest := sleepingTenant(c, "canary"), sleepingTenant(c, "rest")
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(rest, Asleep, Is(api.ConditionUpToDate, true, "", "1.1.0 is applied"))
	c.AwaitClass(On("1.1.0"), Ready)
	c.Await(canary, Asleep, On("1.1.0"))
	ranVersions(c, canary, "1.1.0")
	if ran := c.Observer.Versions(c.Name, rest); len(ran) > 0 {
		t.Errorf("a sleeper has run %v", ran)
	}
	create(c, thingIn(c, rest))
	c.Await(rest, Runs("1.1.0"))
}

func TestASleeperRunsAVersionThatTheNextMustUpgradeFrom(t *testing.T) {
	c := parallel(t, "sleep-path")
	sleepyClass(c, "sleep: {when: Empty, after: 1s}")
	c.Publish("2.0.0", ThingCRD("size: {type: integer}, suspend: {type: boolean}"), Workload{}.String(),
		`{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {upgradeFrom: ">=1.1.0"}}`)
	namespace := sleepingTenant(c, "a")
	expectWakeUp(c, namespace, api.WakeRequested, "", func() { c.Retry(namespace) })
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await(namespace, Asleep, On("1.0.0"), Is(api.ConditionUpToDate, true, "", "1.1.0"))
	c.Patch(c.Class(), "spec: {rollout: {hold: true}}")
	c.Sync(namespace)
	expectNoWakeUp(c, namespace, func() {
		c.Channel("stable", "1.0.0", "1.1.0", "2.0.0")
		c.Await(namespace, Waits(api.ReasonRolloutHeld), Is(api.ConditionStalled, false, ""))
	})
	c.Patch(c.Class(), "spec: {rollout: {hold: false}}")
	c.Await(namespace, Asleep, Is(api.ConditionUpToDate, true, "", "2.0.0"))
	if ran := c.Observer.Versions(c.Name, namespace); len(ran) < 2 || ran[1] != "1.1.0" {
		t.Errorf("it has run %v", ran)
	}
}

func TestACRDThatAppearsLaterIsWatchedFromThenOn(t *testing.T) {
	c := parallel(t, "sleep-glob")
	c.Release("1.0.0")
	c.SetClass(`{sleep: {when: Empty, after: 1s}, manages: [{group: CLASS.example.com, kind: "*"}]}`)
	namespace := sleepingTenant(c, "a")
	c.Apply(ThingCRD(""))
	create(c, thingIn(c, namespace))
	c.Await(namespace, Runs("1.0.0"))
}

func TestAKindThatTheClusterLacksKeepsTheControllerRunning(t *testing.T) {
	c := parallel(t, "sleep-typo")
	c.Release("1.0.0")
	c.SetClass(`{sleep: {when: Empty, after: 1s}, manages: [{group: CLASS.example.com, kind: Thing}]}`)
	namespace := c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"),
		Is(api.ConditionSleeping, false, api.ReasonCannotWatch, "no namespaced kind Thing."+c.Name))
	c.Apply(ThingCRD(""))
	c.Await(namespace, Asleep)
}

func TestAWakeUpThatIsAskedForBeforeTheFirstStartCounts(t *testing.T) {
	c := parallel(t, "sleep-early")
	namespace := c.Tenant("a", "")
	annotate(c, c.ContextIn(namespace), api.WakeAnnotation, "now")
	sleepyClass(c, "sleep: {when: Empty, after: 1s}")
	c.Await(namespace, Asleep)
	ranVersions(c, namespace, "1.0.0")
}

// servedWebhook is one that each copy's own pod answers.
var servedWebhook = []string{
	`{apiVersion: v1, kind: Service, metadata: {name: "hook-${INSTANCE}"},
  spec: {selector: {app: "controller-${INSTANCE}"}, ports: [{port: 443}]}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: "CLASS-${INSTANCE}"}, webhooks: [{
  name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
  clientConfig: {service: {name: "hook-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}},
  rules: [{apiGroups: [CLASS.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]}]}`,
}

func TestAControllerThatServesAWebhookCannotSleep(t *testing.T) {
	c := parallel(t, "sleep-webhook")
	c.Publish("1.0.0", append([]string{ThingCRD(""), Workload{}.String()}, servedWebhook...)...)
	c.Channel("stable", "1.0.0")
	c.SetClass("sleep: {when: Empty, after: 1s}")
	namespace := c.Tenant("a", "")
	c.Await(namespace, On("1.0.0"), Stalled(api.ReasonSleepRefused, "guard.example.com"))
	c.StillRuns(namespace, c.Pod(namespace))
}
