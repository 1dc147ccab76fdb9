// Package readiness has the one definition of whether a managed object is ready. It is pure.
package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

// Status is what an object says about itself.
type Status struct {
	Ready bool
	// Reported is true if a condition or the ready expression says so, and not merely nothing against it.
	Reported bool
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
	conditions := mainConditions(object)
	reported, found, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	if !found {
		// Many controllers write a condition anew only when it changes, so the latest generation counts.
		for _, condition := range conditions {
			generation, has, _ := unstructured.NestedInt64(condition, "observedGeneration")
			reported, found = max(reported, generation), found || has
		}
	}
	status := Status{ObservedGeneration: reported, Observed: !found || reported >= object.GetGeneration()}
	status.Reported = len(conditions) > 0 || expression != ""
	if expression == "" {
		status.Ready = status.Observed && !slices.ContainsFunc(conditions, isNotTrue)
		return status
	}
	ready, err := evaluate(expression, object.Object)
	status.Ready, status.ExpressionFailed = ready, err != nil
	return status
}

// Complaint gives the first of an object's conditions that keeps it from being ready, in words.
func Complaint(object *unstructured.Unstructured) string {
	for _, condition := range mainConditions(object) {
		if isNotTrue(condition) {
			reason, _ := condition["reason"].(string)
			message, _ := condition["message"].(string)
			return strings.TrimSuffix(
				fmt.Sprintf("%v=%v: %s", condition["type"], condition["status"], cmp.Or(message, reason)), ": ")
		}
	}
	return ""
}

func isNotTrue(condition map[string]any) bool { return condition["status"] != "True" }

// mainConditions gives those of Ready, Synced and Available that an object has.
func mainConditions(object *unstructured.Unstructured) (found []map[string]any) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, name := range []string{"Ready", "Synced", "Available"} {
		for _, entry := range conditions {
			if condition, _ := entry.(map[string]any); condition["type"] == name {
				found = append(found, condition)
			}
		}
	}
	return found
}
