// Package leftovers deletes the namespace of a copy whose tenant is gone, if nothing is left in it.
package leftovers

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/cleanup"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// Reconciler has the name of a copy's namespace as its key.
type Reconciler struct {
	Client    client.Client
	Discovery discovery.DiscoveryInterface
	Clock     clock.PassiveClock
	Queue     *queue.Queue

	Classes    *cache.Cache[v1alpha1.ControllerClass]
	Contexts   state.Contexts
	Namespaces state.Namespaces

	// rechecks paces the looks into a namespace that is kept, because no watch shows it being emptied.
	rechecks queue.PerKey[timing.Retry]
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	live, now := r.Namespaces.Get("", key.Name), r.Clock.Now()
	var seen cleanup.Observed
	var decision cleanup.Decision
	if live != nil {
		owner, _ := namespaces.OwnerOf(live)
		seen = cleanup.Observed{
			Namespace: live, Tenant: r.Namespaces.Get("", owner.Namespace), Class: r.Classes.Get("", owner.Class),
			HasContext: slices.ContainsFunc(r.Contexts.InNamespace(owner.Namespace),
				func(context *v1alpha1.Context) bool {
					class := r.Classes.Get("", context.Name)
					return class != nil && render.ControllerNamespace(class, owner.Namespace) == live.Name
				}),
		}
		decision = cleanup.Decide(seen, now)
	}
	r.Queue.WakeAt(key, decision.WaitUntil, queue.PriorityNormal)
	if !decision.DeleteIfEmpty {
		r.rechecks.Forget(key)
	}
	switch {
	case decision.NoteGone:
		return r.annotate(ctx, live, namespaces.TenantGoneAnnotation, now.UTC().Format(time.RFC3339))
	case decision.Keep != "":
		return r.annotate(ctx, live, namespaces.KeptAnnotation, decision.Keep)
	case !decision.DeleteIfEmpty:
		return nil
	}

	keep, err := r.deleteIfEmpty(ctx, live)
	if keep == "" {
		return err
	}
	slowest := cleanup.Delay
	if seen.HasContext {
		slowest = queue.Refusals.Longest
	}
	// The first look comes soon, because the garbage collector may still be at the old controller's objects.
	r.Queue.WakeAt(key, r.rechecks.Of(key).Next(now, timing.Backoff{First: time.Second, Longest: slowest}),
		queue.PriorityNormal)
	return r.annotate(ctx, live, namespaces.KeptAnnotation, keep)
}

func (r *Reconciler) annotate(ctx context.Context, live *metav1.ObjectMeta, key, value string) error {
	if live.Annotations[key] == value {
		return nil
	}
	return r.Namespaces.Edit(ctx, live, namespaces.Edit{Annotations: map[string]*string{key: &value}})
}

// deleteIfEmpty says what keeps the namespace, if anything does.
func (r *Reconciler) deleteIfEmpty(ctx context.Context, seen *metav1.ObjectMeta) (keep string, _ error) {
	// Deleting a namespace is too grave to rest on watches that may be behind.
	owner, _ := namespaces.OwnerOf(seen)
	var tenant, live corev1.Namespace
	if err := r.Client.Get(ctx, queue.NameKey(owner.Namespace), &tenant); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	} else if namespaces.BelongsTo(seen, &tenant) {
		return "", nil
	}
	if err := r.Client.Get(ctx, queue.NameKey(seen.Name), &live); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	if !apply.CreatedNamespace(&live) {
		return "Stagger did not create it", nil
	}
	if keep := r.findContent(ctx, seen.Name); keep != "" {
		return keep, ctx.Err()
	}
	err := r.Client.Delete(ctx, &live, client.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion})
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	logr.FromContextOrDiscard(ctx).Info("Deleted the empty namespace of a tenant that is gone", "class", owner.Class,
		"tenant", owner.Namespace)
	return "", nil
}
