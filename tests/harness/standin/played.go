package standin

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// passingState is how long a played container shows ErrImagePull, or is unready after a crash.
const passingState = 500 * time.Millisecond

// A playedContainer has no process and no goroutine, so that thousands cost little.
type playedContainer struct {
	current corev1.ContainerStatus
	changed func()

	// next, if set, replaces current at nextAt.
	next   *corev1.ContainerStatus
	nextAt time.Time
}

func newPlayedContainer(spec corev1.Container, changed func()) *playedContainer {
	c := &playedContainer{current: corev1.ContainerStatus{Name: spec.Name, Image: spec.Image}, changed: changed}
	if isMissing(spec.Image) {
		markWaiting(&c.current, "ErrImagePull", pullError(spec.Image))
		c.soon(pullBackOffStatus(spec))
	} else {
		markRunning(&c.current, true)
	}
	return c
}

func (c *playedContainer) soon(next corev1.ContainerStatus) {
	c.next, c.nextAt = &next, time.Now().Add(passingState)
	time.AfterFunc(passingState, c.changed)
}

func (c *playedContainer) status() corev1.ContainerStatus {
	if c.next != nil && !time.Now().Before(c.nextAt) {
		c.current, c.next = *c.next, nil
	}
	return c.current
}

func (c *playedContainer) crash(restarts int32) {
	if c.current.State.Running == nil || c.current.RestartCount >= restarts {
		return
	}
	markTerminated(&c.current, 1)
	c.current.LastTerminationState, c.current.RestartCount = c.current.State, restarts
	markRunning(&c.current, false)
	recovered := c.current
	recovered.Ready = true
	c.soon(recovered)
}

func (c *playedContainer) terminate(time.Duration) {
	c.next = nil
	switch {
	case c.current.State.Running != nil:
		markTerminated(&c.current, 0)
	case c.current.State.Waiting != nil:
		markTerminated(&c.current, exitCodeNeverStarted)
	}
}
