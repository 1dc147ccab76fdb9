package marker_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
)

func TestWithoutHidesTheMarkersAndNothingElse(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 2))
		object := randomObject(t, r)
		for _, path := range [][]string{{"spec"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
			if r.IntN(3) == 0 {
				unstructured.RemoveNestedField(object.Object, path...)
			}
		}
		before, _ := marker.Without(object, known)
		for _, desired := range []marker.Desired{{Set: markers[r.IntN(len(markers))]}, {Set: known}, {}} {
			settle(t, object, desired)
			stored := object.DeepCopy()
			got, held := marker.Without(object, known)
			if !reflect.DeepEqual(got, before) || held != (object.GetLabels()[marker.Label] != "") {
				t.Fatalf("seed %d: %v gives %v and held=%t, want %v", seed, object, got, held, before)
			}
			if !reflect.DeepEqual(object, stored) {
				t.Fatalf("seed %d: the object was changed", seed)
			}
			set(t, stored, "edited", [][]string{
				{"spec", "size"},
				{"metadata", "labels", "tier"},
				{"metadata", "annotations", "team"},
			}[r.IntN(3)]...)
			if got, _ := marker.Without(stored, known); reflect.DeepEqual(got, before) {
				t.Fatalf("seed %d: the edit in %v is hidden", seed, stored)
			}
		}
	}
}
