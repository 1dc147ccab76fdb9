package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// ReducePod gives nil for a pod that has ended or descends from no workload.
func ReducePod(object client.Object) *inventory.Pod {
	if pod, _ := object.(*corev1.Pod); !hasEnded(pod) {
		return reducePod(pod)
	}
	return nil
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// ReduceEndedPod gives nil unless the kubelet has reported that no container runs, or will run again. The phase
// alone does not say that, because the control plane also fails the pods of a node that it has given up on.
func ReduceEndedPod(pod *corev1.Pod) *inventory.EndedPod {
	const givenUp = "DeletionByPodGC"
	if !hasEnded(pod) || len(pod.Status.ContainerStatuses) < len(pod.Spec.Containers) ||
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == givenUp }) {
		return nil
	}
	reduced := reducePod(pod)
	if reduced == nil {
		return nil
	}
	ended := &inventory.EndedPod{Pod: *reduced, Started: ptr.Deref(pod.Status.StartTime, metav1.Time{}).Time}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.State.Terminated == nil && container.State.Waiting == nil {
			return nil
		}
		// A container that was waiting to restart has its last end only in its earlier state.
		for _, state := range []corev1.ContainerState{container.State, container.LastTerminationState} {
			if state.Terminated != nil {
				ended.Finished = timing.Latest(ended.Finished, state.Terminated.FinishedAt.Time)
			}
		}
	}
	return ended
}

func reducePod(pod *corev1.Pod) *inventory.Pod {
	reduced := &inventory.Pod{
		Name: pod.Name, UID: pod.UID, Owner: inventory.OwnerOf(pod.Labels), Node: pod.Spec.NodeName,
		Workload: inventory.Key{Namespace: pod.Namespace}, Created: pod.CreationTimestamp.Time,
	}
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case owner == nil && pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name && strings.Contains(pod.Name, "-"):
		reduced.Workload.GroupKind, reduced.Workload.Name = inventory.StatefulSet,
			pod.Name[:strings.LastIndex(pod.Name, "-")]
		reduced.Orphan = true
	case owner != nil && owner.Kind == inventory.StatefulSet.Kind:
		reduced.Workload.GroupKind, reduced.Workload.Name = inventory.StatefulSet, owner.Name
	case owner != nil && owner.Kind == inventory.ReplicaSet.Kind:
		reduced.Workload.GroupKind, reduced.Workload.Name = inventory.Deployment, deploymentOf(owner.Name, pod.Labels)
	default:
		return nil
	}
	if pod.DeletionTimestamp != nil {
		reduced.EndsBy = pod.DeletionTimestamp.Time
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		reduced.Restarts += container.RestartCount
		if endedWithItsNode(container) {
			reduced.NodeRestarts++
		}
		reduced.PullFailing = reduced.PullFailing || cannotPull(container)
		if running := container.State.Running; running != nil && running.StartedAt.After(reduced.LastStart) {
			reduced.LastStart = running.StartedAt.Time
		}
		if reduced.Trouble == "" {
			reduced.Trouble = troubleOf(container)
		}
	}
	containersReady, gated := false, false
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.ContainersReady:
			containersReady = condition.Status == corev1.ConditionTrue
		case condition.Type == corev1.PodReady:
			reduced.Ready = condition.Status == corev1.ConditionTrue
			gated = condition.Reason == "ReadinessGatesNotReady"
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			reduced.Trouble = "it cannot be scheduled: " + condition.Message
		}
	}
	// A kubelet sets both conditions. For a node that has gone silent, the control plane clears only Ready.
	reduced.NodeLost = containersReady && !reduced.Ready && !gated
	return reduced
}

// endedWithItsNode recognises what a container runtime says of a container that it did not see end.
func endedWithItsNode(container corev1.ContainerStatus) bool {
	last := container.LastTerminationState.Terminated
	return container.RestartCount > 0 && last != nil &&
		(last.Reason == "Unknown" || last.Reason == "ContainerStatusUnknown")
}

// EvictedByKubelet reports whether a pod was ended for what it used, such as memory or disk. A drain, a
// preemption and a taint give the condition DisruptionTarget other reasons, and a node's shutdown gives
// the pod another reason.
func EvictedByKubelet(pod *corev1.Pod) bool {
	if pod.Status.Reason != "" {
		return pod.Status.Reason == "Evicted"
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue &&
			condition.Reason == corev1.PodReasonTerminationByKubelet
	})
}

func cannotPull(container corev1.ContainerStatus) bool {
	waiting := container.State.Waiting
	return waiting != nil && slices.Contains([]string{
		"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
	}, waiting.Reason)
}

// troubleOf gives the same words for the states that a kubelet alternates between.
func troubleOf(container corev1.ContainerStatus) string {
	waiting, last := container.State.Waiting, container.LastTerminationState.Terminated
	switch {
	case container.Ready:
	case cannotPull(container):
		return fmt.Sprintf("image %s cannot be pulled; check its name and the registry's credentials", container.Image)
	case last != nil:
		return fmt.Sprintf("container %s keeps ending (%s, exit code %d); see its log",
			container.Name, last.Reason, last.ExitCode)
	case waiting != nil && strings.HasPrefix(waiting.Reason, "CreateContainer"):
		return fmt.Sprintf("container %s cannot be created: %s", container.Name, waiting.Message)
	}
	return ""
}

// DeletePod leaves the grace period to the pod.
func (a *Applier) DeletePod(ctx context.Context, pod inventory.Pod) error {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Workload.Namespace, Name: pod.Name}}
	return client.IgnoreNotFound(a.client.Delete(ctx, object, client.Preconditions{UID: &pod.UID}))
}

// DeleteStuckPods deletes the pods of a StatefulSet that are not ready and not of its present template.
func (a *Applier) DeleteStuckPods(ctx context.Context, live *inventory.Live) error {
	var set appsv1.StatefulSet
	if err := a.client.Get(ctx, client.ObjectKey{Namespace: live.Namespace, Name: live.Name}, &set); err != nil {
		return client.IgnoreNotFound(err)
	}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil || set.Status.ObservedGeneration < set.Generation {
		return err
	}
	var list corev1.PodList
	err = a.client.List(ctx, &list, client.InNamespace(set.Namespace),
		client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return err
	}
	for _, item := range list.Items {
		outdated := metav1.IsControlledBy(&item, &set) &&
			item.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		if pod := ReducePod(&item); outdated && pod != nil && !pod.Ready && !pod.Ending() {
			if err := a.DeletePod(ctx, *pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// CreateFailure gives the latest reason why a workload could not create a pod.
func (a *Applier) CreateFailure(ctx context.Context, workload *inventory.Live) (string, error) {
	var events corev1.EventList
	err := a.client.List(ctx, &events, client.InNamespace(workload.Namespace),
		client.MatchingFields{"involvedObject.uid": string(workload.UID), "reason": "FailedCreate"})
	if err != nil || len(events.Items) == 0 {
		return "", err
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	}).Message, nil
}
