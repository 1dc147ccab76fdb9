package render

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// ValidateClass finds the mistakes in a class that the schema cannot refuse and that show without a package.
func ValidateClass(class *v1alpha1.ControllerClass) error {
	probe := policy.ValidateProbeScope(class, func(kind schema.GroupKind) bool {
		clusterScoped, _ := BuiltInScope(kind)
		return clusterScoped
	})
	return errors.Join(policy.Validate(class), SettingsOf(class).Validate(), validateIgnoreRules(class), probe)
}

func validateIgnoreRules(class *v1alpha1.ControllerClass) error {
	for i, rule := range class.Spec.Ignore {
		if rule.Target == nil {
			continue
		}
		if err := ValidateTarget(*rule.Target); err != nil {
			return fmt.Errorf("spec.ignore[%d].target: %w", i, err)
		}
	}
	return nil
}
