package integration_test

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestCorrectedPatchesWaitForTheNextVersion(t *testing.T) {
	c := world.Case(t, "oldpatches")
	c.Release("1.0.0")
	c.SetClass(`patches: [{target: {kind: Deployment},
  patch: "spec: {template: {spec: {securityContext: {$patch: replace, runAsUser: 7}}}}"}]`)
	c.AwaitClass(Ready, On("1.0.0"))
	whileDown(c, func() {
		// The first release wrote the same record, without this field.
		var stored corev1.ConfigMap
		var fields map[string]json.RawMessage
		c.Must(c.Client.Get(t.Context(), client.ObjectKey{Namespace: "stagger-system", Name: "class." + c.Name},
			&stored))
		c.Must(json.Unmarshal([]byte(stored.Data["v1.json"]), &fields))
		delete(fields, "originalPatches")
		data, err := json.Marshal(fields)
		c.Must(err)
		stored.Data["v1.json"] = string(data)
		c.Must(c.Client.Update(t.Context(), &stored))
	})
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	if c.Pod(a).Spec.SecurityContext.RunAsUser != nil {
		t.Error("a revision of the first release renders differently")
	}
	const note = "applied patches[0] (kind Deployment) differently from kustomize"
	awaitWarning(c, true, note)

	c.Release("1.0.0", "1.1.0")
	c.Await(a, Runs("1.1.0"))
	if c.Pod(a).Spec.SecurityContext.RunAsUser == nil {
		t.Error("the next version has no securityContext")
	}
	awaitWarning(c, false, note)
}
