package classes

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file finds, before the shared objects change, the requests that call each webhook and work.

const (
	requestsPerWebhook, triesPerWebhook = 2, 8
	// A webhook may match every kind and object, so only so many are looked at.
	kindsPerWebhook, objectsPerKind = 20, 500
	// searchPatience keeps a webhook that hangs from holding up the version that mends it.
	searchPatience = 20 * time.Second
)

// requestSearch remembers lists and answers, because a package's webhooks mostly see the same objects.
type requestSearch struct {
	*sharedPass
	version   string
	resources []metav1.APIResource
	objects   map[schema.GroupVersionKind][]*metav1.PartialObjectMetadata
	works     map[record.TestRequest]bool
}

func (s *sharedPass) findRequests(ctx context.Context, find shared.FindRequests) error {
	resources, err := s.Objects.Resources()
	if err != nil {
		return fmt.Errorf("finding the kinds that the webhooks see: %w", err)
	}
	search := &requestSearch{
		sharedPass: s, version: find.Version, resources: resources,
		objects: map[schema.GroupVersionKind][]*metav1.PartialObjectMetadata{}, works: map[record.TestRequest]bool{},
	}
	limited, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	for _, webhook := range find.Webhooks {
		s.seen.Facts.Requests[webhook.WebhookRef] = search.requestsFor(limited, webhook)
	}
	// A search that an outage has left empty must not pass for one that found nothing.
	return s.checkAPIServer(ctx)
}

// requestsFor prefers the probe, which no tenant can change. It takes existing objects from different
// namespaces, so that no one tenant decides.
func (s *requestSearch) requestsFor(ctx context.Context, webhook shared.Webhook) (found []record.TestRequest) {
	for _, candidates := range []iter.Seq[record.TestRequest]{s.ofProbe(webhook), s.ofObjects(ctx, webhook)} {
		tries := 0
		for request := range candidates {
			if tries == triesPerWebhook || len(found) == requestsPerWebhook || ctx.Err() != nil {
				break
			}
			if slices.ContainsFunc(found, request.IsLike) {
				continue
			}
			if _, known := s.works[request]; !known {
				s.works[request] = s.send(ctx, s.version, request) == nil
			}
			tries++
			if s.works[request] {
				found = append(found, request)
			}
		}
	}
	return found
}

func (s *requestSearch) ofProbe(webhook shared.Webhook) iter.Seq[record.TestRequest] {
	return func(yield func(record.TestRequest) bool) {
		for _, member := range s.members {
			for _, object := range s.probeObjects(s.version, member.Namespace) {
				seen := slices.ContainsFunc(s.resources, func(resource metav1.APIResource) bool {
					_, sees := webhook.Sees(admissionv1.Create, resource)
					return sees && resource.Kind == object.GetKind() &&
						resource.Group == object.GroupVersionKind().Group
				})
				request := record.TestRequest{Verb: record.TestProbe, Object: inventory.RefOf(object)}
				if seen && s.selects(webhook, request.Object, object.GetLabels()) && !yield(request) {
					return
				}
			}
		}
	}
}

func (s *requestSearch) ofObjects(ctx context.Context, webhook shared.Webhook) iter.Seq[record.TestRequest] {
	return func(yield func(record.TestRequest) bool) {
		for _, target := range s.targetsOf(webhook) {
			for _, object := range s.list(ctx, target.kind) {
				request := record.TestRequest{
					Verb:       target.verb,
					Object:     inventory.RefOfMetadata(object),
					UID:        object.UID,
					Generation: object.Generation,
				}
				if s.selects(webhook, request.Object, object.Labels) && !yield(request) {
					return
				}
			}
		}
	}
}

// target is a kind whose objects call a webhook when they are treated in one way.
type target struct {
	kind schema.GroupVersionKind
	verb record.TestVerb
}

func (s *requestSearch) targetsOf(webhook shared.Webhook) (targets []target) {
	for _, kind := range webhook.Converts {
		targets = append(targets, target{kind, record.TestRead})
	}
	for _, resource := range s.resources {
		verb := record.TestUpdate
		version, sees := webhook.Sees(admissionv1.Update, resource)
		if !sees {
			verb = record.TestCreate
			version, sees = webhook.Sees(admissionv1.Create, resource)
		}
		if sees && slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "patch") {
			kind := schema.GroupVersionKind{Group: resource.Group, Version: version, Kind: resource.Kind}
			targets = append(targets, target{kind, verb})
		}
	}
	return targets[:min(len(targets), kindsPerWebhook)]
}

// list gives objects that are likely to last through the trial.
func (s *requestSearch) list(ctx context.Context, kind schema.GroupVersionKind) []*metav1.PartialObjectMetadata {
	objects, known := s.objects[kind]
	if known {
		return objects
	}
	// A kind that cannot be listed has no request that works.
	_ = cache.EachMetadata(ctx, s.Client, kind, func(object *metav1.PartialObjectMetadata) bool {
		if object.DeletionTimestamp == nil && !policy.IsOfProbe(object) {
			object.ManagedFields, object.Annotations = nil, nil
			objects = append(objects, object)
		}
		return len(objects) < objectsPerKind
	})
	s.objects[kind] = objects
	return objects
}

// selects applies a webhook's selectors as the API server does.
func (s *requestSearch) selects(webhook shared.Webhook, ref inventory.Ref, own labels.Set) bool {
	switch {
	case !webhook.Objects.Matches(own):
		return false
	case ref.Key().GroupKind == inventory.Namespace:
		return webhook.Namespaces.Matches(own)
	case ref.Namespace == "":
		return true
	}
	namespace := s.Namespaces.Get("", ref.Namespace)
	return namespace != nil && namespace.DeletionTimestamp == nil &&
		webhook.Namespaces.Matches(labels.Set(namespace.Labels))
}
