// Package protection keeps an admission policy that refuses the deletion of CRDs and of the operator's
// namespace while a class exists. The operator makes it at run time, so that whatever removes Stagger's
// manifests does not remove it first.
package protection

import (
	"context"
	"errors"
	"fmt"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// Reconciler has a single key.
type Reconciler struct {
	Client client.Client
	// Namespace is the operator's own.
	Namespace string

	Classes      *cache.Cache[v1alpha1.ControllerClass]
	ClassRecords *store.Records[record.Class]
	Live         state.Protection

	mu sync.Mutex
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, _ types.NamespacedName) error { return r.Sync(ctx) }

// Sync brings the policy in line with the classes. It may be called from any goroutine.
func (r *Reconciler) Sync(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	crds := map[string][]string{}
	for _, class := range r.Classes.All() {
		// A deleted class loses its record last, once nothing needs its CRDs.
		if stored := r.ClassRecords.Load(inventory.Owner{Class: class.Name}).Value; stored != nil {
			crds[class.Name] = stored.Shared.CRDs()
		} else if class.DeletionTimestamp == nil {
			crds[class.Name] = nil
		}
	}
	if len(crds) == 0 {
		return errors.Join(remove(ctx, r.Client, r.Live.Binding), remove(ctx, r.Client, r.Live.Policy))
	}
	return errors.Join(
		ensure(ctx, r.Client, r.Live.Policy, policyFor(r.Namespace, crds),
			func(o *admissionv1.ValidatingAdmissionPolicy) any { return o.Spec }),
		ensure(ctx, r.Client, r.Live.Binding, binding(), func(o *admissionv1.ValidatingAdmissionPolicyBinding) any {
			return o.Spec
		}),
	)
}

type object[T any] interface {
	*T
	client.Object
}

// ensure leaves alone the fields that the API server or its admission adds.
func ensure[T any, P object[T]](
	ctx context.Context, c client.Client, cached *cache.Cache[T], wanted P, specOf func(P) any,
) (err error) {
	switch live := P(cached.Get("", state.ProtectionName)); {
	case live == nil:
		err = c.Create(ctx, wanted)
	case equality.Semantic.DeepDerivative(wanted.GetAnnotations(), live.GetAnnotations()) &&
		equality.Semantic.DeepDerivative(specOf(wanted), specOf(live)):
		return nil
	default:
		wanted.SetResourceVersion(live.GetResourceVersion())
		err = c.Update(ctx, wanted)
	}
	if err != nil {
		return fmt.Errorf("writing the admission policy %s: %w", state.ProtectionName, err)
	}
	cached.Put(wanted)
	return nil
}

func remove[T any, P object[T]](ctx context.Context, c client.Client, cached *cache.Cache[T]) error {
	live := P(cached.Get("", state.ProtectionName))
	if live == nil {
		return nil
	}
	if err := c.Delete(ctx, live.DeepCopyObject().(client.Object)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the admission policy %s: %w", state.ProtectionName, err)
	}
	cached.Forget("", state.ProtectionName, live.GetUID())
	return nil
}
