package cache

import (
	"reflect"
	"testing"

	"sigs.k8s.io/randfill"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestCompactingChangesNoValue(t *testing.T) {
	filler := randfill.NewWithSeed(1).NumElements(0, 3)
	for range 200 {
		var context v1alpha1.Context
		filler.Fill(&context)
		context.Finalizers = append(make([]string, 0, 8), "one")
		before := context.DeepCopy()
		if after := Compact(&context); !reflect.DeepEqual(before, after) || cap(after.Finalizers) != 1 {
			t.Fatalf("%+v became %+v", before, after)
		}
	}
}
