package standin

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// exitCodeNeverStarted is what a kubelet reports for a container that ended unstarted.
	exitCodeNeverStarted = 137

	// A kubelet backs off from 10 seconds to 5 minutes, which no test wants to wait for.
	firstBackOff = time.Second
	lastBackOff  = 30 * time.Second

	unreadyProbePeriod = 100 * time.Millisecond
	readyProbePeriod   = 2 * time.Second
	failureThreshold   = 3
)

var probeClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// A localContainer is a local process that is restarted until it is asked to end.
type localContainer struct {
	node    *Node
	pod     *corev1.Pod
	spec    corev1.Container
	changed func()

	crashRequests chan struct{}
	endRequests   chan time.Duration

	mu           sync.Mutex
	current      corev1.ContainerStatus
	wantRestarts int32
}

func newLocalContainer(node *Node, pod *corev1.Pod, spec corev1.Container, changed func()) *localContainer {
	return &localContainer{
		node: node, pod: pod, spec: spec, changed: changed,
		crashRequests: make(chan struct{}, 1),
		endRequests:   make(chan time.Duration, 1),
		current:       waitingStatus(spec, "ContainerCreating", ""),
	}
}

func (c *localContainer) status() corev1.ContainerStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *localContainer) crash(restarts int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if restarts > max(c.wantRestarts, c.current.RestartCount) {
		c.wantRestarts = restarts
		offer(c.crashRequests, struct{}{})
	}
}

func (c *localContainer) terminate(grace time.Duration) { offer(c.endRequests, grace) }

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default: // The same request is waiting already.
	}
}

func (c *localContainer) update(change func(*corev1.ContainerStatus)) {
	c.mu.Lock()
	change(&c.current)
	c.mu.Unlock()
	c.changed()
}

// supervise returns once the container has ended for good. Cancelling ctx kills it.
func (c *localContainer) supervise(ctx context.Context) {
	for backOff := firstBackOff; ; backOff = min(2*backOff, lastBackOff) {
		started, err := c.node.launch(ctx, c.pod, c.spec)
		if err != nil {
			c.update(func(s *corev1.ContainerStatus) { markWaiting(s, "CreateContainerConfigError", err.Error()) })
		} else {
			restart := c.watch(ctx, started)
			exitCode := int32(started.ExitCode())
			c.update(func(s *corev1.ContainerStatus) {
				markTerminated(s, exitCode)
				if restart {
					s.LastTerminationState = s.State
					markWaiting(s, "CrashLoopBackOff",
						fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)",
							backOff, c.spec.Name, c.pod.Name, c.pod.Namespace, c.pod.UID))
				}
			})
			if !restart {
				return
			}
		}
		select {
		case <-time.After(backOff):
		case <-c.endRequests:
			c.update(func(s *corev1.ContainerStatus) { markTerminated(s, exitCodeNeverStarted) })
			return
		case <-ctx.Done():
			return
		}
	}
}

// watch reports on one run until the process has ended, and says whether to start another.
func (c *localContainer) watch(ctx context.Context, p *launched) (restart bool) {
	c.update(func(s *corev1.ContainerStatus) {
		if s.LastTerminationState.Terminated != nil {
			s.RestartCount = max(s.RestartCount+1, c.wantRestarts)
		}
		markRunning(s, p.probeURL == "")
	})
	var nextProbe <-chan time.Time
	if p.probeURL != "" {
		nextProbe = time.After(unreadyProbePeriod)
	}
	for failures := failureThreshold; ; {
		select {
		case <-p.Done():
			return true
		case <-c.crashRequests:
			p.Kill()
			return true
		case grace := <-c.endRequests:
			defer context.AfterFunc(ctx, p.Kill)()
			_ = p.StopWithin(grace) // The exit code tells how it went.
			return false
		case <-ctx.Done():
			p.Kill()
			return false
		case <-nextProbe:
			if probe(ctx, p.probeURL) {
				failures, nextProbe = 0, time.After(readyProbePeriod)
			} else {
				failures, nextProbe = failures+1, time.After(unreadyProbePeriod)
			}
			if ready := failures < failureThreshold; ready != c.status().Ready {
				c.update(func(s *corev1.ContainerStatus) { s.Ready = ready })
			}
		}
	}
}

func probe(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}
