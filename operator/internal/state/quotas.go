package state

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// Quotas holds only the ResourceQuotas that their namespace has exceeded, which are few or none.
type Quotas struct{ *cache.Cache[exceededQuota] }

type exceededQuota struct{ namespace, message string }

// podResources are those that a quota charges every pod for, because it refuses a pod that does not ask for them.
var podResources = []corev1.ResourceName{
	corev1.ResourcePods, "count/pods",
	corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU,
	corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory,
}

func newQuotas() Quotas {
	return Quotas{cache.New(cache.Options[exceededQuota]{
		Object: &corev1.ResourceQuota{},
		List:   &corev1.ResourceQuotaList{},
		Reduce: reduceQuota,
		Groups: func(quota *exceededQuota) []string { return []string{quota.namespace} },
	})}
}

func reduceQuota(object client.Object) *exceededQuota {
	quota := object.(*corev1.ResourceQuota)
	// A quota with scopes may not cover the controller's pods.
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return nil
	}
	for _, name := range podResources {
		hard, limited := quota.Status.Hard[name]
		used := quota.Status.Used[name]
		if limited && used.Cmp(hard) > 0 {
			return &exceededQuota{quota.Namespace, fmt.Sprintf("ResourceQuota %s/%s allows %s of %s, and %s is used",
				quota.Namespace, quota.Name, &hard, name, &used)}
		}
	}
	return nil
}

// Exceeded says which quota would not admit a pod of the namespace again once it has ended, or gives "".
func (q Quotas) Exceeded(namespace string) string {
	var messages []string
	for _, quota := range q.Group(namespace) {
		messages = append(messages, quota.message)
	}
	if len(messages) == 0 {
		return ""
	}
	return slices.Min(messages)
}
