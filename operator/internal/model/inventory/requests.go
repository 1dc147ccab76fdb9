package inventory

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podresource "k8s.io/component-helpers/resource"
)

// Requests is what pods ask the scheduler for.
type Requests struct {
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
}

// RequestsOf adds up the pods of the rendered workloads. described is what Describe gave for them.
func RequestsOf(rendered []*unstructured.Unstructured, described []Object) (total Requests) {
	for i, object := range described {
		if object.Workload == nil {
			continue
		}
		var pod corev1.Pod
		spec, _, _ := unstructured.NestedFieldNoCopy(rendered[i].Object, "spec", "template", "spec")
		fields, _ := spec.(map[string]any)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod.Spec) != nil {
			continue // the API server refuses it too
		}
		defaultRequests(pod.Spec.Containers)
		defaultRequests(pod.Spec.InitContainers)
		requests := podresource.PodRequests(&pod, podresource.PodResourcesOptions{})
		total.MilliCPU += requests.Cpu().MilliValue() * int64(object.Workload.Replicas)
		total.MemoryBytes += requests.Memory().Value() * int64(object.Workload.Replicas)
	}
	return total
}

// defaultRequests does what the API server does to a pod: a limit without a request is the request too.
func defaultRequests(containers []corev1.Container) {
	for i, container := range containers {
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		containers[i].Resources.Requests = requests
	}
}
