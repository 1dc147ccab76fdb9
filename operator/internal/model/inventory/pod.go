package inventory

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Pod is what Stagger reads of a pod that has neither succeeded nor failed.
type Pod struct {
	Name  string
	UID   types.UID
	Owner Owner
	// Workload is the Deployment or StatefulSet that the pod descends from, whether or not that
	// still exists.
	Workload Key
	// Orphan is true for a StatefulSet's pod that has lost its owner.
	Orphan bool
	Node   string
	Ready  bool
	// EndsBy is the end of the grace period of a pod that is being deleted.
	EndsBy time.Time
	// Restarts counts those of all containers, and NodeRestarts the containers whose last one came with their node's.
	Restarts, NodeRestarts int32
	// NodeLost is true while the pod is called unready only because its node does not answer.
	NodeLost bool
	// PullFailing is true while the image of a container cannot be pulled.
	PullFailing bool
	// Created is when the pod was created, and LastStart when a container last started.
	Created, LastStart time.Time
	// Trouble says why the pod is not ready, in words that stay the same while the cause does.
	Trouble string
}

// Crashes counts the restarts that are not known to be the node's doing.
func (p Pod) Crashes() int32 { return p.Restarts - p.NodeRestarts }

// Ending reports whether the pod is being deleted.
func (p Pod) Ending() bool { return !p.EndsBy.IsZero() }
