package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func (s Settings) validateClusterRules() error {
	for i, rule := range s.ClusterRules {
		if err := validateClusterRule(rule); err != nil {
			return fmt.Errorf("clusterRules[%d]: %w", i, err)
		}
	}
	return s.ValidateRuleScope(isBuiltInNamespaced)
}

func validateClusterRule(rule v1alpha1.ClusterRule) error {
	ofResources := len(rule.APIGroups) > 0 && len(rule.Resources) > 0 && len(rule.NonResourceURLs) == 0
	ofPaths := len(rule.NonResourceURLs) > 0 && len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) == 0
	if len(rule.Verbs) == 0 || (!ofResources && !ofPaths) {
		return errors.New(`it needs verbs, and either apiGroups and resources or nonResourceURLs; ` +
			`the core group is ""`)
	}
	for _, entry := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs) {
		switch {
		case strings.ContainsAny(entry, "*$"):
			return fmt.Errorf("%.64q could cover the objects of other tenants; write out each group, resource and verb",
				entry)
		case entry != strings.ToLower(strings.TrimSpace(entry)):
			return fmt.Errorf("%.64q would match nothing; write it in lower case and without spaces, and a resource "+
				"in the plural", entry)
		}
	}
	for _, path := range rule.NonResourceURLs {
		if !strings.HasPrefix(path, "/") || strings.Contains(path, "$") {
			return fmt.Errorf("%.64q is not a path such as /metrics", path)
		}
	}
	// A tenant's value must not choose what a right covers.
	builtIn := &scope{known: anyBuiltIns()}
	for _, name := range rule.ResourceNames {
		if _, err := expand(name, builtIn.resolve); err != nil || name == "" {
			return fmt.Errorf("%.64q must be a name, with no placeholder but ${INSTANCE}, ${NAMESPACE} and "+
				"${CONTROLLER_NAMESPACE}", name)
		}
	}
	return nil
}

// ValidateRuleScope refuses clusterRules that name a resource which is known to be namespaced.
func (s Settings) ValidateRuleScope(namespaced func(schema.GroupResource) bool) error {
	for i, rule := range s.ClusterRules {
		for _, group := range rule.APIGroups {
			for _, written := range rule.Resources {
				name, _, _ := strings.Cut(written, "/")
				if resource := (schema.GroupResource{Group: group, Resource: name}); namespaced(resource) {
					return fmt.Errorf("clusterRules[%d]: %s are namespaced, so each copy would reach those of every "+
						"tenant; remove them, and add the right to the package's role with a patch", i, resource)
				}
			}
		}
	}
	return nil
}
