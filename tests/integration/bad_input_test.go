package integration_test

import (
	"fmt"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestABadRequestBreaksNothing(t *testing.T) {
	c := parallel(t, "bad")
	plain := Workload{}.String()
	c.Publish("0.1.0", plain, "kind: [unclosed")
	c.Publish("0.2.0", Workload{Container: `args: ["${PROJECT}"]`}.String())
	c.Publish("0.3.0", Workload{Container: "ports: [{containerPort: 99999}]"}.String())
	c.Publish("0.4.0", plain, `{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: "${NAMESPACE}"}}`)
	c.Publish("0.5.0", Workload{Container: "misspelt: true"}.String())
	c.Publish("0.6.0", plain, `{apiVersion: none.example.com/v1, kind: Unknown, metadata: {name: "u-${INSTANCE}"}}`)
	c.Publish("0.7.0", Workload{Kind: "StatefulSet", Name: strings.Repeat("x", 40)}.String())
	c.Publish("0.8.0", plain, `{apiVersion: v1, kind: Secret, metadata: {name: "s-${INSTANCE}"},
  type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}}`)
	c.Publish("2.0.0", plain)
	a := running(c, `allowedVersions: "!=0.9.0"`)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: CLASS-a}, data: {mine: "yes"}}`)
	pod := c.Pod(a)

	for spec, want := range map[string]Want{
		"version: 1.0.7": Stalled(api.ReasonVersionNotFound,
			"version 1.0.7 not found; available: ", "1.0.0, 1.1.0"),
		`version: "~3"`:       Stalled(api.ReasonVersionNotFound, "available: 1.0.0, 1.1.0"),
		"version: 2.0.0":      Stalled(api.ReasonVersionNotAllowed, "newer than any"),
		"version: 0.9.0":      Stalled(api.ReasonVersionNotAllowed, "allowedVersions"),
		`version: ">>banana"`: Stalled(api.ReasonInvalidVersion, "banana"),
		"channel: nightly":    Stalled(api.ReasonChannelNotFound, "nightly", "available: stable"),
		"version: 0.1.0":      Stalled(api.ReasonInvalidPackage, "manifest.yaml", "document 2"),
		"version: 0.2.0":      Stalled(api.ReasonRenderFailed, "PROJECT"),
		"version: 0.3.0":      Stalled(api.ReasonObjectRefused, "Deployment", "containerPort"),
		"version: 0.4.0":      Stalled(api.ReasonConflict, "ConfigMap bad-a/taken", "adopt"),
		"version: 0.5.0":      Stalled(api.ReasonObjectRefused, "misspelt"),
		"version: 0.6.0":      Stalled(api.ReasonObjectRefused, "does not serve Unknown"),
		"version: 0.7.0":      Stalled(api.ReasonRenderFailed, "52"),
		"version: 0.8.0":      Stalled(api.ReasonObjectRefused, "Secret"),
	} {
		c.SetContext(a, spec)
		status := fmt.Sprint(c.Await(a, want, On("1.0.0"), InPhase(api.PhaseStalled),
			Is(api.ConditionReady, false, "")).Status)
		if strings.Contains(status, c.Dir) || strings.Contains(status, "hunter2") {
			t.Errorf("%s: status gives away too much: %s", spec, status)
		}
		c.StillRuns(a, pod)
	}

	// A conflict ends by itself once the other object is gone.
	c.SetContext(a, "version: 0.4.0")
	c.Await(a, Stalled(api.ReasonConflict))
	c.Delete(c.Named("v1", "ConfigMap", a, "taken"))
	c.Await(a, Runs("0.4.0"))
}

func TestAContextWaitsForItsClass(t *testing.T) {
	c := parallel(t, "classless")
	c.Release("1.0.0")
	a := c.Tenant("a", "")
	c.Await(a, Stalled(api.ReasonClassNotFound, "classless"))
	c.SetClass("")
	c.Await(a, Runs("1.0.0"))
}

func TestABadClassBreaksNothing(t *testing.T) {
	c := parallel(t, "badclass")
	c.Publish("0.9.0", Workload{}.String(), `{apiVersion: v1, kind: ConfigMap, metadata: {name: "old-${INSTANCE}"}}`)
	a := running(c, "")
	pod := c.Pod(a)
	const patch = `patches: [{target: {kind: %s}, patch: '[{"op": "add", "path": "/data", "value": {}}]'}]`

	c.SetClass(fmt.Sprintf(patch, "Ingress"))
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "patches[0]", "Ingress"))
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonInvalidClass))

	c.SetClass(`allowedVersions: "not a range"`)
	c.AwaitClass(Stalled(api.ReasonInvalidClass, "allowedVersions"))

	// This one matches in a version that nobody runs.
	c.SetClass(fmt.Sprintf(patch, "ConfigMap"))
	c.AwaitClass(Ready)
	c.Await(a, Runs("1.0.0"), UpToDate)
	c.StillRuns(a, pod)
}

func TestAnInvalidVersionInTheChannel(t *testing.T) {
	c := parallel(t, "badversion")
	c.Release("1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	pod := c.Pod(a)

	c.Publish("1.1.0", Workload{}.String(), "kind: [unclosed")
	c.Channel("stable", "1.1.0")
	c.AwaitClass(Stalled(api.ReasonInvalidPackage, "1.1.0", "manifest.yaml"))
	c.Await(a, Stalled(api.ReasonInvalidPackage, "document 2"))
	c.StillRuns(a, pod)
	b := c.Tenant("b", "")
	c.Await(b, On("1.0.0"))

	// Nobody ran it, so it can be corrected in place.
	c.Publish("1.1.0", Workload{}.String())
	c.Await(a, Runs("1.1.0"))
	c.Await(b, Runs("1.1.0"))
}

func TestAChannelFileAsPeopleSaveIt(t *testing.T) {
	c := parallel(t, "saved")
	c.Publish("1.10.0", "\ufeff---\r\n# nothing\r\n---\r\n"+strings.ReplaceAll(Workload{}.String(), "\n", "\r\n"),
		`{apiVersion: v1, kind: List,
  items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "listed-${NAMESPACE}"}}]}`)
	c.WriteSource("stable", "\ufeff---\r\n---\r\nmanifests:\r\n- version: v1.10.0\r\n")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.10.0"))
	c.AwaitExists(c.Named("v1", "ConfigMap", c.Pod(a).Namespace, "listed-"+a))

	c.WriteSource("stable", "manifests:\n- version: 1.10\n")
	c.AwaitClass(Stalled(api.ReasonChannelNotFound, `1.10`))
	c.Await(a, Runs("1.10.0"))
}

func TestAQuotaIsNamed(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			c := parallel(t, "quota-"+strings.ToLower(kind))
			c.Publish("1.0.0", Workload{Kind: kind}.String())
			c.Channel("stable", "1.0.0")
			c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: stagger-CLASS}}")
			quota := c.Apply("{apiVersion: v1, kind: ResourceQuota, " +
				"metadata: {name: no-pods, namespace: stagger-CLASS}, spec: {hard: {pods: 0}}}")
			awaitField(c, quota, "0", "status", "hard", "pods")
			c.SetClass(oneNamespace)
			a := c.Tenant("a", "")
			// A failure keeps the words that it had at the deadline.
			c.Await(a, Is(api.ConditionReady, false, "", "no-pods"))
			c.SetClass(oneNamespace + "\nrollout: {progressDeadline: 5s}")
			c.Await(a, Stalled(api.ReasonProgressDeadlineExceeded, "no-pods"))
			c.Delete(quota)
			c.Await(a, Runs("1.0.0"))
		})
	}
}

func TestTheSchemaRefusesWhatItCan(t *testing.T) {
	c := parallel(t, "schema")
	c.SetClass("")
	for manifest, words := range map[string]string{
		`kind: ControllerClass, metadata: {name: CLASS}, spec: {controllerNamespace: elsewhere}`: "immutable",
		`kind: ControllerClass, metadata: {name: ` + strings.Repeat("a", 41) + `}`:               "40 characters",
		`kind: ControllerClass, metadata: {name: a.b}`:                                           "DNS label",
		`kind: ControllerClass, metadata: {name: x}, spec: {source: {url: "http://plain"}}`:      "source.url",
		`kind: ControllerClass, metadata: {name: x}, spec: {rollout: {maxConcurrent: 0}}`:        "set hold",

		`kind: ControllerClass, metadata: {name: x}, spec: {rollout: {waves: [{name: a, soak: 1 hour}]}}`: "soak",
		`kind: ControllerClass, metadata: {name: x}, spec: {tenantMay: [Everything]}`:                     "Pause",
		`kind: Context, metadata: {name: x, namespace: default}, spec: {deletionPolicy: Keep}`:            "Abandon",
		`kind: Context, metadata: {name: x, namespace: default}, spec: {values: {A: ` +
			strings.Repeat("a", 5000) + `}}`: "4096",
		`kind: Context, metadata: {name: x, namespace: default}, spec: {windows: [{kind: deny}]}`: "either schedule",
		`kind: Context, metadata: {name: x, namespace: default}, spec: {windowRefs: [{}]}`:        "name or a selector",
		`kind: ReconcileWindow, metadata: {name: x, namespace: default}, ` +
			`spec: {appliesTo: {namespaces: ["*"]}}`: "ClusterReconcileWindow only",
		`kind: ClusterReconcileWindow, metadata: {name: x}, ` +
			`spec: {windows: [{kind: allow, schedule: "0 * * * *", timeZone: Nowhere}]}`: "go together",
	} {
		manifest = strings.ReplaceAll("{apiVersion: stagger.dev/v1alpha1, "+manifest+"}", "CLASS", c.Name)
		_, err := c.Kubectl(t.Context(), "---\n"+manifest, "apply", "--server-side", "--force-conflicts",
			"--dry-run=server", "-f", "-")
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.200s: got %v, want a refusal with %q", manifest, err, words)
		}
	}
}
