package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func awaitWarning(c *Case, words string, want bool) {
	c.T.Helper()
	c.Eventually(func() error {
		class := c.Class()
		if err := c.Get(class); err != nil || strings.Contains(fmt.Sprint(class.Status.Warnings), words) != want {
			return fmt.Errorf("the warnings are %q: %v", class.Status.Warnings, err)
		}
		return nil
	})
}

func TestCorrectedPatchesWaitForTheNextVersion(t *testing.T) {
	c := world.Case(t, "oldpatches")
	c.Release("1.0.0")
	c.SetClass(`patches: [{target: {kind: Deployment}, patch: "spec: {template: {spec: {securityContext: {$patch: replace, runAsUser: 7}}}}"}]`)
	c.AwaitClass(Ready, On("1.0.0"))
	whileDown(c, func() {
		// The first release wrote the same record, without this field.
		var stored corev1.ConfigMap
		var fields map[string]json.RawMessage
		c.Must(c.Client.Get(t.Context(), client.ObjectKey{Namespace: "stagger-system", Name: "class." + c.Name}, &stored))
		c.Must(json.Unmarshal([]byte(stored.Data["v1.json"]), &fields))
		delete(fields, "originalPatches")
		data, err := json.Marshal(fields)
		c.Must(err)
		stored.Data["v1.json"] = string(data)
		c.Must(c.Client.Update(t.Context(), &stored))
	})
	a := c.Tenant("a", "")
	if c.Await(a, Runs("1.0.0")); c.Pod(a).Spec.SecurityContext.RunAsUser != nil {
		t.Error("a revision of the first release renders differently")
	}
	const note = "applied patches[0] (kind Deployment) differently from kustomize"
	awaitWarning(c, note, true)

	c.Release("1.0.0", "1.1.0")
	if c.Await(a, Runs("1.1.0")); c.Pod(a).Spec.SecurityContext.RunAsUser == nil {
		t.Error("the next version has no securityContext")
	}
	awaitWarning(c, note, false)
}
