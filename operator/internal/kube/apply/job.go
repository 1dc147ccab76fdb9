package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// endOf gives nil for anything but a Job that has ended.
func endOf(object client.Object) *inventory.JobEnd {
	job, isJob := object.(*batchv1.Job)
	if !isJob {
		return nil
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return &inventory.JobEnd{}
		case condition.Type == batchv1.JobFailed:
			return &inventory.JobEnd{Failure: cmp.Or(condition.Message, condition.Reason, "see its pods")}
		}
	}
	return nil
}

// ReleaseJob takes Stagger's finalizer off a Job, and gives the Job as it then is.
func (a *Applier) ReleaseJob(ctx context.Context, live *inventory.Live) (*inventory.Live, error) {
	patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, v1alpha1.JobFinalizer)
	job := named(live.Ref)
	err := a.client.Patch(ctx, job, client.RawPatch(types.StrategicMergePatchType, patch),
		client.FieldOwner(FieldManager))
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	// The answer for a Job that goes with its last finalizer is the Job as it was.
	job.SetFinalizers(slices.DeleteFunc(job.GetFinalizers(), func(name string) bool {
		return name == v1alpha1.JobFinalizer
	}))
	if job.GetDeletionTimestamp() != nil && len(job.GetFinalizers()) == 0 {
		a.forget(live)
		return nil, nil
	}
	return a.put(live.GVK(), job), nil
}
