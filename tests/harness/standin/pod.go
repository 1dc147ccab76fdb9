package standin

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// A container is a real process or a played one. Only a pod's worker calls it.
type container interface {
	// status reports the state now.
	status() corev1.ContainerStatus
	// crash makes it fail and come back with that restart count, if it has fewer.
	crash(restarts int32)
	// terminate asks it to end. It has once its state is Terminated.
	terminate(grace time.Duration)
}

// A sandbox is what the node remembers of one of its pods.
type sandbox struct {
	uid          types.UID
	containers   []container
	kill         context.CancelFunc
	deletionSeen time.Time
}

func (n *Node) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := n.pods.Pods(name.Namespace).Get(name.Name)
	if apierrors.IsNotFound(err) {
		n.dropSandbox(name)
		return nil
	} else if err != nil {
		return err
	}
	if box := n.sandbox(name); box != nil && box.uid != pod.UID {
		n.dropSandbox(name)
	}

	switch {
	case pod.Spec.NodeName == "":
		return n.schedule(ctx, pod)
	case pod.Spec.NodeName != NodeName:
		return nil
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		n.dropSandbox(name)
		return n.removeIfDeleted(ctx, pod)
	default:
		return n.run(ctx, name, pod)
	}
}

func (n *Node) schedule(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return nil
	}
	if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(nodeLabels) {
		status := pod.Status.DeepCopy()
		setCondition(status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable,
			"0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.")
		return n.writeStatus(ctx, pod, status)
	}
	return n.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
	}, metav1.CreateOptions{})
}

func (n *Node) run(ctx context.Context, name cache.ObjectName, pod *corev1.Pod) error {
	box := n.sandbox(name)
	if box == nil {
		box = n.startSandbox(ctx, name, pod)
	}
	ending := pod.Annotations[Finish] == "true" || pod.DeletionTimestamp != nil && n.mayEnd(name, pod, box)
	crashes, _ := strconv.ParseInt(pod.Annotations[Crash], 10, 32) // Absent or unreadable: none.

	statuses := make([]corev1.ContainerStatus, len(box.containers))
	for i, c := range box.containers {
		if ending {
			c.terminate(gracePeriod(pod))
		} else {
			c.crash(int32(crashes))
		}
		statuses[i] = c.status()
	}
	return n.writeStatus(ctx, pod, podStatus(pod, statuses, ending))
}

// mayEnd reports whether the annotations let a deleted pod end now.
func (n *Node) mayEnd(name cache.ObjectName, pod *corev1.Pod, box *sandbox) bool {
	if box.deletionSeen.IsZero() {
		box.deletionSeen = time.Now()
	}
	if pod.Annotations[HoldTermination] == "true" {
		return false
	}
	delay, _ := time.ParseDuration(pod.Annotations[EndAfter]) // Absent or unreadable: none.
	if left := delay - time.Since(box.deletionSeen); left > 0 {
		n.queue.AddAfter(name, left)
		return false
	}
	return true
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	const minimum = 2 * time.Second // The kubelet's.
	if pod.DeletionGracePeriodSeconds == nil {
		return minimum
	}
	return max(minimum, time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second)
}

func (n *Node) removeIfDeleted(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp == nil {
		return nil
	}
	return n.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (n *Node) writeStatus(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(&pod.Status, status) {
		return nil
	}
	updated := pod.DeepCopy()
	updated.Status = *status
	_, err := n.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

func (n *Node) startSandbox(ctx context.Context, name cache.ObjectName, pod *corev1.Pod) *sandbox {
	ctx, kill := context.WithCancel(ctx)
	box := &sandbox{uid: pod.UID, kill: kill}
	changed := func() { n.queue.Add(name) }
	// As with a kubelet, nothing runs while an init container's image is missing.
	blocked := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return isMissing(c.Image) })
	for _, spec := range pod.Spec.Containers {
		switch {
		case blocked:
			box.containers = append(box.containers,
				&playedContainer{current: waitingStatus(spec, "PodInitializing", "")})
		case isExampleController(spec.Image) && !isMissing(spec.Image):
			c := newLocalContainer(n, pod, spec, changed)
			n.running.Go(func() { c.supervise(ctx) })
			box.containers = append(box.containers, c)
		default:
			box.containers = append(box.containers, newPlayedContainer(spec, changed))
		}
	}
	n.sandboxes.Store(name, box)
	return box
}

func (n *Node) sandbox(name cache.ObjectName) *sandbox {
	stored, _ := n.sandboxes.Load(name)
	box, _ := stored.(*sandbox)
	return box
}

func (n *Node) dropSandbox(name cache.ObjectName) {
	if box := n.sandbox(name); box != nil {
		box.kill()
		n.sandboxes.Delete(name)
	}
}
