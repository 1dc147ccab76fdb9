package windows_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const (
	pausedKey    = "example.com/paused"
	byAnnotation = "{annotation: " + pausedKey + "}"
	byField      = "{field: spec.suspend}"
)

func managing(group, suspend string) string {
	return fmt.Sprintf(`{objectWindows: true, manages: [{group: %s.example.com, kind: "*", suspend: %s}]}`,
		group, suspend)
}

// runningThings sets up a tenant whose played controller manages Things.
func runningThings(c *Case, suspend string) string {
	c.T.Helper()
	c.Publish("1.0.0", Workload{}.String(), ThingCRD("suspend: {type: boolean}, size: {type: integer}"))
	c.Channel("stable", "1.0.0")
	c.SetClass(managing("CLASS", suspend))
	namespace := c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"))
	return namespace
}

func setThing(c *Case, namespace, name, metadata, spec string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Apply(fmt.Sprintf(
		"{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {namespace: %s, name: %s, %s}, spec: {%s}}",
		namespace, name, metadata, spec))
}

// holdThings makes an active window on the Things that the selector's fields pick.
func holdThings(c *Case, namespace, name, selector string) *unstructured.Unstructured {
	c.T.Helper()
	return setWindow(c, namespace, name,
		"appliesTo: {}, windows: ["+always+"], objects: [{group: CLASS.example.com, kind: Thing, "+selector+"}]")
}

func awaitAnnotation(c *Case, thing *unstructured.Unstructured, value string) {
	c.T.Helper()
	awaitField(c, thing, value, "metadata", "annotations", pausedKey)
}

func markerRecord(c *Case, namespace string) *unstructured.Unstructured {
	return c.Named("v1", "ConfigMap", testcluster.OperatorNamespace, "markers."+namespace)
}

func wantUntouched(c *Case, things ...*unstructured.Unstructured) {
	c.T.Helper()
	for _, thing := range things {
		version := thing.GetResourceVersion()
		c.Must(c.Get(thing))
		want(c, "the resourceVersion of "+thing.GetName(), thing.GetResourceVersion(), version)
	}
}

func TestMarkerIsSetResetAndRestored(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]struct {
		suspend, patch string
		path           []string
	}{
		"annotation": {
			byAnnotation,
			`metadata: {annotations: {` + pausedKey + `: "%t"}}`,
			[]string{"metadata", "annotations", pausedKey},
		},
		"field": {byField, `spec: {suspend: %t}`, []string{"spec", "suspend"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			namespace := runningThings(c, m.suspend)
			pod := c.Pod(namespace)
			plain := setThing(c, namespace, "db-plain", "", "")
			off := setThing(c, namespace, "db-off", "", "")
			on := setThing(c, namespace, "db-on", "", "")
			c.Patch(off, fmt.Sprintf(m.patch, false))
			c.Patch(on, fmt.Sprintf(m.patch, true))
			unselected := setThing(c, namespace, "web", "", "")
			elsewhere := setThing(c, c.Tenant("b", ""), "db-plain", "", "")

			window := holdThings(c, namespace, "hold", `names: ["db-*"]`)
			awaitField(c, plain, "true", m.path...)
			awaitField(c, off, "true", m.path...)
			late := setThing(c, namespace, "db-late", "", "")
			awaitField(c, late, "true", m.path...)
			c.Patch(plain, fmt.Sprintf(m.patch, false))
			awaitField(c, plain, "true", m.path...)

			c.Delete(window)
			awaitFree(c, plain, off, late)
			awaitField(c, plain, "<nil>", m.path...)
			awaitField(c, off, "false", m.path...)
			c.AwaitGone(markerRecord(c, namespace))
			wantUntouched(c, on, unselected, elsewhere)
			c.Await(namespace, Runs("1.0.0"))
			c.StillRuns(namespace, pod)
		})
	}
}

func TestOverlappingWindowsAndClasses(t *testing.T) {
	c := parallel(t, "overlap")
	namespace := runningThings(c, byAnnotation)
	both := setThing(c, namespace, "both", "labels: {tier: db}", "")
	named := setThing(c, namespace, "named", "", "")
	labelled := setThing(c, namespace, "labelled", "labels: {tier: db}", "")
	leaving := setThing(c, namespace, "leaving", "labels: {tier: db}", "")
	byName := holdThings(c, namespace, "by-name", "names: [both, named]")
	holdThings(c, namespace, "by-label", "selector: {matchLabels: {tier: db}}")
	awaitHeld(c, both, named, labelled, leaving)

	c.Delete(byName)
	c.Patch(leaving, "metadata: {labels: {tier: web}}")
	awaitFree(c, named, leaving)

	second := world.Case(t, "overlap-second")
	second.Release("1.0.0")
	second.SetClass(managing(c.Name, byAnnotation))
	second.SetContext(namespace, "")
	second.Await(namespace, Runs("1.0.0"))
	c.Delete(c.ContextIn(namespace))
	c.AwaitGone(c.ContextIn(namespace))
	wantUntouched(c, both, labelled)

	second.Delete(second.ContextIn(namespace))
	second.AwaitGone(second.ContextIn(namespace))
	c.Must(c.Get(both))
	want(c, "the marker once the last Context is gone", both.GetAnnotations()[pausedKey], "")
}

