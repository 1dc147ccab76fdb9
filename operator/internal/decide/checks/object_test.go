package checks

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Records hold these hashes. If one changed, upgrading the operator would wake every sleeping
// controller, and void the baseline of every soak.
func TestTheStoredHashesOfAnObjectStayTheSame(t *testing.T) {
	whole := thing{name: "db", edits: 3}.whole()
	whole.SetLabels(map[string]string{"tier": "gold"})
	object := thingKind.Reduce(whole, nil, false, minute(0))
	got := [4]uint64{object.ID, object.Fingerprint, object.Content, object.ByGeneration}
	want := [4]uint64{617360418938790371, 12756104524158120190, 5773295979539971560, 12048277454939485466}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestANewDefaultIsNoEdit(t *testing.T) {
	first := thingKind.Reduce(thing{}.whole(), nil, true, minute(0))
	defaulted := thing{}.whole()
	defaulted.Object["spec"] = map[string]any{"size": int64(0), "mode": "standard"}
	got := thingKind.Reduce(defaulted, first, false, minute(1))
	if !got.Edited.IsZero() || got.ByGeneration != first.ByGeneration {
		t.Errorf("a default gives %+v", got)
	}
	defaulted.SetGeneration(0)
	for _, edited := range []*unstructured.Unstructured{thing{edits: 1}.whole(), defaulted} {
		if got := thingKind.Reduce(edited, first, false, minute(1)); !got.Edited.Equal(minute(1)) {
			t.Errorf("%v gives %+v", edited, got)
		}
	}
}
