package record

import (
	"reflect"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// IgnoreRules are a class's spec.ignore at one time.
type IgnoreRules []v1alpha1.IgnoreRule

// Equal reports whether both have the same rules in the same order.
func (r IgnoreRules) Equal(other IgnoreRules) bool { return slices.EqualFunc(r, other, sameRule) }

// With gives the rules that are in force: these, and those that the class, which may be nil, has gained
// since. A new rule restarts nothing, so it holds at once. Taking one away is a change that rolls out.
func (r IgnoreRules) With(class *v1alpha1.ControllerClass) IgnoreRules {
	if class == nil {
		return r
	}
	all := slices.Clip(r)
	for _, rule := range class.Spec.Ignore {
		if !slices.ContainsFunc(r, func(known v1alpha1.IgnoreRule) bool { return sameRule(known, rule) }) {
			all = append(all, rule)
		}
	}
	return all
}

func sameRule(a, b v1alpha1.IgnoreRule) bool { return reflect.DeepEqual(a, b) }
