package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Interference names the manager who last made the live object differ from the manifest, and one
// field that it changed or added. Call it before the repair, which erases the evidence. A
// workload's replicas are compared with the manifest's, and are named only if nothing else differs.
// It gives nil if the object is missing or nobody can be named.
func (a *Applier) Interference(ctx context.Context, manifest *unstructured.Unstructured, ignored Ignored) (*inventory.Interference, error) {
	live, err := a.Read(ctx, inventory.RefOf(manifest))
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return interferenceIn(live, manifest, slices.Concat(ignored, injected[live.GetKind()])), nil
}

func interferenceIn(live, manifest *unstructured.Unstructured, ignored Ignored) (scaled *inventory.Interference) {
	workload := inventory.RefOf(manifest).IsWorkload()
	yielded, _ := foreignFields(live, ignored)
	entries := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !isForeign(entry) })
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		if a.Time == nil || b.Time == nil {
			return 0
		}
		return b.Time.Compare(a.Time.Time)
	})
	for _, entry := range entries {
		fields := fieldsOf(entry).Difference(yielded)
		for path := range fields.Leaves().All() {
			steps, actual, exists := locate(live.Object, path)
			_, wanted, shipped := locate(manifest.Object, path)
			switch {
			case !exists:
			case workload && path.Equals(replicasPath):
				if scaled == nil && !(shipped && sameValue(wanted, actual)) {
					scaled = &inventory.Interference{Manager: entry.Manager, Pointer: pointerTo(steps)}
				}
			case shipped && !sameValue(wanted, actual):
				return &inventory.Interference{Manager: entry.Manager, Pointer: pointerTo(steps)}
			case !shipped && workload && isAddition(path):
				return &inventory.Interference{Manager: entry.Manager, Pointer: pointerTo(steps[:firstMissing(manifest.Object, path)])}
			}
		}
	}
	return scaled
}

func sameValue(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// firstMissing gives the length of the shortest start of a path that the object lacks.
func firstMissing(object map[string]any, path fieldpath.Path) int {
	for n := 1; n < len(path); n++ {
		if _, content, found := locate(object, path[:n]); !found || content == nil {
			return n
		}
	}
	return len(path)
}

var escape = strings.NewReplacer("~", "~0", "/", "~1")

func pointerTo(steps []string) string {
	var pointer strings.Builder
	for _, step := range steps {
		pointer.WriteString("/" + escape.Replace(step))
	}
	return pointer.String()
}
