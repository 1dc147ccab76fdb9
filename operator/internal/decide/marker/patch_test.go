package marker_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
)

var (
	markers = [][]marker.Setting{
		marker.Settings(v1alpha1.SuspendMarker{Annotation: "example.com/mode", Value: "Paused"}),
		marker.Settings(v1alpha1.SuspendMarker{Annotation: v1alpha1.SuspendAnnotation}),
		marker.Settings(v1alpha1.SuspendMarker{Field: "spec.suspend"}),
	}
	known = append(append(append([]marker.Setting{}, markers[0]...), markers[1]...), markers[2]...)
	// places are where the settings of known live, with what a user might write there.
	places = []struct {
		path   []string
		values []any
	}{
		{[]string{"metadata", "annotations", "example.com/mode"}, []any{nil, "", "Paused", "Reconciling"}},
		{[]string{"metadata", "annotations", v1alpha1.SuspendAnnotation}, []any{nil, "true", "false"}},
		{[]string{"metadata", "annotations", v1alpha1.SuspendUntilAnnotation}, []any{nil, "2020-01-01T00:00:00Z"}},
		{[]string{"spec", "suspend"}, []any{nil, true, false}},
	}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func set(t *testing.T, object *unstructured.Unstructured, value any, path ...string) {
	unstructured.RemoveNestedField(object.Object, path...)
	if value != nil {
		must(t, unstructured.SetNestedField(object.Object, value, path...))
	}
}

func randomObject(t *testing.T, r *rand.Rand) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	must(t, object.UnmarshalJSON([]byte(`{"kind": "Thing", "spec": {"size": 1},
		"metadata": {"name": "db", "labels": {"tier": "db"}, "annotations": {"team": "a"}}}`)))
	object.SetResourceVersion(strconv.Itoa(1 + r.IntN(99)))
	for _, place := range places {
		set(t, object, place.values[r.IntN(len(place.values))], place.path...)
	}
	return object
}

// settle applies the patch for a desired, and checks that it has its precondition and that one is enough.
func settle(t *testing.T, object *unstructured.Unstructured, desired marker.Desired) {
	t.Helper()
	desired.Known = known
	patch, err := marker.Decide(marker.Read(object, known), desired)
	must(t, err)
	if patch == nil {
		return
	}
	var body unstructured.Unstructured
	must(t, json.Unmarshal(patch.Body, &body.Object))
	if body.GetResourceVersion() != object.GetResourceVersion() {
		t.Fatalf("%s has no precondition", patch.Body)
	}
	before, err := object.MarshalJSON()
	must(t, err)
	after, err := jsonpatch.MergePatch(before, patch.Body)
	must(t, err)
	must(t, object.UnmarshalJSON(after))
	if again, _ := marker.Decide(marker.Read(object, known), desired); again != nil {
		t.Fatalf("after %s, %s still needs %s", patch.Body, after, again.Body)
	}
}

func TestAnySequenceOfHoldsEndsInWhatWasThere(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		original := randomObject(t, r)
		object := original.DeepCopy()
		for range 6 {
			var desired marker.Desired
			held := map[marker.Slot]bool{}
			for _, settings := range markers {
				if r.IntN(2) == 0 {
					desired.Set = append(desired.Set, settings...)
				}
			}
			for _, setting := range desired.Set {
				held[setting.Slot] = true
			}
			settle(t, object, desired)
			for i, place := range places {
				want, _, _ := unstructured.NestedFieldNoCopy(original.Object, place.path...)
				if held[known[i].Slot] && want != known[i].Value {
					want = known[i].Value
					set(t, object, place.values[r.IntN(len(place.values))], place.path...) // a reset
					settle(t, object, desired)
				}
				if got, _, _ := unstructured.NestedFieldNoCopy(object.Object, place.path...); got != want {
					t.Fatalf("seed %d: %v is %v, want %v", seed, place.path, got, want)
				}
			}
		}
		settle(t, object, marker.Desired{})
		if !reflect.DeepEqual(object, original) {
			t.Fatalf("seed %d: got %v, want %v", seed, object, original)
		}
	}
}

func TestNoNoteReachesBeyondTheMarkers(t *testing.T) {
	slots := []string{
		"field:spec.size", "field:spec", "field:spec.suspend.x", "field:metadata.name", "annotation:team", "",
		"annotation:example.com/mode", "field:spec.suspend",
	}
	values := []any{nil, true, "x", 7, map[string]any{"size": 2}, []any{true}}
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 1))
		original := randomObject(t, r)
		object := original.DeepCopy()
		settle(t, object, marker.Desired{Set: known})
		forged := map[string]any{}
		for range r.IntN(5) {
			forged[slots[r.IntN(len(slots))]] = values[r.IntN(len(values))]
		}
		note, err := json.Marshal(forged)
		must(t, err)
		set(t, object, string(note[:len(note)-r.IntN(2)]), "metadata", "annotations", marker.NoteAnnotation)

		settle(t, object, marker.Desired{})
		if _, _, err := unstructured.NestedBool(object.Object, "spec", "suspend"); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, place := range places {
			set(t, object, nil, place.path...)
			set(t, original, nil, place.path...)
		}
		if !reflect.DeepEqual(object, original) {
			t.Fatalf("seed %d: the note %s made %v of %v", seed, note, object, original)
		}
	}
}

func TestRestoring(t *testing.T) {
	mode := places[0].path
	for name, test := range map[string]struct {
		edit    func(*unstructured.Unstructured)
		desired marker.Desired
		want    any
	}{
		"leaves a newer value": {
			edit: func(o *unstructured.Unstructured) { set(t, o, "newer", mode...) },
			want: "newer",
		},
		"waits for a kept slot": {
			edit:    func(*unstructured.Unstructured) {},
			desired: marker.Desired{Keep: []marker.Slot{known[0].Slot}},
			want:    "Paused",
		},
		"without a note removes the marker": {
			edit: func(o *unstructured.Unstructured) {
				set(t, o, nil, "metadata", "annotations", marker.NoteAnnotation)
			},
		},
	} {
		object := randomObject(t, rand.New(rand.NewPCG(0, 0)))
		set(t, object, "earlier", mode...)
		settle(t, object, marker.Desired{Set: markers[0]})
		test.edit(object)
		settle(t, object, test.desired)
		if got, _, _ := unstructured.NestedFieldNoCopy(object.Object, mode...); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestFieldOfAnotherTypeIsNotOverwritten(t *testing.T) {
	for _, spec := range []any{"text", map[string]any{"suspend": "yes"}, map[string]any{"suspend": map[string]any{}}} {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		patch, err := marker.Decide(marker.Read(object, known), marker.Desired{Known: known, Set: markers[2]})
		if patch != nil || err == nil {
			t.Errorf("spec %v: got %v, %v", spec, patch, err)
		}
	}
}
