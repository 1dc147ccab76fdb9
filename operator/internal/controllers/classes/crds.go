package classes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func (s *sharedPass) compareCRDs(ctx context.Context, compare shared.CompareCRDs) error {
	for _, crd := range compare.CRDs {
		wanted, err := crd.Decode()
		if obstacle, _ := conditions.ObstacleIn(err); obstacle != nil {
			s.seen.Facts.Compared[crd.Hash] = shared.Comparison{Obstacle: obstacle, HasDependents: true}
			continue
		}
		live := &apiextensionsv1.CustomResourceDefinition{}
		if err := s.Client.Get(ctx, types.NamespacedName{Name: crd.Name}, live); err != nil {
			return fmt.Errorf("reading CRD %s: %w", crd.Name, err)
		}
		comparison := shared.Compare(live, wanted)
		if compare.Dependents {
			changes := slices.DeleteFunc(crdcheck.Compare(live, wanted), func(change crdcheck.Change) bool {
				return !change.Impossible() && slices.Contains(s.class.Spec.AcceptCRDChanges, change.ID)
			})
			var objects, contexts map[string][]string
			if len(changes) > 0 {
				objects, err = s.harmedObjects(ctx, live, changes)
				if s.postponeGoingBack(crd, err) {
					continue
				} else if err != nil {
					return err
				}
				controllers, err := s.listControllers(ctx)
				if err != nil {
					return err
				}
				contexts = s.seen.HarmedContexts(controllers, wanted, crd.Version)
			}
			comparison = comparison.WithDependents(changes, objects, contexts)
		}
		s.seen.Facts.Compared[crd.Hash] = comparison
	}
	return nil
}

// postponeGoingBack lets the other objects go back without a CRD whose objects cannot be listed. One of
// them may be what has broken its conversion webhook.
func (s *sharedPass) postponeGoingBack(crd shared.CRD, err error) bool {
	live := s.seen.Live[crd.Ref().Key()]
	if err == nil || live == nil || channel.Compare(crd.Version, live.Version) >= 0 {
		return false
	}
	s.seen.Facts.Postponed[live.Key()] = conditions.Shorten(err.Error(), conditions.MaxMessage/2)
	return true
}

// harmedObjects names, by the id of each change, the first objects that it would harm.
func (s *sharedPass) harmedObjects(
	ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, changes []crdcheck.Change,
) (map[string][]string, error) {
	byVersion := map[string][]crdcheck.Change{}
	for _, change := range changes {
		if change.ListVersion != "" {
			byVersion[change.ListVersion] = append(byVersion[change.ListVersion], change)
		}
	}
	names := map[string][]string{}
	for version, open := range byVersion {
		for next := ""; len(open) > 0; {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(schema.GroupVersionKind{
				Group:   crd.Spec.Group,
				Version: version,
				Kind:    crd.Spec.Names.Kind + "List",
			})
			if err := s.Client.List(ctx, list, client.Limit(cache.PageSize), client.Continue(next)); err != nil {
				return nil, fmt.Errorf("listing the objects of CRD %s: %w", crd.Name, err)
			}
			for _, object := range list.Items {
				open = slices.DeleteFunc(open, func(change crdcheck.Change) bool {
					if change.Breaks(object.Object) {
						names[change.ID] = append(names[change.ID],
							strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
					}
					return len(names[change.ID]) > policy.MaxNames
				})
			}
			next = list.GetContinue()
			if next == "" {
				break
			}
		}
	}
	return names, nil
}

// listControllers gives the Contexts of every class of the package.
func (s *sharedPass) listControllers(ctx context.Context) ([]shared.Controller, error) {
	if s.controllers != nil {
		return s.controllers, nil
	}
	for _, class := range s.Classes.All() {
		if policy.Package(class) != policy.Package(s.class) {
			continue
		}
		crds := map[string][]shared.CRD{}
		for _, stored := range s.ContextRecords.Group(class.Name) {
			if stored.Value == nil {
				continue
			}
			revision := stored.Value.Revision
			if _, known := crds[revision.Digest]; !known {
				crds[revision.Digest] = nil // nothing is known of a package that is gone
				template, err := s.Templates.Template(ctx, class.Name, revision)
				if errors.Is(err, state.ErrRendering) {
					return nil, fmt.Errorf("comparing CRDs with version %s: %w", revision.Version, err)
				} else if err == nil {
					crds[revision.Digest] = shared.CRDsOf(revision.Version, template.CRDs())
				}
			}
			controller := shared.Controller{
				Owner:    stored.Owner,
				Revision: revision,
				Request:  stored.Value.Request,
				CRDs:     crds[revision.Digest],
			}
			if last, reported := s.Rollouts.Report(stored.Owner); reported {
				controller.Request = last.Member.Request
			}
			s.controllers = append(s.controllers, controller)
		}
	}
	return s.controllers, nil
}

// awaitCRDs waits until new CRDs are served. After the first that takes too long, it waits for no other.
func (s *sharedPass) awaitCRDs(ctx context.Context, names []string) error {
	const interval = 50 * time.Millisecond
	patience := 10 * time.Second
	for _, name := range names {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) {
			err := s.Client.Get(ctx, types.NamespacedName{Name: name}, crd)
			return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) ||
				apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted), err
		})
		switch {
		case wait.Interrupted(err) && ctx.Err() == nil:
			s.seen.Facts.Unestablished[name], patience = nil, interval
		case err != nil:
			return fmt.Errorf("waiting for CRD %s: %w", name, err)
		case apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted):
			s.seen.Facts.Unestablished[name] = &conditions.Obstacle{
				Reason: v1alpha1.ReasonConflict,
				Message: fmt.Sprintf(
					"CRD %s: %s; rename one of the two",
					name, apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted).Message),
			}
		default:
			s.seen.NoteEstablished(name)
		}
	}
	return nil
}
