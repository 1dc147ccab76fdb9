// Package kinds finds the kinds that a cluster serves.
package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

// Managed gives the namespaced kinds that the globs match now, and the groups that they
// could match in but that do not answer.
func Managed(api discovery.DiscoveryInterface, managed []v1alpha1.ManagedKind) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	lists, err := discovery.ServerPreferredNamespacedResources(api)
	if failed, partial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); partial {
		anyKind := slices.Clone(managed)
		for i := range anyKind {
			anyKind[i].Kind = "*"
		}
		for version := range failed.Groups {
			if _, matches := match.Kind(anyKind, version.Group, "Any"); matches {
				unreadable = append(unreadable, version.String())
			}
		}
	} else if err != nil {
		return nil, nil, fmt.Errorf("discovering the managed kinds: %w", err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			_, matches := match.Kind(managed, kind.Group, kind.Kind)
			if matches && kind.Group != v1alpha1.GroupVersion.Group && slices.Contains(resource.Verbs, "list") && !strings.Contains(resource.Name, "/") {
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
		if !strings.ContainsAny(kind.String(), `*?[\`) && !slices.ContainsFunc(served, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind }) {
			names = append(names, kind.String())
		}
	}
	return names
}
