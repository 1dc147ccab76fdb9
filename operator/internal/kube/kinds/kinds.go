// Package kinds finds the kinds that a cluster serves.
package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

// Managed gives the namespaced kinds that the globs match now, and the groups that they
// could match in but that do not answer.
func Managed(
	api discovery.DiscoveryInterface, managed []v1alpha1.ManagedKind,
) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	inGroup := func(group string) bool {
		return slices.ContainsFunc(managed, func(entry v1alpha1.ManagedKind) bool {
			matches, _ := match.Globs([]string{entry.Group}, group)
			return matches
		})
	}
	return find(api, inGroup, func(kind schema.GroupVersionKind, resource metav1.APIResource) bool {
		_, matches := match.Kind(managed, kind.Group, kind.Kind)
		return matches && resource.Namespaced && kind.Group != v1alpha1.GroupVersion.Group
	})
}

// Custom is Managed for resources as a role names them. It leaves out those that are built in.
func Custom(
	api discovery.DiscoveryInterface, resources []schema.GroupResource,
) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	covers := func(written, name string) bool { return written == "*" || written == name }
	inGroup := func(group string) bool {
		return inventory.IsCustomGroup(group) && group != v1alpha1.GroupVersion.Group &&
			slices.ContainsFunc(resources, func(entry schema.GroupResource) bool { return covers(entry.Group, group) })
	}
	return find(api, inGroup, func(kind schema.GroupVersionKind, resource metav1.APIResource) bool {
		return resource.Namespaced && slices.Contains(resource.Verbs, "update") &&
			slices.ContainsFunc(resources, func(entry schema.GroupResource) bool {
				return covers(entry.Group, kind.Group) && covers(entry.Resource, resource.Name)
			})
	})
}

// Deletable is Managed for every kind whose objects can be deleted. That leaves out mere views, such as metrics.
func Deletable(
	api discovery.DiscoveryInterface, onlyNamespaced bool,
) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	return find(api, func(string) bool { return true },
		func(_ schema.GroupVersionKind, resource metav1.APIResource) bool {
			return (resource.Namespaced || !onlyNamespaced) && slices.Contains(resource.Verbs, "delete")
		})
}

// find goes through the kinds that can be listed, in the groups that count.
func find(
	api discovery.DiscoveryInterface,
	inGroup func(string) bool,
	wanted func(schema.GroupVersionKind, metav1.APIResource) bool,
) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	lists, err := discovery.ServerPreferredResources(api)
	if failed, partial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); partial {
		for version := range failed.Groups {
			if inGroup(version.Group) {
				unreadable = append(unreadable, version.String())
			}
		}
	} else if err != nil {
		return nil, nil, fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if inGroup(kind.Group) && slices.Contains(resource.Verbs, "list") &&
				!strings.Contains(resource.Name, "/") && wanted(kind, resource) {
				kinds = append(kinds, kind)
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	slices.Sort(unreadable)
	return kinds, unreadable, nil
}

// Unserved names the entries of manages that have no glob and match none of the kinds.
func Unserved(managed []v1alpha1.ManagedKind, served []schema.GroupVersionKind) (names []string) {
	for _, entry := range managed {
		kind := schema.GroupKind{Group: entry.Group, Kind: entry.Kind}
		if !strings.ContainsAny(kind.String(), `*?[\`) &&
			!slices.ContainsFunc(served, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind }) {
			names = append(names, kind.String())
		}
	}
	return names
}
