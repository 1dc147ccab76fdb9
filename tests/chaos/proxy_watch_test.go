package chaos_test

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// watchFaults delays and expires the watches that pass the proxy, by resource.
type watchFaults struct {
	mu      sync.Mutex
	open    map[*stream]context.CancelFunc
	held    map[string]chan struct{}
	expired map[string]int
}

// stream is one watch's reply.
type stream struct {
	http.ResponseWriter
	resource string
	faults   *watchFaults
	ended    <-chan struct{}
}

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *stream) Write(data []byte) (int, error) {
	s.faults.mu.Lock()
	released := s.faults.held[s.resource]
	s.faults.mu.Unlock()
	if released != nil {
		select {
		case <-released:
		case <-s.ended:
		}
	}
	return s.ResponseWriter.Write(data)
}

func (f *watchFaults) serve(resource string, w http.ResponseWriter, r *http.Request, next http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	s := &stream{ResponseWriter: w, resource: resource, faults: f, ended: ctx.Done()}
	if !f.admit(s, cancel) {
		writeStatus(w, http.StatusGone, metav1.StatusReasonExpired)
		return
	}
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.open, s)
	}()
	next.ServeHTTP(s, r.WithContext(ctx))
}

func (f *watchFaults) admit(s *stream, cancel context.CancelFunc) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open == nil {
		f.open, f.held, f.expired = map[*stream]context.CancelFunc{}, map[string]chan struct{}{}, map[string]int{}
	}
	if f.expired[s.resource] > 0 {
		f.expired[s.resource]--
		return false
	}
	f.open[s] = cancel
	return true
}

// resources lists those that are watched now, and not delayed.
func (f *watchFaults) resources() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := map[string]bool{}
	for s := range f.open {
		if f.held[s.resource] == nil {
			found[s.resource] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// delay holds back a resource's events until release is called.
func (f *watchFaults) delay(resource string) (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	released := make(chan struct{})
	f.held[resource] = released
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.held, resource)
		close(released)
	}
}

// expire cuts a resource's watches, and answers the attempts to resume them with 410.
func (f *watchFaults) expire(resource string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s, cancel := range f.open {
		if s.resource == resource {
			f.expired[resource]++
			delete(f.open, s)
			cancel()
		}
	}
}
