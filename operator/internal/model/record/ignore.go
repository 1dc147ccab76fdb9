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
	return r.Union(class.Spec.Ignore)
}

// Union gives these rules, and after them the others that they lack.
func (r IgnoreRules) Union(others IgnoreRules) IgnoreRules {
	return append(slices.Clip(r), others.Without(r)...)
}

// Without gives those of the rules that are not among the others.
func (r IgnoreRules) Without(others IgnoreRules) (rest IgnoreRules) {
	for _, rule := range r {
		if !slices.ContainsFunc(others, func(other v1alpha1.IgnoreRule) bool { return sameRule(other, rule) }) {
			rest = append(rest, rule)
		}
	}
	return rest
}

func sameRule(a, b v1alpha1.IgnoreRule) bool { return reflect.DeepEqual(a, b) }
