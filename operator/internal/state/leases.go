package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/singleflight"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// Leases lists and frees those of controllers. Its zero value is ready for use.
type Leases struct {
	loading singleflight.Group
	// recent has a []inventory.Lease by namespace.
	recent sync.Map
}

// List shares a long list among the Contexts that ask at about the same time, or a rollout to thousands
// of copies in one namespace would list thousands of Leases for each.
func (l *Leases) List(ctx context.Context, c client.Reader, namespace string) ([]inventory.Lease, error) {
	const timePerLease, shortList = time.Millisecond, 50
	value, err, _ := l.loading.Do(namespace, func() (any, error) {
		if recent, found := l.recent.Load(namespace); found {
			return recent, nil
		}
		leases, err := listLeases(ctx, c, namespace)
		if err == nil && len(leases) > shortList {
			l.recent.Store(namespace, leases)
			time.AfterFunc(time.Duration(len(leases))*timePerLease, func() { l.recent.Delete(namespace) })
		}
		return leases, err
	})
	leases, _ := value.([]inventory.Lease)
	return leases, err
}

// Free releases the Leases that pods of one namespace have left, as the pods could have done themselves.
func (l *Leases) Free(ctx context.Context, c client.Client, namespace string, pods []inventory.EndedPod) error {
	leases, err := l.List(ctx, c, namespace)
	if err != nil {
		return fmt.Errorf("listing the Leases of namespace %s: %w", namespace, err)
	}
	for _, lease := range leases {
		if !slices.ContainsFunc(pods, lease.IsLeftBy) {
			continue
		}
		err := release(ctx, c, lease)
		if apierrors.IsConflict(err) {
			// The list may be from before the pod's last renewal, or another pod may have taken over.
			var current coordinationv1.Lease
			err = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: lease.Name}, &current)
			if fresh := reduceLease(&current); err == nil && slices.ContainsFunc(pods, fresh.IsLeftBy) {
				err = release(ctx, c, fresh)
			}
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("freeing Lease %s/%s: %w", namespace, lease.Name, err)
		}
	}
	return nil
}

// release fails if the Lease has changed since it was read. What it keeps and notes tells the leader check
// how a stopped controller used to lead.
func release(ctx context.Context, c client.Client, lease inventory.Lease) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{
			"resourceVersion": lease.ResourceVersion,
			"annotations": map[string]string{
				inventory.FreedFromAnnotation:     lease.Holder,
				inventory.FreedDurationAnnotation: lease.Duration.String(),
			},
		},
		// Some libraries go by the holder and some by the duration, so client-go sets both like this.
		"spec": map[string]any{"holderIdentity": "", "leaseDurationSeconds": 1},
	})
	if err != nil {
		return err
	}
	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name}}
	if err := c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Freed the Lease of a pod that has ended",
		"lease", lease.Namespace+"/"+lease.Name, "holder", lease.Holder)
	return nil
}

func listLeases(ctx context.Context, c client.Reader, namespace string) (leases []inventory.Lease, _ error) {
	for page, more := (&coordinationv1.LeaseList{}), true; more; more = page.Continue != "" {
		next := page.Continue
		page = &coordinationv1.LeaseList{}
		err := c.List(ctx, page, client.InNamespace(namespace), client.Limit(cache.PageSize), client.Continue(next))
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			leases = append(leases, reduceLease(&page.Items[i]))
		}
	}
	return leases, nil
}

func reduceLease(lease *coordinationv1.Lease) inventory.Lease {
	reduced := inventory.Lease{
		Namespace: lease.Namespace, Name: lease.Name, ResourceVersion: lease.ResourceVersion,
		Holder:    ptr.Deref(lease.Spec.HolderIdentity, ""),
		FreedFrom: lease.Annotations[inventory.FreedFromAnnotation],
		Acquired:  ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{}).Time,
		Renewed:   ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
		Duration:  time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}
	if asked, err := time.ParseDuration(lease.Annotations[inventory.FreedDurationAnnotation]); err == nil &&
		reduced.Holder == "" {
		reduced.Duration = asked
	}
	return reduced
}
