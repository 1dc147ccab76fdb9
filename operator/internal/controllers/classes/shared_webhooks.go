package classes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// This file makes the requests of the check Webhooks.

const (
	requestPatience = 5 * time.Second
	// burst is how many of each request are made at once. The API server then has to open a new connection to
	// the webhook, while one that it has kept would hide a broken Service.
	burst = 4
)

// testWebhooks gives each request the answer of one that failed in its burst, if any did.
func (s *sharedPass) testWebhooks(ctx context.Context, test shared.TestWebhooks) error {
	failures := make([][burst]error, len(test.Requests))
	var running sync.WaitGroup
	for i, request := range test.Requests {
		for n := range burst {
			running.Go(func() { failures[i][n] = s.send(ctx, test.Version, request) })
		}
	}
	running.Wait()
	answers := map[record.TestRequest]shared.Answer{}
	for i, request := range test.Requests {
		if failure := cmp.Or(failures[i][:]...); failure != nil {
			answers[request] = shared.Answer{
				Error:    failure.Error(),
				TimedOut: errors.Is(failure, context.DeadlineExceeded) || apierrors.IsTimeout(failure),
				Edited:   s.isEdited(ctx, request),
			}
		}
	}
	if len(answers) > 0 {
		if err := s.checkAPIServer(ctx); err != nil {
			return err
		}
	}
	s.seen.Facts.Answers = answers
	return nil
}

// checkAPIServer tells trouble of the API server's own from a webhook's, with a read that calls none.
func (s *sharedPass) checkAPIServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(s.class), &v1alpha1.ControllerClass{}); err != nil {
		return fmt.Errorf("testing the webhooks: %w", err)
	}
	return nil
}

func (s *sharedPass) isEdited(ctx context.Context, request record.TestRequest) bool {
	// Without its conversion webhook, an object cannot be read at all.
	if request.Verb == record.TestProbe || request.Verb == record.TestRead {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	object, _ := cache.Metadata(request.Object.GVK())
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: request.Object.Namespace, Name: request.Object.Name}, object)
	return err == nil && (object.GetUID() != request.UID || object.GetGeneration() != request.Generation)
}

// send makes one request. version is the one on trial.
func (s *sharedPass) send(ctx context.Context, version string, request record.TestRequest) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	if request.Verb == record.TestUpdate {
		return s.Objects.TryUpdate(ctx, request.Object)
	}
	if request.Verb == record.TestProbe {
		for _, object := range s.probeObjects(version, request.Object.Namespace) {
			if inventory.RefOf(object) == request.Object {
				return s.Objects.TryCreate(ctx, object)
			}
		}
		return errors.New("the class's probe no longer has the object")
	}
	object, err := s.Objects.Read(ctx, request.Object)
	if err != nil || request.Verb == record.TestRead {
		return err
	}
	return s.Objects.TryCreate(ctx, object)
}

// probeObjects have the same names each time, since they are never created.
func (s *sharedPass) probeObjects(version, namespace string) []*unstructured.Unstructured {
	return policy.ProbeObjects(s.class, policy.QueryScope{
		Namespace:           namespace,
		ControllerNamespace: render.ControllerNamespace(s.class, namespace),
		Instance:            render.Instance(s.class.Name, namespace),
		Version:             version,
	}, policy.NewProbeName(s.class.Name, namespace, time.Unix(0, 0)))
}
