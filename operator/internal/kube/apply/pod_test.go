package apply

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAKubeletsReportShowsThatAPodHasEnded(t *testing.T) {
	end := metav1.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: end}}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for name, test := range map[string]struct {
		change func(*corev1.PodStatus)
		want   bool
	}{
		"ended": {func(*corev1.PodStatus) {}, true},
		"ended while it waited to restart": {func(s *corev1.PodStatus) {
			s.ContainerStatuses[0].State.Terminated = &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}
			s.ContainerStatuses[0].LastTerminationState = ended
		}, true},
		"with a container that never started": {func(s *corev1.PodStatus) {
			waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
			s.ContainerStatuses = append(s.ContainerStatuses, corev1.ContainerStatus{State: waiting})
		}, true},
		"about to restart":      {func(s *corev1.PodStatus) { s.Phase = corev1.PodRunning }, false},
		"failed on a lost node": {func(s *corev1.PodStatus) { s.ContainerStatuses[0].State = running }, false},
		"without any report":    {func(s *corev1.PodStatus) { s.ContainerStatuses = nil }, false},
		"with a sidecar left": {func(s *corev1.PodStatus) {
			s.InitContainerStatuses = []corev1.ContainerStatus{{State: running}}
		}, false},
		"crashed before its node was deleted": {func(s *corev1.PodStatus) {
			s.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Reason: "DeletionByPodGC"}}
		}, false},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: "app", Controller: new(true)}},
			},
			Spec: corev1.PodSpec{Containers: make([]corev1.Container, 1)},
			Status: corev1.PodStatus{
				Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: ended}},
			},
		}
		test.change(&pod.Status)
		if got := ReduceEndedPod(pod); (got != nil) != test.want || (got != nil && !got.Finished.Equal(end.Time)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
