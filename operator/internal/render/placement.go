package render

import (
	"cmp"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// This file finds the objects of a plain package that have a fixed name and belong to the copies all the same.

const controllerPlaceholder = "${CONTROLLER_NAMESPACE}"

// sharedNamespaceError is a mistake that a namespace for the shared objects may cure.
type sharedNamespaceError struct{ error }

func (e sharedNamespaceError) Unwrap() error { return e.error }

// refuseSharedWorkloadInCopies finds a workload with a fixed name beside one that is named after each
// tenant. Its author means it to run once, unless the class has asked for a namespace for each copy.
func (c *compiler) refuseSharedWorkloadInCopies() error {
	hasPods := func(unplaced bool) bool {
		return slices.ContainsFunc(c.perNamespace, func(src source) bool {
			return src.unplaced == unplaced && runsPods(kindOf(src.object))
		})
	}
	if c.settings.NamespaceByDefault && hasPods(true) && hasPods(false) {
		return sharedNamespaceError{errors.New("a workload with a fixed name needs a shared namespace")}
	}
	return nil
}

// giveCopiesTheirOwn moves such objects from the shared ones to the per-namespace ones. One that shared
// pods use too is in both. Placeholders are not filled yet, so names are compared as they are written.
func (c *compiler) giveCopiesTheirOwn() {
	copies, shared := c.controllers(), usersAmong(c.sharedSources, c.sharedSources)
	c.sharedSources = slices.DeleteFunc(c.sharedSources, func(src source) bool {
		obj := src.object
		if kindOf(obj) == clusterRoleBindingKind && c.bindsEachCopy(obj, copies) {
			src.perNamespace, src.sorted, src.sameName = true, true, true
			c.perNamespace = append(c.perNamespace, src)
			return !c.splitsUnplaced || !shared.use(obj)
		}
		if !c.splitsUnplaced || !src.unplaced || runsPods(kindOf(obj)) {
			return false
		}
		_, err := src.fill(c.sharedPatcher.scope)
		ofCopies := copies.use(obj) || errors.Is(err, errPerTenant)
		// A custom resource beside a shared server is that server's, such as its Certificate.
		ofShared := shared.use(obj) || (!ofCopies && inventory.RefOf(obj).IsCustom() && len(shared.workloads) > 0)
		// Either side may need an object that no pod names, such as a NetworkPolicy,
		// or a Secret that is read through the API.
		if ofCopies || !ofShared {
			src.perNamespace, src.object = true, obj.DeepCopy()
			src.object.SetNamespace(controllerPlaceholder)
			c.perNamespace = append(c.perNamespace, src)
		}
		return ofCopies && !ofShared
	})
}

// controllers gives the workloads that the package has written for each copy. Where it has none, every
// workload is the copy's.
func (c *compiler) controllers() users {
	named := slices.DeleteFunc(slices.Clone(c.perNamespace), func(src source) bool { return src.unplaced })
	all := slices.Concat(c.perNamespace, c.sharedSources)
	if found := usersAmong(named, all); len(found.pods) > 0 {
		return found
	}
	return usersAmong(c.perNamespace, all)
}

// bindsEachCopy reports whether a binding has a subject that differs by tenant.
func (c *compiler) bindsEachCopy(binding *unstructured.Unstructured, copies users) bool {
	// In a shared object, the placeholder means the shared namespace if the class has one.
	ownNamespace := c.settings.NamespacePerTenant() && (c.settings.SharedNamespace == "" || c.splitsUnplaced)
	return slices.ContainsFunc(rbac.GrantOf(binding, nil).Subjects, func(subject rbacv1.Subject) bool {
		if subject.Namespace == controllerPlaceholder {
			if ownNamespace && copies.runAs(subject) {
				return true
			}
			subject.Namespace = ""
		}
		filled, _ := expand(subject.Name+"/"+subject.Namespace, c.sampleScope.resolve) // Rendering reports a mistake.
		_, err := expand(subject.Name+"/"+subject.Namespace, c.sharedPatcher.scope.resolve)
		return err != nil && filled.has(perTenant)
	})
}

// users are some objects that run pods, together with the bindings of their package.
type users struct {
	pods []inventory.PodTemplate
	// workloads has the names of the Deployments and StatefulSets among them.
	workloads []string
	bindings  []*unstructured.Unstructured
}

func usersAmong(sources, all []source) (found users) {
	for _, src := range sources {
		if runsPods(kindOf(src.object)) {
			found.pods = append(found.pods, inventory.PodTemplateOf(src.object))
		}
		if inventory.IsWorkload(kindOf(src.object)) {
			found.workloads = append(found.workloads, src.object.GetName())
		}
	}
	for _, src := range all {
		if kindOf(src.object) == roleBindingKind {
			found.bindings = append(found.bindings, src.object)
		}
	}
	return found
}

// use reports whether the pods name the object, are selected or scaled by it, or get rights from it.
func (u users) use(obj *unstructured.Unstructured) bool {
	if target, scales, _ := unstructured.NestedString(obj.Object, "spec", "scaleTargetRef", "name"); scales {
		return slices.Contains(u.workloads, target)
	}
	switch kind := kindOf(obj); kind {
	case roleBindingKind, clusterRoleBindingKind:
		return slices.ContainsFunc(rbac.GrantOf(obj, nil).Subjects, u.runAs)
	case roleKind:
		return slices.ContainsFunc(u.bindings, func(binding *unstructured.Unstructured) bool {
			return rbac.GrantOf(binding, nil).Role == kind.Kind+" "+obj.GetName() && u.use(binding)
		})
	case serviceKind:
		selector, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "selector")
		return len(selector) > 0 && slices.ContainsFunc(u.pods, func(pod inventory.PodTemplate) bool {
			return labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pod.Labels))
		})
	default:
		return slices.ContainsFunc(u.pods, func(pod inventory.PodTemplate) bool {
			return slices.ContainsFunc(pod.References, func(used inventory.Reference) bool {
				return used.GroupKind == kind && used.Name == obj.GetName()
			})
		})
	}
}

func (u users) runAs(subject rbacv1.Subject) bool {
	return subject.Kind == rbacv1.ServiceAccountKind &&
		slices.ContainsFunc(u.pods, func(pod inventory.PodTemplate) bool {
			return cmp.Or(pod.ServiceAccount, "default") == subject.Name
		})
}
