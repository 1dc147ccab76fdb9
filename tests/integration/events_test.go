package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestEachRepairHasAnEventThatNamesItsObject(t *testing.T) {
	c := parallel(t, "repair-events")
	const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %q}, data: {mode: strict}}`
	names, documents := []string{"one", "three", "two"}, []string{Workload{}.String()}
	for _, name := range names {
		documents = append(documents, fmt.Sprintf(configMap, name, "${NAMESPACE}"))
		documents = append(documents, fmt.Sprintf(configMap, name, "CLASS-common"))
	}
	c.Must(c.Client.Create(t.Context(), NamespaceNamed(c.Name+"-common")))
	c.Publish("1.0.0", documents...)
	c.Channel("stable", "1.0.0")
	c.SetClass("")
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))

	for kind, namespace := range map[string]string{"Context": a, "ControllerClass": c.Name + "-common"} {
		var want []string
		for _, name := range names {
			config := c.Named("v1", "ConfigMap", namespace, name)
			c.Patch(config, "{data: {mode: lax}}")
			awaitField(c, config, "strict", "data", "mode")
			want = append(want, "v1 ConfigMap "+namespace+"/"+name)
		}
		c.Eventually(func() error {
			var list corev1.EventList
			c.Must(c.Client.List(t.Context(), &list, client.MatchingFields{
				"reason": "Repaired", "involvedObject.kind": kind, "involvedObject.name": c.Name,
			}))
			var got []string
			for _, event := range list.Items {
				if r := event.Related; r != nil && strings.Contains(event.Message, r.Name) {
					got = append(got, fmt.Sprintf("%s %s %s/%s", r.APIVersion, r.Kind, r.Namespace, r.Name))
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				return fmt.Errorf("the %d Events of the %s name %q, want %q", len(list.Items), kind, got, want)
			}
			return nil
		})
	}
}
