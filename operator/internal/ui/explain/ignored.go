package explain

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Ignored says why settings have no effect. A message that speaks of two settings is given once.
func Ignored(settings []v1alpha1.IgnoredSetting) (messages []string) {
	for _, setting := range settings {
		messages = append(messages, setting.Message)
	}
	return slices.Compact(messages)
}
