package suspend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Guard stands in front of the reconciler of T, a pointer to an API type. Only Client is required.
//
// An annotation does not raise metadata.generation, so a controller that filters with
// predicate.GenerationChangedPredicate must also let predicate.AnnotationChangedPredicate through.
type Guard[T client.Object] struct {
	// Client must be allowed to get T, to patch its status and to patch the children.
	Client client.Client

	// Conditions points at the object's conditions, where the guard keeps [ConditionSuspended].
	Conditions func(T) *[]metav1.Condition

	// LastHandledReconcile points at the status field that echoes the last request for a pass,
	// once that pass has ended, well or not. Without it no request is passed on to children,
	// since nothing would tell a new one from an old one.
	LastHandledReconcile func(T) *string

	// Children returns the existing objects that are suspended along with their parent. It is called
	// on every pass. A parent should hold a finalizer: if it vanishes while it is suspended,
	// nothing releases its children.
	Children func(context.Context, T) ([]Child, error)

	// Clock defaults to the real one.
	Clock clock.PassiveClock
}

// Wrap returns a reconciler that reads the object and calls inner unless the object is suspended.
// A suspended object is queued again for the time at which its suspension ends.
func (g Guard[T]) Wrap(inner reconcile.ObjectReconciler[T]) reconcile.Reconciler {
	if g.Clock == nil {
		g.Clock = clock.RealClock{}
	}
	return reconcile.AsReconciler(g.Client, guarded[T]{Guard: g, inner: inner})
}

type guarded[T client.Object] struct {
	Guard[T]
	inner reconcile.ObjectReconciler[T]
}

func (g guarded[T]) Reconcile(ctx context.Context, obj T) (reconcile.Result, error) {
	now := g.Clock.Now()
	state := Read(obj.GetAnnotations(), Annotation, now)
	request := ""
	if !state.Active {
		request = g.pendingRequest(obj)
	}

	// Children come first, so that Suspended=True vouches for them too.
	childExpiry, err := g.updateChildren(ctx, obj, state.Active, request, now)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := g.report(ctx, obj, state, now); err != nil {
		return reconcile.Result{}, err
	}
	if state.Active {
		if next := earliest(state.Until, childExpiry); !next.IsZero() {
			return reconcile.Result{RequeueAfter: max(next.Sub(g.Clock.Now()), time.Nanosecond)}, nil
		}
		return reconcile.Result{}, nil
	}

	result, err := g.inner.Reconcile(ctx, obj)
	if echoErr := g.echo(ctx, obj, request); echoErr != nil {
		return reconcile.Result{}, errors.Join(err, echoErr)
	}
	return result, err
}

func (g guarded[T]) pendingRequest(obj T) string {
	token := obj.GetAnnotations()[ReconcileAnnotation]
	if g.LastHandledReconcile == nil || *g.LastHandledReconcile(obj) == token {
		return ""
	}
	return token
}

func (g guarded[T]) echo(ctx context.Context, obj T, request string) error {
	if request == "" {
		return nil
	}
	before := obj.DeepCopyObject().(T)
	*g.LastHandledReconcile(before), *g.LastHandledReconcile(obj) = "", request
	// The pass may have taken off the last finalizer.
	if err := client.IgnoreNotFound(g.Client.Status().Patch(ctx, obj, client.MergeFrom(before))); err != nil {
		return fmt.Errorf("echoing %s: %w", ReconcileAnnotation, err)
	}
	return nil
}

func (g guarded[T]) report(ctx context.Context, obj T, state State, now time.Time) error {
	if g.Conditions == nil {
		return nil
	}
	conditions := g.Conditions(obj)
	// An object that was never suspended costs no write.
	if !state.Active && !state.Expired && meta.FindStatusCondition(*conditions, ConditionSuspended) == nil {
		return nil
	}
	before := obj.DeepCopyObject().(T)
	if !meta.SetStatusCondition(conditions, condition(state, obj.GetGeneration(), now)) {
		return nil
	}
	if err := g.Client.Status().Patch(ctx, obj, lockedPatch(before)); err != nil {
		return fmt.Errorf("setting the %s condition: %w", ConditionSuspended, err)
	}
	return nil
}

// lockedPatch fails on a stale read, which would otherwise undo somebody else's edit.
func lockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// earliest takes the zero time for "never".
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