func TestMarkersComeOffBeforeTheDrain(t *testing.T) {
	c := parallel(t, "drain")
	namespace := runningThings(c, byAnnotation)
	thing := setThing(c, namespace, "db", "finalizers: [example.com/cleanup]", "")
	holdThings(c, namespace, "hold", "")
	awaitHeld(c, thing)

	c.Delete(c.ContextIn(namespace))
	c.Await(namespace, Is(v1alpha1.ConditionReady, false, v1alpha1.ReasonDraining, "Thing db"))
	c.Must(c.Get(thing))
	want(c, "the marker during the drain", thing.GetAnnotations()[pausedKey], "")
	c.Patch(thing, "metadata: {finalizers: null}")
	c.AwaitGone(c.ContextIn(namespace))
}

func TestSuspendedContextSetsMarkersAndRestoresNone(t *testing.T) {
	c := parallel(t, "frozen")
	namespace := runningThings(c, byAnnotation)
	first, second := setThing(c, namespace, "first", "", ""), setThing(c, namespace, "second", "", "")
	holdThings(c, namespace, "hold", "names: [first]")
	awaitHeld(c, first)
	c.Patch(c.ContextIn(namespace), `metadata: {annotations: {stagger.dev/suspend: "true"}}`)
	c.Await(namespace, InPhase(v1alpha1.PhaseSuspended))

	holdThings(c, namespace, "hold", "names: [second]")
	awaitHeld(c, second)
	c.Sync(namespace)
	wantUntouched(c, first)
	c.Patch(c.ContextIn(namespace), `metadata: {annotations: {stagger.dev/suspend: null}}`)
	awaitFree(c, first)
	wantUntouched(c, second)
}

func TestEditedNoteWritesOnlyTheMarker(t *testing.T) {
	c := parallel(t, "note")
	namespace := runningThings(c, byField)
	thing := setThing(c, namespace, "db", "", "size: 1")
	window := holdThings(c, namespace, "hold", "")
	awaitHeld(c, thing)

	c.Patch(thing, fmt.Sprintf(`metadata: {annotations: {%s: '{"field:spec.suspend": {"x": 1}, "field:spec.size": 9, `+
		`"annotation:admin": "yes"}'}}`, marker.NoteAnnotation))
	c.Delete(window)
	awaitFree(c, thing)
	want(c, "the spec", fmt.Sprint(thing.Object["spec"]), "map[size:1]")
	want(c, "the number of annotations", len(thing.GetAnnotations()), 0)
}

func TestObjectWindowThatCannotHoldStalls(t *testing.T) {
	c := parallel(t, "refused")
	namespace := runningThings(c, "{field: spec.absent}")
	pod, thing := c.Pod(namespace), setThing(c, namespace, "db", "", "")
	refused := func(words ...string) {
		t.Helper()
		c.Await(namespace, Stalled(v1alpha1.ReasonObjectWindowRefused, words...))
	}

	holdThings(c, namespace, "hold", "")
	refused("cannot set the marker of Thing db", `unknown field "spec.absent"`)
	c.SetClass(`{objectWindows: true, manages: [{group: CLASS.example.com, kind: Thing}]}`)
	refused("has no marker")
	c.Eventually(func() error {
		window := &v1alpha1.ReconcileWindow{}
		window.Namespace, window.Name = namespace, "hold"
		c.Must(c.Get(window))
		isRefused := Stalled(v1alpha1.ReasonObjectWindowRefused, "has no marker")
		if !isRefused(State{Conditions: window.Status.Conditions}) {
			return fmt.Errorf("the window itself says %v", window.Status.Conditions)
		}
		return nil
	})
	c.SetClass(`manages: [{group: CLASS.example.com, kind: Thing, suspend: ` + byField + `}]`)
	refused("objectWindows")
	wantUntouched(c, thing)

	setWindow(c, namespace, "hold", `appliesTo: {}, windows: [{kind: deny, start: "2100-01-01T00:00:00Z"}], `+
		`objects: [{group: CLASS.example.com, kind: Gadget}]`)
	c.SetClass(managing("CLASS", byField))
	refused("Gadget", "serves no such namespaced kind")

	holdThings(c, namespace, "hold", "")
	awaitHeld(c, thing)
	c.Await(namespace, Runs("1.0.0"))
	c.StillRuns(namespace, pod)
}

