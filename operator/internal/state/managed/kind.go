package managed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const (
	// pageSize is small, because a decoded object takes a hundred times the memory that is kept of it.
	pageSize = 250
	// A watch is renewed after watchLength, or up to twice that, in case it has silently ended.
	watchLength = 5 * time.Minute
	// The delay after a failure doubles from retryDelay up to longestRetryDelay.
	retryDelay, longestRetryDelay = time.Second, 8 * time.Second
	// deletionMemory is how long a deletion is remembered, which is far longer than any pass waits.
	deletionMemory = time.Hour
)

// kindWatch follows the objects of one kind. It does not use client-go's reflector, which holds a
// whole list in memory before it hands over any of it, and keeps its errors to itself.
type kindWatch struct {
	kind  checks.Kind
	api   client.WithWatch
	clock clock.PassiveClock
	// objectChanged gets an object's namespace. stateChanged is for a list or a request that has ended.
	objectChanged func(namespace string)
	stateChanged  func()
	stop          context.CancelFunc
	lender        lender

	// mu guards what follows. Only run's goroutine writes, so it reads without the lock.
	mu sync.Mutex
	// objects is nil until the first list is in.
	objects store
	// progressed is when the watch began, or the latest page of a list came.
	progressed time.Time
	// deleted has when the watch last saw a deletion in each namespace.
	deleted map[string]time.Time
	failure failure
}

// failure is a run of requests that have all failed.
type failure struct {
	message       string
	first, latest time.Time
}

func (f failure) continued(message string) failure {
	if message == "" {
		return failure{}
	}
	if f.message == "" {
		f.first = time.Now()
	}
	return failure{message, f.first, time.Now()}
}

// lasting gives the message if requests have failed for errorPatience since the given time.
func (f failure) lasting(since time.Time) string {
	if f.latest.Sub(f.first) < errorPatience || f.latest.Sub(since) < errorPatience {
		return ""
	}
	return f.message
}

func (w *kindWatch) run(ctx context.Context) {
	defer w.lender.recall()
	version, delay := "", retryDelay
	for ctx.Err() == nil {
		var err error
		if version == "" {
			version, err = w.list(ctx)
		}
		if err == nil {
			version, err = w.follow(ctx, version)
		}
		if version == "" {
			w.lender.recall()
		}
		w.mu.Lock()
		maps.DeleteFunc(w.deleted, func(_ string, at time.Time) bool { return w.clock.Since(at) > deletionMemory })
		w.mu.Unlock()
		if w.failure.message == "" {
			delay = retryDelay
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		w.noteResult(ctx, err)
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(delay, 0.2)):
			delay = timing.Backoff{First: retryDelay, Longest: longestRetryDelay}.After(delay)
		}
	}
}

func (w *kindWatch) emptyList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(w.kind.GroupVersion().WithKind(w.kind.Kind + "List"))
	return list
}

// list replaces all objects at once, and gives the resource version to watch from.
func (w *kindWatch) list(ctx context.Context) (string, error) {
	listed, page := store{}, w.emptyList()
	for more := true; more; more = page.GetContinue() != "" {
		next := page.GetContinue()
		page = w.emptyList()
		if err := w.api.List(ctx, page, client.Limit(pageSize), client.Continue(next)); err != nil {
			return "", err
		}
		for i := range page.Items {
			if whole := &page.Items[i]; !policy.IsOfProbe(whole) {
				listed.put(whole.GetNamespace(), w.reduce(whole))
			}
		}
		w.mu.Lock()
		w.progressed = time.Now()
		w.mu.Unlock()
	}
	before := w.objects
	w.mu.Lock()
	w.objects = listed
	w.mu.Unlock()
	if before == nil {
		w.stateChanged()
		return page.GetResourceVersion(), nil
	}
	for _, namespace := range listed.differences(before) {
		w.objectChanged(namespace)
	}
	return page.GetResourceVersion(), nil
}

