// Package match holds the filters that classes and windows share: globs, label selectors and
// managed kinds. It is pure.
package match

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Namespace reports whether a namespace matches one of the globs and the selector. A filter
// that is absent matches every namespace. An unreadable one is an error whatever the namespace.
func Namespace(
	globs []string, selector *metav1.LabelSelector, name string, namespaceLabels map[string]string,
) (bool, error) {
	byName, nameErr := Globs(globs, name)
	byLabel, labelErr := Labels(selector, namespaceLabels)
	if err := cmp.Or(nameErr, labelErr); err != nil {
		return false, err
	}
	return byName && byLabel, nil
}

// Globs reports whether a name matches one of the globs. An empty list matches every name.
func Globs(globs []string, name string) (bool, error) {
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

// Labels reports whether a selector matches. An absent one matches everything.
func Labels(selector *metav1.LabelSelector, set map[string]string) (bool, error) {
	compiled, err := Selector(selector)
	return err == nil && compiled.Matches(labels.Set(set)), err
}

// Selector compiles a label selector. An absent one matches everything.
func Selector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		// The library's message names whichever bad label its map yields first, which would
		// change status on every pass.
		return nil, errors.New("the label selector is malformed: use valid label keys and values, " +
			"In and NotIn with values, and Exists and DoesNotExist without")
	}
	return compiled, nil
}

// Kind reports whether any entry of manages matches a kind, and gives the suspend marker of the
// first matching entry that has one.
func Kind(manages []v1alpha1.ManagedKind, group, kind string) (marker *v1alpha1.SuspendMarker, managed bool) {
	for _, m := range manages {
		byGroup, _ := Globs([]string{m.Group}, group)
		byKind, _ := Globs([]string{m.Kind}, kind)
		if byGroup && byKind {
			managed = true
			if m.Suspend != nil {
				return m.Suspend, true
			}
		}
	}
	return nil, managed
}
