package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// These tests are about records that are lost, damaged, restored or too large.

func recordOf(c *Case, namespace string) *unstructured.Unstructured {
	return c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+namespace)
}

func TestADamagedRecordStillStopsAndRestartsNothing(t *testing.T) {
	for name, content := range map[string]string{
		"empty": "{}",
		"null":  "null",
		"cut":   `{"revision": {"ver`,
		"bare":  `{"revision": {"version": "1.0.0", "digest": "gone"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := parallel(t, "damaged-"+name)
			a := running(c, "")
			pod, damage := c.Pod(a), fmt.Sprintf("data: {v2.json: %q}", content)
			c.Patch(recordOf(c, a), damage)
			awaitRecord(c, a, `"soaked"`)
			c.Await(a, Runs("1.0.0"))
			c.StillRuns(a, pod)

			c.Patch(recordOf(c, a), damage)
			c.SetContext(a, "{version: 1.0.0, paused: true}")
			c.Await(a, Paused)
			if len(c.Pods(a)) > 0 {
				t.Error("Paused=True beside a pod")
			}
			c.Patch(recordOf(c, a), damage)
			c.SetContext(a, "version: 1.0.0")
			c.Await(a, Runs("1.0.0"))
		})
	}
}

func TestLostRecordsLetNoHaltedValueIntoProduction(t *testing.T) {
	for name, losesBlobs := range map[string]bool{"records": false, "everything": true} {
		t.Run(name, func(t *testing.T) {
			c := world.Case(t, "halted-"+name)
			const class = `{values: {IMAGE: %s}, rollout: {progressDeadline: %s, waves: [` + canaryWave + `, ` +
				`{name: prod, approval: Manual}]}}`
			c.Publish("1.0.0", Workload{Image: "${IMAGE}"}.String())
			c.Channel("stable", "1.0.0")
			c.SetClass(fmt.Sprintf(class, "good", "10m"))
			canary, prod := c.Tenant("canary", ""), c.Tenant("prod", "")
			c.Await(canary, Runs("1.0.0"))
			c.Await(prod, Runs("1.0.0"))
			pod := c.Pod(prod)
			c.SetClass(fmt.Sprintf(class, "missing", "10m"))
			c.Await(canary, stuckOn("cannot be pulled"))
			c.SetClass(fmt.Sprintf(class, "missing", "4s"))
			c.Await(canary, Stalled(api.ReasonRolledBack))
			c.AwaitClass(Stalled(api.ReasonHalted))
			rolledBack := c.Pod(canary)

			whileDown(c, func() {
				c.SetClass(fmt.Sprintf(class, "missing", "10m"))
				c.Delete(c.Named("v1", "ConfigMap", "stagger-system", "class.CLASS"))
				c.Delete(recordOf(c, canary))
				c.Delete(recordOf(c, prod))
				for _, blob := range blobsOf(c) {
					if losesBlobs {
						c.Delete(c.Named("v1", "Secret", "stagger-system", blob))
					}
				}
			})
			c.AwaitClass(Stalled(api.ReasonHalted))
			c.Sync(canary)
			c.StillRuns(canary, rolledBack)
			annotate(c, c.Class(), api.RetryAnnotation, "again")
			c.Await(canary, stuckOn("cannot be pulled"))
			c.Await(prod, Runs("1.0.0"), Waits(api.ReasonWaitingForApproval))
			c.Sync(prod)
			c.StillRuns(prod, pod)
			if !losesBlobs {
				c.SetClass(fmt.Sprintf(class, "missing", "4s"))
				c.Await(canary, Stalled(api.ReasonRolledBack))
			}
		})
	}
}

func TestLargeValuesOverflowNoRecord(t *testing.T) {
	c := parallel(t, "bigvalues")
	var names []string
	for i := range 64 {
		names = append(names, fmt.Sprint("V", i))
	}
	spec := func(count int, character, more string) string {
		var entries []string
		for _, name := range names[:count] {
			entries = append(entries, fmt.Sprintf("%s: %q", name, strings.Repeat(character, 4096)))
		}
		return "{version: 1.0.0, values: {" + strings.Join(entries, ", ") + "}, " + more + "}"
	}
	a := running(c, "tenantValues: ["+strings.Join(names, ", ")+"]")
	c.SetContext(a, spec(30, "<", ""))
	c.Await(a, Runs("1.0.0"), UpToDate)
	c.SetContext(a, spec(30, "<", "paused: true"))
	c.Await(a, Paused)
	c.SetContext(a, spec(30, "<", ""))
	c.Await(a, Runs("1.0.0"), UpToDate)

	pod := c.Pod(a)
	c.SetContext(a, spec(40, "é", ""))
	c.Await(a, Stalled(api.ReasonRenderFailed, "spec.values", "262144"))
	c.StillRuns(a, pod)
}

// It runs alone, because its slow passes would keep other tests from ever seeing the operator idle.
func TestALongChannelOverflowsNoRecord(t *testing.T) {
	c := world.Case(t, "longchannel")
	var channel strings.Builder
	channel.WriteString("manifests:\n")
	for i := range 17000 {
		fmt.Fprintf(&channel, "- version: 0.%d.%d\n", i/100, i%100)
	}
	c.Publish("0.3.99", Workload{}.String())
	c.Publish("1.0.0", Workload{}.String())
	c.WriteSource("stable", channel.String()+"- version: 1.0.0\n")
	c.SetClass("source: {path: CLASS, interval: 1h}")
	c.Await(c.Tenant("a", ""), Runs("1.0.0"))
	c.Await(c.Tenant("old", `version: "~0.3"`), Runs("0.3.99"))
	c.AwaitClass(Ready, On("1.0.0"))
	// Every pass over such a class is slow, and the tests that follow should not pay for that.
	for _, namespace := range []string{"longchannel-a", "longchannel-old"} {
		c.Delete(c.ContextIn(namespace))
	}
	c.Delete(c.Class())
	c.AwaitGone(c.Class())
}

func TestAutoCreateWaitsForARestore(t *testing.T) {
	c := parallel(t, "velero")
	c.Release("1.0.0", "1.1.0")
	c.SetClass("{autoCreate: true, namespaceSelector: {matchLabels: {uses: CLASS}}}")
	awaitDelay := func(namespace string) {
		t.Helper()
		c.Eventually(func() error {
			var events corev1.EventList
			c.Must(c.Client.List(t.Context(), &events, client.MatchingFields{
				"involvedObject.name": c.Name,
				"reason":              "AutoCreateDelayed",
			}))
			if len(events.Items) == 0 {
				return fmt.Errorf("no event says that %s waits", namespace)
			}
			return nil
		})
		if err := c.Get(c.ContextIn(namespace)); !apierrors.IsNotFound(err) {
			t.Fatalf("%s has got a default Context: %v", namespace, err)
		}
	}
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: CLASS-restored, " +
		"labels: {uses: CLASS, velero.io/restore-name: nightly}}}")
	awaitDelay("velero-restored")
	c.Must(c.Client.Create(t.Context(), c.Object("{apiVersion: stagger.dev/v1alpha1, kind: Context, "+
		"metadata: {name: CLASS, namespace: CLASS-restored}, spec: {version: 1.0.0}}")))
	c.Await("velero-restored", Runs("1.0.0"))

	// A Context that is deleted properly comes back at once, and one that leaves its record does not.
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: CLASS-plain, labels: {uses: CLASS}}}")
	first := c.Await("velero-plain", Runs("1.1.0"))
	c.Delete(first)
	c.Eventually(func() error {
		if c.Await("velero-plain", Runs("1.1.0")).UID == first.UID {
			return errors.New("the Context has not been made anew")
		}
		return nil
	})
	annotate(c, c.ContextIn("velero-plain"), api.SuspendAnnotation, `"true"`) // so that it gets no new finalizer
	c.Await("velero-plain", InPhase(api.PhaseSuspended))
	c.Patch(c.ContextIn("velero-plain"), "metadata: {finalizers: null}")
	c.Delete(c.ContextIn("velero-plain"))
	c.AwaitClass(Is(api.ConditionReady, true, "", "velero-plain", "no Context"))
	awaitDelay("velero-plain")
}

func TestALostRecordLeavesNoChangedConfigurationUnread(t *testing.T) {
	c := world.Case(t, "unread")
	c.Publish("1.0.0", Workload{Container: `envFrom: [{configMapRef: {name: "env-${INSTANCE}"}}]`}.String(),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "env-${INSTANCE}"}, data: {LEVEL: "${LEVEL}"}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: unread, namespace: "${NAMESPACE}"},
  data: {note: "${LEVEL}${NOTE}"}}`)
	c.Channel("stable", "1.0.0")
	c.SetClass("{values: {LEVEL: a, NOTE: a}, tenantValues: [LEVEL, NOTE]}")
	level, note := c.Tenant("level", ""), c.Tenant("note", "")
	c.Await(level, Runs("1.0.0"))
	c.Await(note, Runs("1.0.0"))
	levelPod, notePod := c.Pod(level), c.Pod(note)
	// After these edits, no stored settings render what is in the cluster.
	whileDown(c, func() {
		c.SetContext(level, "values: {LEVEL: b}")
		c.SetContext(note, "values: {NOTE: b}")
		c.Delete(recordOf(c, level))
		c.Delete(recordOf(c, note))
	})
	for namespace, want := range map[string]string{level: "ba", note: "ab"} {
		awaitField(c, c.Named("v1", "ConfigMap", namespace, "unread"), want, "data", "note")
	}
	if slices.ContainsFunc(c.Pods(level), func(pod corev1.Pod) bool { return pod.UID == levelPod.UID }) {
		t.Fatal("the pod that read the old value runs on")
	}
	awaitNewPod(c, level, levelPod)
	c.Await(note, Runs("1.0.0"), UpToDate)
	c.StillRuns(note, notePod)
}
