package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

const listPageSize = 500

// readFinalizing lists the managed kinds until it has found enough objects with finalizers to name.
func (p *contextPass) readFinalizing(ctx context.Context, managed []v1alpha1.ManagedKind) (*plan.Finalizing, error) {
	kinds, unreadable, err := p.discoverManaged(managed)
	if err != nil {
		return nil, err
	}
	found := &plan.Finalizing{}
	for _, kind := range kinds {
		err := p.addFinalizing(ctx, kind, found)
		switch {
		case found.More:
			return found, nil
		case apierrors.IsNotFound(err) || meta.IsNoMatchError(err): // its CRD has just been deleted
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			unreadable = append(unreadable, kind.GroupKind().String())
		}
	}
	found.Unreadable = policy.Some(unreadable)
	return found, nil
}

func (p *contextPass) addFinalizing(ctx context.Context, kind schema.GroupVersionKind, found *plan.Finalizing) error {
	for next := ""; ; {
		_, list := cache.Metadata(kind)
		if err := p.client.List(ctx, list, client.InNamespace(p.owner.Namespace), client.Limit(listPageSize), client.Continue(next)); err != nil {
			return err
		}
		for _, object := range list.Items {
			// Stagger's own finalizers go only after the drain.
			if len(object.Finalizers) == 0 || object.Labels[v1alpha1.ContextLabel] != "" && slices.Contains(object.Finalizers, v1alpha1.DrainFinalizer) ||
				inventory.OwnerOf(object.Labels) == p.owner && p.isRecorded(kind, object.Name) {
				continue
			}
			if found.More = len(found.Objects) == policy.MaxNames; found.More {
				return nil
			}
			found.Objects = append(found.Objects, inventory.Ref{
				APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name,
			})
		}
		if next = list.Continue; next == "" {
			return nil
		}
	}
}

func (p *contextPass) isRecorded(kind schema.GroupVersionKind, name string) bool {
	key := inventory.Key{GroupKind: kind.GroupKind(), Namespace: p.owner.Namespace, Name: name}
	return inventory.Index(p.observed.Record.Objects, key) >= 0
}

// discoverManaged gives the namespaced kinds that the globs match now, and the groups that they
// could match in but that do not answer.
func (o *operator) discoverManaged(managed []v1alpha1.ManagedKind) (kinds []schema.GroupVersionKind, unreadable []string, _ error) {
	lists, err := discovery.ServerPreferredNamespacedResources(o.discovery)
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
