package inventory

import (
	"strings"
	"time"
)

// These keep the holder and the duration of a Lease that Stagger has freed.
const (
	FreedFromAnnotation     = "stagger.dev/freed-from"
	FreedDurationAnnotation = "stagger.dev/freed-duration"
)

// Lease is what Stagger reads of one.
type Lease struct {
	Namespace, Name, ResourceVersion string
	// Holder is empty for a Lease that anybody may take. FreedFrom is the last holder that Stagger took out.
	Holder, FreedFrom string
	// Acquired and Renewed are by the holder's clock.
	Acquired, Renewed time.Time
	// Duration is the one that the last holder asked for.
	Duration time.Duration
}

// EndedPod is a pod of which its kubelet has reported that every container has ended.
type EndedPod struct {
	Pod
	// Started is when the kubelet took the pod on, and Finished when its last container ended. Both are
	// by the node's clock, and rounded down to a second.
	Started, Finished time.Time
}

// Names reports whether the holder is the pod.
func (l Lease) Names(pod Pod) bool {
	_, named := afterName(l.Holder, pod.Name)
	return named && l.Namespace == pod.Workload.Namespace
}

// IsLeftBy reports whether the holder is certain to be a pod that has ended. A mistake would give a
// controller two leaders, while a doubt costs only the time that the Lease takes to run out.
func (l Lease) IsLeftBy(pod EndedPod) bool {
	if !l.Names(pod.Pod) || l.Renewed.IsZero() || !l.Renewed.Before(pod.Finished.Add(time.Second)) {
		return false
	}
	if pod.Workload.GroupKind != StatefulSet {
		return true
	}
	// An earlier pod of the same name may still run on a lost node, and app-0-0 is a pod of another StatefulSet.
	rest, _ := afterName(l.Holder, pod.Name)
	return !pod.Started.IsZero() && !l.Acquired.Before(pod.Started) && !strings.HasPrefix(rest, "-")
}

// afterName allows for what libraries put around a pod's name, and tells pod-1 from pod-10.
func afterName(holder, pod string) (rest string, named bool) {
	const ofName = "abcdefghijklmnopqrstuvwxyz0123456789"
	before, after, found := strings.Cut(holder, pod)
	return after, found && strings.TrimRight(before, ofName+"-") == before && strings.TrimLeft(after, ofName) == after
}
