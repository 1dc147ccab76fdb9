package apply

import (
	"strings"
	"testing"
)

// A chart leaves an annotation null where the value that it comes from is empty.
func TestANullAnnotationHidesNoChangeToThePods(t *testing.T) {
	f := newFixture(t, "null-annotation")
	withChecksum := func(checksum string) string {
		return strings.Replace(workload("Deployment", "replicas: 0", "", "image: a"),
			"metadata: {labels:", "metadata: {annotations: {empty: null, checksum: "+checksum+"}, labels:", 1)
	}
	f.apply(withChecksum("old"))
	for checksum, want := range map[string]bool{"old": false, "new": true} {
		request := f.request(withChecksum(checksum))
		var got bool
		// The dry run conflicts for as long as Kubernetes writes the new Deployment's status.
		f.Eventually(func() (err error) {
			got, err = f.applier.ChangesPods(t.Context(), request.Manifest, request.Ignored)
			return err
		})
		if got != want {
			t.Errorf("with the %s checksum, ChangesPods is %t", checksum, got)
		}
	}
}
