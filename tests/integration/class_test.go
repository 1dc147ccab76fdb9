package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func awaitArgs(c *Case, namespace string, want ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		if pods := c.Pods(namespace); len(pods) != 1 || !slices.Equal(pods[0].Spec.Containers[0].Args, want) {
			return fmt.Errorf("%s has no single pod with args %v", namespace, want)
		}
		return nil
	})
}

func TestValuesOverridesAndPatches(t *testing.T) {
	c := parallel(t, "values")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{Container: `args: ["${LEVEL}", "${SIZE}"]`}.String(),
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: "${NAMESPACE}"},
  data: {note: "${NOTE}"}}`,
			`{apiVersion: stagger.dev/v1alpha1, kind: Package,
  spec: {values: [{name: LEVEL, default: info, pattern: "debug|info"}, {name: NOTE, default: none}]}}`)
	}
	c.Channel("stable", "1.0.0", "1.1.0")
	c.SetClass(`
values: {SIZE: "small-${NAMESPACE}"}
tenantValues: [LEVEL, NOTE]
imageRegistry: mirror.test
patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/template/spec/priorityClassName",
  "value": "system-cluster-critical"}]'}]
overrides: [{namespaceSelector: {matchLabels: {size: big}}, version: 1.0.0, values: {SIZE: big}}]`)
	a := c.Tenant("a", "values: {LEVEL: debug, SIZE: huge}")
	c.Await(a, Runs("1.1.0"), Noted("SIZE"))
	awaitArgs(c, a, "debug", "small-values-a")
	pod := c.Pod(a)
	image := pod.Spec.Containers[0].Image
	if !strings.HasPrefix(image, "mirror.test/") || pod.Spec.PriorityClassName == "" {
		t.Errorf("image %s, priority class %q", image, pod.Spec.PriorityClassName)
	}

	// A value that no pod template uses is applied in place, and stays text.
	const text = "a: b\n---\n${NAMESPACE}"
	c.SetContext(a, fmt.Sprintf("values: {LEVEL: debug, NOTE: %q}", text))
	awaitField(c, c.Named("v1", "ConfigMap", a, "note"), text, "data", "note")
	c.SetContext(a, "values: {LEVEL: loud}")
	c.Await(a, Stalled(api.ReasonRenderFailed, "LEVEL", "debug|info"))
	c.StillRuns(a, pod)

	// The tenant's mistake does not keep the admin's override out.
	c.Patch(NamespaceNamed(a), "metadata: {labels: {size: big}}")
	awaitArgs(c, a, "debug", "big")
	c.SetContext(a, "version: 1.1.0")
	c.Await(a, Runs("1.0.0"), Noted("override"))
	awaitArgs(c, a, "info", "big")
}

func TestTenantsCannotWiden(t *testing.T) {
	c := parallel(t, "may")
	c.Release("1.0.0", "1.1.0")
	c.SetClass("tenantMay: []")
	a := c.Tenant("a", "{version: 1.0.0, paused: true}")
	c.Await(a, Runs("1.1.0"), Noted("Pin"), Noted("Pause"))
	c.SetClass("tenantMay: [Pause]")
	c.Await(a, Paused, On("1.1.0"))
}

func TestSelectionAndAutoCreate(t *testing.T) {
	c := parallel(t, "auto")
	c.Release("1.0.0")
	namespace := func(name string) string {
		return c.Apply(
			"{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {uses: CLASS}}}").GetName()
	}
	before := namespace("auto-before")
	c.SetClass("{autoCreate: true, namespaceSelector: {matchLabels: {uses: CLASS}}}")
	after, outsider := namespace("auto-after"), c.Tenant("outsider", "")
	c.Await(before, Runs("1.0.0"))
	c.Await(after, Runs("1.0.0"))
	c.Await(outsider, Stalled(api.ReasonNamespaceNotSelected))
	if objects := applied(c, outsider); len(objects) > 0 {
		t.Errorf("a namespace that is not selected got %v", objects)
	}

	c.Patch(NamespaceNamed(before), "metadata: {labels: {uses: null}}")
	c.Await(before, Stalled(api.ReasonNamespaceNotSelected), Paused)
	c.Delete(NamespaceNamed(after))
	c.AwaitGone(NamespaceNamed(after))
}

func TestControllerNamespaces(t *testing.T) {
	for name, form := range map[string][2]string{
		"fixed":  {"fixed-controllers", "fixed-controllers"},
		"beside": {"${NAMESPACE}-system", "beside-a-system"},
		"inside": {"${NAMESPACE}", "inside-a"},
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, name)
			c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access,
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: common}}`)
			c.Channel("stable", "1.0.0")
			c.SetClass(fmt.Sprintf("{controllerNamespace: %q, sharedNamespace: CLASS-controllers}", form[0]))
			a := c.Tenant("a", "")
			c.Await(a, Runs("1.0.0"))
			if namespace := c.Pod(a).Namespace; namespace != form[1] {
				t.Errorf("the controller runs in %s, want %s", namespace, form[1])
			}
			c.AwaitExists(c.Named("v1", "ConfigMap", "CLASS-controllers", "common"))
			c.Delete(NamespaceNamed(a))
			c.AwaitGone(NamespaceNamed(a))
			awaitNothingLeft(c, a)
		})
	}
}

func TestChangedContentIsReportedAndNotRolledOut(t *testing.T) {
	c := parallel(t, "changed")
	a := running(c, "")
	pod := c.Pod(a)
	c.Publish("1.0.0", Workload{Image: "tampered"}.String())
	c.AwaitClass(Is(api.ConditionSourceReady, false, api.ReasonContentChanged, "1.0.0"))
	b := c.Tenant("b", "version: 1.0.0")
	c.Await(b, Runs("1.0.0"))
	c.StillRuns(a, pod)
	if image := c.Pod(b).Spec.Containers[0].Image; image != pod.Spec.Containers[0].Image {
		t.Errorf("a new Context got image %s", image)
	}
	c.Publish("1.0.0", Workload{}.String())
	c.AwaitClass(Ready)
}

func TestAnUnreadableSelectorStartsNothing(t *testing.T) {
	c := parallel(t, "typo")
	a := running(c, "")
	const selector = "namespaceSelector: {matchExpressions: [{key: uses, operator: %s, values: [CLASS]}]}"
	c.SetClass(fmt.Sprintf(selector, "In"))
	c.Await(a, Stalled(api.ReasonNamespaceNotSelected), Paused)
	c.SetClass(fmt.Sprintf(selector, "in"))
	c.Await(a, Stalled(api.ReasonInvalidClass), Paused)
}

func TestAutoCreateTakesNoPackagesNamespaceForATenant(t *testing.T) {
	c := parallel(t, "nested")
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: "%s", labels: {uses: CLASS}}}`
	c.Publish("1.0.0", Workload{}.String(), fmt.Sprintf(namespace, "${NAMESPACE}-system"))
	c.Channel("stable", "1.0.0")
	c.SetClass(`{autoCreate: true, controllerNamespace: "${NAMESPACE}-system",
  namespaceSelector: {matchLabels: {uses: CLASS}}}`)
	for _, name := range []string{"nested-a", "nested-b"} {
		c.Apply(fmt.Sprintf(namespace, name))
		c.Await(name, Runs("1.0.0"))
	}
	if c.Get(c.ContextIn("nested-a-system")) == nil {
		t.Error("a controller's namespace got a Context")
	}
}
