package scenario

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// AwaitProtected waits until a dry run of the deletion is refused with the words or, without any, is accepted.
func (c *Case) AwaitProtected(object client.Object, words string) {
	c.T.Helper()
	c.Eventually(func() error {
		err := c.Client.Delete(c.T.Context(), object, client.DryRunAll)
		if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
			return fmt.Errorf("deleting %s gives %s, want %q", object.GetName(), fmt.Sprint(err), words)
		}
		return nil
	})
}

// AllowDeletion does what the refusal says.
func (c *Case) AllowDeletion(object client.Object) {
	c.T.Helper()
	c.Patch(object, "metadata: {annotations: {"+v1alpha1.AllowDeletionAnnotation+`: "true"}}`)
	c.AwaitProtected(object, "")
}
