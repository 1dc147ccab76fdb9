package integration_test

import (
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// A manifest without a spec leaves the API server with no field to track, and kubectl's move from
// client-side to server-side apply then claims every field that it finds.
func TestAPauseOutlastsEveryKindOfApplyOfABareContext(t *testing.T) {
	c := parallel(t, "bare")
	c.Release("1.0.0")
	c.SetClass("")
	const namespace = "bare-a"
	c.Must(c.Client.Create(t.Context(), NamespaceNamed(namespace)))
	apply := func(how string) {
		_, err := c.Kubectl(t.Context(), "apiVersion: stagger.dev/v1alpha1\nkind: Context\nmetadata: {name: bare}\n",
			"apply", how, "-n", namespace, "-f", "-")
		c.Must(err)
	}
	apply("--server-side")
	c.Await(namespace, Runs("1.0.0"))
	apply("--server-side=false")
	annotate(c, c.ContextIn(namespace), api.PauseAnnotation, `"true"`)
	c.Await(namespace, Paused)

	apply("--server-side")
	c.Sync(namespace)
	if found := c.Await(namespace, Paused); found.Annotations[api.PauseAnnotation] == "" || len(found.Finalizers) == 0 {
		t.Errorf("the apply left the annotations %v and the finalizers %v", found.Annotations, found.Finalizers)
	}
}