// follow watches until the watch ends. It gives the version to go on from, or none if it takes a list.
func (w *kindWatch) follow(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, wait.Jitter(watchLength, 1))
	defer cancel()
	events, err := w.api.Watch(ctx, w.emptyList(),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true}})
	if err != nil {
		return "", err
	}
	defer events.Stop()
	w.lender.resume(version)
	// For a connection that is cut, client-go gives no error but a watch that is over at once.
	working, cutShort := time.After(retryDelay), errCutShort
	for {
		select {
		case <-working:
			cutShort = nil
			w.noteResult(ctx, nil)
		case event, open := <-events.ResultChan():
			whole, isObject := event.Object.(*unstructured.Unstructured)
			switch {
			case ctx.Err() != nil:
				return version, nil
			case !open && cutShort == nil:
				return version, nil
			case !open:
				return "", cutShort
			case event.Type == watch.Error || !isObject:
				return "", apierrors.FromObject(event.Object)
			}
			version = whole.GetResourceVersion()
			w.take(event.Type, whole)
			w.lender.pass(event.Type, whole)
		}
	}
}

var errCutShort = errors.New("the watch ended as soon as it began")

func (w *kindWatch) take(change watch.EventType, whole *unstructured.Unstructured) {
	// A probe's objects are no tenant's work, so they count for no check and keep no controller awake.
	if _, known := w.objects.find(whole.GetNamespace(), whole.GetName()); !known && policy.IsOfProbe(whole) {
		return
	}
	changed := change == watch.Deleted
	if changed {
		w.mu.Lock()
		w.objects.remove(whole.GetNamespace(), whole.GetName())
		w.deleted[whole.GetNamespace()] = w.clock.Now()
		w.mu.Unlock()
	} else if change != watch.Bookmark {
		reduced := w.reduce(whole)
		w.mu.Lock()
		changed = w.objects.put(whole.GetNamespace(), reduced)
		w.mu.Unlock()
	}
	if changed {
		w.objectChanged(whole.GetNamespace())
	}
}

func (w *kindWatch) reduce(whole *unstructured.Unstructured) entry {
	var previous *checks.Object
	namespace := whole.GetNamespace()
	if i, found := w.objects.find(namespace, whole.GetName()); found {
		previous = w.objects[namespace][i].unpack(w.kind.Kind, namespace)
	}
	return pack(*w.kind.Reduce(whole, previous, w.objects == nil, w.clock.Now()))
}

func (w *kindWatch) noteResult(ctx context.Context, err error) {
	message := describeFailure(w.kind, err)
	if message == "" && w.failure.message == "" {
		return
	}
	if message != "" && message != w.failure.message && !apierrors.IsResourceExpired(err) {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot watch a managed kind", "kind", w.kind.GroupKind().String())
	}
	w.mu.Lock()
	w.failure = w.failure.continued(message)
	w.mu.Unlock()
	w.stateChanged()
}

// describeFailure gives the same words for as long as a cause lasts, since they are shown in status.
func describeFailure(kind checks.Kind, err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("the operator may not list and watch %s in all namespaces; grant it that", kind.GroupKind())
	}
	return fmt.Sprintf("the API server does not answer for %s; see the operator's log", kind.GroupKind())
}

// state disregards the failures before the given time.
func (w *kindWatch) state(since time.Time) readState {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch problem := w.failure.lasting(since); {
	case problem != "" || w.objects != nil:
		return readState{problem: problem}
	case time.Since(w.progressed) < loadPatience:
		return readState{loading: true}
	}
	return readState{problem: fmt.Sprintf("the API server has not finished listing %s", w.kind.GroupKind())}
}

func (w *kindWatch) addTo(snapshot *checks.Snapshot, namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.objects[namespace] {
		snapshot.Objects = append(snapshot.Objects, e.unpack(w.kind.Kind, namespace))
	}
	if at := w.deleted[namespace]; at.After(snapshot.LastDeletion) {
		snapshot.LastDeletion = at
	}
}
