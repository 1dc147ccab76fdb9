// Package readiness has the one definition of whether a managed object is ready. It is pure.
package readiness

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

// Status is what an object says about itself.
type Status struct {
	Ready bool
	// Observed is false while the object reports an older generation than it has, and
	// ObservedGeneration is the one that it reports.
	Observed           bool
	ObservedGeneration int64
	// ExpressionFailed is true if the ready expression gave an error, such as for a missing field.
	// The object is then not ready.
	ExpressionFailed bool
}

// Expression gives the ready expression of the first entry of manages that matches a kind and has one.
func Expression(manages []v1alpha1.ManagedKind, group, kind string) string {
	for i, entry := range manages {
		if _, matches := match.Kind(manages[i:i+1], group, kind); matches && entry.Ready != "" {
			return entry.Ready
		}
	}
	return ""
}

// Of judges an object by its kind's ready expression, or by its conditions if that is empty.
func Of(object *unstructured.Unstructured, expression string) Status {
	condition := mainCondition(object)
	reported, found, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	if !found {
		reported, found, _ = unstructured.NestedInt64(condition, "observedGeneration")
	}
	status := Status{ObservedGeneration: reported, Observed: !found || reported >= object.GetGeneration()}
	if expression == "" {
		status.Ready = status.Observed && (condition == nil || condition["status"] == "True")
		return status
	}
	ready, err := evaluate(expression, object.Object)
	status.Ready, status.ExpressionFailed = ready, err != nil
	return status
}

// mainCondition gives nil for an object that has none of the three.
func mainCondition(object *unstructured.Unstructured) map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, name := range []string{"Ready", "Synced", "Available"} {
		for _, entry := range conditions {
			if condition, _ := entry.(map[string]any); condition["type"] == name {
				return condition
			}
		}
	}
	return nil
}
