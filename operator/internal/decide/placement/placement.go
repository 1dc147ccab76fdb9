// Package placement works out where the controllers of a class run. The spec alone cannot tell: the
// default for a plain package was once a single namespace, and such a class keeps that. It is pure.
package placement

import (
	"cmp"
	"iter"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// ControllerNamespace gives the class's, with its placeholder. stored may be nil. workloads yields the
// tenant and the namespace of each controller that exists.
func ControllerNamespace(
	class *v1alpha1.ControllerClass, stored *record.Class, workloads iter.Seq2[string, string],
) string {
	known := cmp.Or(cmp.Or(stored, &record.Class{}).ControllerNamespace, class.Status.ControllerNamespace)
	if known != "" {
		return known
	}
	wanted, formerDefault := policy.ControllerNamespace(class), policy.ClassNamespace(class.Name)
	for tenant, namespace := range workloads {
		for _, candidate := range []string{wanted, formerDefault, policy.DefaultControllerNamespace} {
			settings := render.Settings{Class: class.Name, ControllerNamespace: candidate}
			if settings.ControllerNamespaceFor(tenant) == namespace {
				return candidate
			}
		}
	}
	// A record or a status that names no namespace was written under the former default.
	if class.Spec.ControllerNamespace == "" && policy.Format(class) == channel.Plain &&
		(stored != nil || class.Status.Settings != "") {
		return formerDefault
	}
	return wanted
}
