package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Tenant is a namespace as a class's filters see it.
type Tenant struct {
	Namespace string
	Labels    map[string]string
}

// Selects reports whether the namespace may use the class.
func Selects(class *v1alpha1.ControllerClass, tenant Tenant) (bool, error) {
	return match.Namespace(nil, class.Spec.NamespaceSelector, tenant.Namespace, tenant.Labels)
}

// ClassesFor names, in order, those of the classes that a namespace may use.
func ClassesFor(classes []*v1alpha1.ControllerClass, tenant Tenant) (names []string) {
	for _, class := range classes {
		if selected, err := Selects(class, tenant); selected && err == nil && class.DeletionTimestamp == nil {
			names = append(names, class.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Names reports whether the class's namespaceSelector asks for a namespace by its name.
func Names(class *v1alpha1.ControllerClass, namespace string) bool {
	selector := class.Spec.NamespaceSelector
	return selector != nil && (selector.MatchLabels[corev1.LabelMetadataName] == namespace ||
		slices.ContainsFunc(selector.MatchExpressions, func(required metav1.LabelSelectorRequirement) bool {
			return required.Key == corev1.LabelMetadataName && required.Operator == metav1.LabelSelectorOpIn &&
				slices.Contains(required.Values, namespace)
		}))
}

// Request gives the version and channel that count for a Context, and says what it ignored.
func Request(
	class *v1alpha1.ControllerClass, spec v1alpha1.ContextSpec, tenant Tenant,
) (request record.Request, ignored []v1alpha1.IgnoredSetting) {
	if TenantMay(class, v1alpha1.PermissionPin) {
		request = record.Request{Version: spec.Version, Channel: spec.Channel}
	}
	const lacksPin = "spec.version and spec.channel are ignored: the class's tenantMay lacks Pin"
	if request.Version != spec.Version {
		ignored = append(ignored, v1alpha1.IgnoredSetting{Setting: "spec.version", Message: lacksPin})
	}
	if request.Channel != spec.Channel {
		ignored = append(ignored, v1alpha1.IgnoredSetting{Setting: "spec.channel", Message: lacksPin})
	}
	request.Channel = cmp.Or(request.Channel, Channels(class)[0])

	own := request.Version
	for _, override := range class.Spec.Overrides {
		if override.Version == "" {
			continue
		}
		// Validate reports a filter that cannot be read.
		matches, _ := match.Namespace(override.Namespaces, override.NamespaceSelector, tenant.Namespace, tenant.Labels)
		if matches {
			request.Version, request.ByOverride = override.Version, true
		}
	}
	if own != "" && own != request.Version {
		ignored = append(ignored, v1alpha1.IgnoredSetting{
			Setting: "spec.version",
			Message: fmt.Sprintf("spec.version is ignored: an override of the class sets version %q", request.Version),
		})
	}
	return request, ignored
}

// Values gives those of a tenant's values that the class allows, and says what it ignored.
func Values(
	class *v1alpha1.ControllerClass, values map[string]string,
) (allowed map[string]string, ignored []v1alpha1.IgnoredSetting) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(class.Spec.TenantValues, name) {
			names = append(names, fmt.Sprintf("%.64q", name))
			continue
		}
		if allowed == nil {
			allowed = map[string]string{}
		}
		allowed[name] = values[name]
	}
	if len(names) > 0 {
		ignored = append(ignored, v1alpha1.IgnoredSetting{
			Setting: "spec.values",
			Message: fmt.Sprintf("spec.values %s ignored: not in the class's tenantValues", Some(names)),
		})
	}
	return allowed, ignored
}