// lockThings makes the API server refuse every change of a Thing called locked, until unlock.
func lockThings(c *Case, probe *unstructured.Unstructured) (unlock func()) {
	c.T.Helper()
	c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
  metadata: {name: CLASS}, spec: {
		matchConstraints: {resourceRules: [{apiGroups: [CLASS.example.com], apiVersions: [v1], operations: [UPDATE],
		  resources: [things]}]},
		validations: [{expression: "object.metadata.name != 'locked'", message: it is locked}]}}`)
	binding := c.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: CLASS},
		spec: {policyName: CLASS, validationActions: [Deny]}}`)
	await := func(locked bool) {
		c.Eventually(func() error {
			err := c.Client.Patch(c.T.Context(), probe.DeepCopy(),
				client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"size": 7}}`)), client.DryRunAll)
			if (err != nil) != locked {
				return fmt.Errorf("locked is not yet %t: %w", locked, err)
			}
			return nil
		})
	}
	await(true)
	return func() {
		c.Delete(binding)
		await(false)
	}
}

func TestRefusedRestoreHoldsTheDeletion(t *testing.T) {
	c := parallel(t, "locked")
	namespace := runningThings(c, byAnnotation)
	locked, other := setThing(c, namespace, "locked", "", ""), setThing(c, namespace, "other", "", "")
	holdThings(c, namespace, "hold", "")
	awaitHeld(c, locked, other)
	unlock := lockThings(c, locked)

	c.Delete(c.ContextIn(namespace))
	c.Await(namespace, Stalled(v1alpha1.ReasonObjectWindowRefused, "cannot restore the marker of Thing locked",
		"it is locked", "Abandon"))
	awaitFree(c, other)
	c.Patch(c.ContextIn(namespace), "spec: {deletionPolicy: Abandon}")
	c.AwaitGone(c.ContextIn(namespace))
	unlock()
	awaitFree(c, locked)
	c.AwaitGone(markerRecord(c, namespace))
}

func TestMarkerConflictStalls(t *testing.T) {
	c := parallel(t, "reset")
	namespace := runningThings(c, byAnnotation)
	thing := setThing(c, namespace, "db", "", "")
	window := holdThings(c, namespace, "hold", "")
	c.Eventually(func() error {
		c.Patch(thing, `metadata: {annotations: {`+pausedKey+`: null}}`)
		if phase := c.Await(namespace).Status.Phase; phase != v1alpha1.PhaseStalled {
			return fmt.Errorf("the Context is %s", phase)
		}
		return nil
	})
	c.Await(namespace, Stalled(v1alpha1.ReasonObjectWindowRefused, "keeps resetting"))
	c.Delete(window)
	awaitFree(c, thing)
	c.Await(namespace, Runs("1.0.0"))
}

func TestMarkersOutliveOperatorWindowAndClass(t *testing.T) {
	c, _ := alone(t, "killed", time.Now(), app.Options{})
	namespace := runningThings(c, byAnnotation)
	thing := setThing(c, namespace, "db", "labels: {tier: db}, annotations: {"+pausedKey+": earlier}", "")
	requests := requestsFromNow(c)
	setWindow(c, namespace, "later", `appliesTo: {}, windows: [{kind: deny, start: "2100-01-01T00:00:00Z"}], `+
		`objects: [{group: CLASS.example.com, kind: Thing}]`)
	window := holdThings(c, namespace, "hold", "selector: {matchLabels: {tier: db}}")
	awaitAnnotation(c, thing, "true")
	recorded := false
	for _, request := range requests() {
		recorded = recorded || request.IsWrite() && request.Name == "markers."+namespace
		if request.Resource == "things" &&
			(!recorded || !request.IsWrite() && !strings.Contains(request.URI, "labelSelector=")) {
			t.Errorf("%s came before the record, or is not narrowed to what an active window selects", request)
		}
	}

	// A restart writes nothing, and a marker that is reset shows that the new operator is at work.
	requests = requestsFromNow(c)
	c.Must(restartOperator(app.Options{}))
	c.Patch(thing, `metadata: {annotations: {`+pausedKey+`: null}}`)
	awaitAnnotation(c, thing, "true")
	for _, request := range requests() {
		if request.IsWrite() && request.Name == "markers."+namespace {
			t.Errorf("after a restart: %s", request)
		}
	}

	c.Must(stopOperator())
	c.Delete(window)
	for _, object := range []client.Object{c.ContextIn(namespace), c.Class()} {
		c.Patch(object, "metadata: {finalizers: null}")
		c.Delete(object)
	}
	c.Must(restartOperator(app.Options{}))
	awaitFree(c, thing)
	awaitAnnotation(c, thing, "earlier")
	c.AwaitGone(markerRecord(c, namespace))
}

func TestDeletingAWindowThatIsReferredToRestores(t *testing.T) {
	c := parallel(t, "referred")
	namespace := runningThings(c, byAnnotation)
	thing := setThing(c, namespace, "db", "", "")
	window := holdThings(c, namespace, "hold", "")
	c.SetContext(namespace, "windowRefs: [{name: hold}]")
	c.Await(namespace, Runs("1.0.0"))
	awaitHeld(c, thing)
	c.Delete(window)
	c.Await(namespace, Stalled(v1alpha1.ReasonWindowNotFound))
	awaitFree(c, thing)
}
