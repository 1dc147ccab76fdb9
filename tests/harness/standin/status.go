package standin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// podStatus sums up the containers as a kubelet does.
func podStatus(pod *corev1.Pod, containers []corev1.ContainerStatus, ending bool) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = new(now())
	}
	status.HostIP, status.HostIPs = loopback, []corev1.HostIP{{IP: loopback}}
	status.ContainerStatuses = containers
	status.Phase = phase(containers, ending)

	initialized := true
	status.InitContainerStatuses = nil
	for _, spec := range pod.Spec.InitContainers {
		done := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Ready: true}
		done.State.Terminated = terminated(0, *status.StartTime)
		done.State.Terminated.FinishedAt = *status.StartTime
		if spec.RestartPolicy != nil && !ending {
			done.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
			done.Started = new(true)
		}
		if isMissing(spec.Image) {
			done, initialized = pullBackOffStatus(spec), false
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, done)
	}
	setCondition(status, corev1.PodInitialized, initialized, "ContainersNotInitialized", "")

	var unready []string
	for i := range containers {
		if pod.Annotations[NeverReady] == "true" {
			containers[i].Ready = false
		}
		if !containers[i].Ready {
			unready = append(unready, containers[i].Name)
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		setCondition(status, kind, len(unready) == 0, "ContainersNotReady",
			fmt.Sprintf("containers with unready status: %v", unready))
	}
	return status
}

func phase(containers []corev1.ContainerStatus, ending bool) corev1.PodPhase {
	anyIs := func(test func(corev1.ContainerStatus) bool) bool { return slices.ContainsFunc(containers, test) }
	if ending && !anyIs(func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil }) {
		if anyIs(func(c corev1.ContainerStatus) bool { return c.State.Terminated.ExitCode != 0 }) {
			return corev1.PodFailed
		}
		return corev1.PodSucceeded
	}
	if anyIs(func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.LastTerminationState.Terminated == nil
	}) {
		return corev1.PodPending
	}
	return corev1.PodRunning
}

// setCondition uses reason and message only for a condition that does not hold.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason, message string) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now()}
	if !holds {
		next.Status, next.Reason, next.Message = corev1.ConditionFalse, reason, message
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}

func waitingStatus(spec corev1.Container, reason, message string) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image}
	markWaiting(&status, reason, message)
	return status
}

func markWaiting(status *corev1.ContainerStatus, reason, message string) {
	status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	status.Ready, status.Started = false, new(false)
}

func markRunning(status *corev1.ContainerStatus, ready bool) {
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
	status.Ready, status.Started = ready, new(true)
}

func markTerminated(status *corev1.ContainerStatus, exitCode int32) {
	startedAt := now()
	if status.State.Running != nil {
		startedAt = status.State.Running.StartedAt
	}
	status.State = corev1.ContainerState{Terminated: terminated(exitCode, startedAt)}
	status.Ready, status.Started = false, new(false)
}

func terminated(exitCode int32, startedAt metav1.Time) *corev1.ContainerStateTerminated {
	state := &corev1.ContainerStateTerminated{
		ExitCode:   exitCode,
		Reason:     "Error",
		StartedAt:  startedAt,
		FinishedAt: now(),
	}
	if exitCode == 0 {
		state.Reason = "Completed"
	}
	return state
}

// now has the API's precision, so that a status equals itself after it was stored.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
