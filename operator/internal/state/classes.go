package state

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/placement"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// PlacedClass gives a class whose status says where its controllers run, even before that has been
// written or after it was lost. It gives nil if the class does not exist.
func (w *Watches) PlacedClass(name string) *v1alpha1.ControllerClass {
	class := w.Classes.Get("", name)
	if class == nil {
		return nil
	}
	namespace := placement.ControllerNamespace(class, w.ClassRecords.Load(inventory.Owner{Class: name}).Value,
		func(yield func(tenant, namespace string) bool) {
			for _, stored := range w.ContextRecords.Group(name) {
				if stored.Value == nil {
					continue
				}
				for _, object := range stored.Value.Objects {
					if object.Workload != nil && !yield(stored.Owner.Namespace, object.Namespace) {
						return
					}
				}
			}
			// A restore or a GitOps tool brings the class back before its Contexts.
			for _, live := range w.PerNamespace.Workloads() {
				// A tenant can put anything into its own namespace.
				runs := live.Owner.Class == name && live.Managed && !live.LeftOver && !live.Terminating &&
					live.Namespace != live.Owner.Namespace
				if runs && !yield(live.Owner.Namespace, live.Namespace) {
					return
				}
			}
		})
	if class.Status.ControllerNamespace == namespace {
		return class
	}
	placed := *class
	placed.Status.ControllerNamespace = namespace
	return &placed
}
