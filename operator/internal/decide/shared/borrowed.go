package shared

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Borrowed says who owns the objects that a class uses and never writes. It leaves out Namespaces, which usually
// exist before the class does. liveOf gives nil for an object that Stagger has not applied.
func Borrowed(objects []inventory.Object, liveOf func(inventory.Key) *inventory.Live) (all []v1alpha1.BorrowedObjects) {
	for _, object := range objects {
		if !object.Borrowed || object.Prune || object.Key().GroupKind == inventory.Namespace {
			continue
		}
		var class string
		if live := liveOf(object.Key()); live != nil {
			class = live.Owner.Class
		}
		if i := slices.IndexFunc(all, func(b v1alpha1.BorrowedObjects) bool { return b.Class == class }); i >= 0 {
			all[i].Objects++
		} else {
			all = append(all, v1alpha1.BorrowedObjects{Class: class, Objects: 1, First: object.String()})
		}
	}
	return all
}
