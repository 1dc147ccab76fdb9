package gate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// MatchesNamespace reports whether a namespace matches one of the globs and the selector. A filter
// that is absent matches every namespace. An unreadable one is an error whatever the namespace.
func MatchesNamespace(globs []string, selector *metav1.LabelSelector, name string, namespaceLabels map[string]string) (bool, error) {
	byName, nameErr := matchesAny(globs, name)
	byLabel, labelErr := matchesLabels(selector, namespaceLabels)
	if err := cmp.Or(nameErr, labelErr); err != nil {
		return false, err
	}
	return byName && byLabel, nil
}

func matchesAny(globs []string, name string) (bool, error) {
	matched := len(globs) == 0
	for _, glob := range globs {
		// A cluster's name may have slashes, at which path.Match would end a *.
		ok, err := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
		if err != nil {
			return false, fmt.Errorf("the glob %.64q is malformed: use *, ? and closed [ranges]", glob)
		}
		matched = matched || ok
	}
	return matched, nil
}

func matchesLabels(selector *metav1.LabelSelector, set map[string]string) (bool, error) {
	compiled, err := compile(selector)
	return err == nil && compiled.Matches(labels.Set(set)), err
}

func compile(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		// The library's message names whichever bad label its map yields first, which would
		// change status on every pass.
		return nil, errors.New("the label selector is malformed: use valid label keys and values, In and NotIn with values, and Exists and DoesNotExist without")
	}
	return compiled, nil
}
