// Package events writes Kubernetes Events in the background.
//
// client-go's recorder keeps every Event for six to twelve minutes in order to count repeats, and sends each from a
// goroutine of its own. In a rollout to thousands of namespaces, that takes a sixth of the operator's heap. Here a
// repeat has the name of the first, so the API server does the remembering.
package events

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/reference"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

const (
	controller = "stagger"
	// So few writers leave the API server to the work that the Events are about.
	writers = 4
	// maxWaiting is enough for a stop of that many namespaces at once. Further Events are only logged.
	maxWaiting = 20_000
	// The tries of one Event span two minutes.
	maxRetries, firstRetry = 7, time.Second
	requestTimeout         = 30 * time.Second
)

// Event is what happened to an object. Related may be empty.
type Event struct {
	Type, Reason, Note string
	Related            inventory.Ref
}

// waiting is an Event that has yet to be written.
type waiting struct {
	Event
	regarding *corev1.ObjectReference
	at        metav1.MicroTime
}

// Writer is safe for concurrent use.
type Writer struct {
	client   client.Client
	instance string
	queue    workqueue.TypedRateLimitingInterface[*waiting]
	// room has a value for each Event that waits, also for another try.
	room chan struct{}
}

// NewWriter gives a Writer that holds its Events until it is started.
func NewWriter(c client.Client) *Writer {
	host, _ := os.Hostname() // It only tells replicas apart.
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[*waiting](firstRetry, time.Minute)
	return &Writer{
		client: c, instance: controller + "-" + host,
		queue: workqueue.NewTypedRateLimitingQueue(backoff), room: make(chan struct{}, maxWaiting),
	}
}

// Add never blocks.
func (w *Writer) Add(about client.Object, event Event) error {
	regarding, err := reference.GetReference(w.client.Scheme(), about)
	if err != nil {
		return err
	}
	select {
	case w.room <- struct{}{}:
		w.queue.Add(&waiting{event, regarding, metav1.NowMicro()})
		return nil
	default:
		return errors.New("too many Events wait for the API server")
	}
}

// Start writes until the context ends.
func (w *Writer) Start(ctx context.Context) error {
	context.AfterFunc(ctx, w.queue.ShutDown)
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for next, ended := w.queue.Get(); !ended && ctx.Err() == nil; next, ended = w.queue.Get() {
				w.try(ctx, next)
			}
		})
	}
	running.Wait()
	return nil
}

func (w *Writer) try(ctx context.Context, next *waiting) {
	defer w.queue.Done(next)
	err := w.write(ctx, next)
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
	if err != nil && !refused && w.queue.NumRequeues(next) < maxRetries {
		w.queue.AddRateLimited(next)
		return
	}
	if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		log.FromContext(ctx).Error(err, "Cannot write an Event",
			"namespace", next.regarding.Namespace, "name", next.regarding.Name, "reason", next.Reason)
	}
	w.queue.Forget(next)
	<-w.room
}

func (w *Writer) write(ctx context.Context, next *waiting) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	event := w.manifest(next)
	if err := w.client.Create(ctx, event); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := w.client.Get(ctx, client.ObjectKeyFromObject(event), event); err != nil {
		return err
	}
	series := cmp.Or(event.Series, &eventsv1.EventSeries{Count: 1, LastObservedTime: event.EventTime})
	if at := next.at.UnixMicro(); at == event.EventTime.UnixMicro() || at == series.LastObservedTime.UnixMicro() {
		return nil // An earlier try has arrived, and only its answer was lost.
	}
	event.Series = &eventsv1.EventSeries{Count: series.Count + 1, LastObservedTime: next.at}
	return w.client.Update(ctx, event)
}

func (w *Writer) manifest(next *waiting) *eventsv1.Event {
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(next.regarding.Namespace, metav1.NamespaceDefault),
			Name:      next.regarding.Name + "." + inventory.Hash([]any{next.regarding, next.Event}),
		},
		EventTime: next.at, ReportingController: controller, ReportingInstance: w.instance,
		Type: next.Type, Reason: next.Reason, Action: next.Reason, Note: next.Note, Regarding: *next.regarding,
	}
	if ref := next.Related; ref != (inventory.Ref{}) {
		event.Related = &corev1.ObjectReference{
			APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name,
		}
	}
	return event
}
