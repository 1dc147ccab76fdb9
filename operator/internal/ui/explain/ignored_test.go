package explain_test

import (
	"slices"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

func TestIgnoredSettingsAreShownOnceBeforeTheNotes(t *testing.T) {
	c := decode[v1alpha1.Context](t, `status: {phase: Running, notes: [expired], ignored: [
  {setting: spec.version, message: no pins}, {setting: spec.channel, message: no pins},
  {setting: spec.paused, message: no pauses}]}`)
	if got := explain.Context(c, now).Notes; !slices.Equal(got, []string{"no pins", "no pauses", "expired"}) {
		t.Errorf("got %q", got)
	}
}
