// Package standin plays the scheduler and the kubelet of a one-node cluster.
//
// A container whose image repository ends in "example-controller" runs as a local process, with
// the container's arguments and environment and its ServiceAccount's token. All such processes
// share the host's network, so an argument that ends in ":PORT", where PORT is one of the
// container's ports, gets a free loopback port instead, and the readiness probe follows it.
//
// Any other container is only played: it is ready at once. An image whose name or tag contains
// "missing" cannot be pulled. A pod whose nodeSelector the node does not satisfy is unschedulable.
// Volumes, resources, affinity, taints and liveness probes are not looked at.
package standin

// NodeName is the name of the Node.
const NodeName = "stand-in"

// Annotations that make a pod misbehave. They may be put on, and taken off, a live pod.
const (
	// NeverReady, if "true", keeps the pod running but not ready.
	NeverReady = "standin.stagger.dev/never-ready"
	// Crash, a number, makes each container fail and come back ready with that restartCount.
	Crash = "standin.stagger.dev/crash"
	// Finish, if "true", makes each container end by itself, as that of a Job does.
	Finish = "standin.stagger.dev/finish"
	// HoldTermination, if "true", keeps a deleted pod running, even past its grace period.
	HoldTermination = "standin.stagger.dev/hold-termination"
	// Log holds whole lines, with which each container's log begins.
	Log = "standin.stagger.dev/log"
	// EndAfter, a duration, keeps a deleted pod running for that long.
	EndAfter = "standin.stagger.dev/end-after"
)
