package managed

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Watch stands in for api.Watch on one namespace's objects of a managed kind, whole or as metadata, and
// selected by labels or by name. Where a cluster-wide watch of the kind runs, the events come from that
// one, as soon as none would be missed. It never starts such a watch, and keeps none running.
//
// The caller must watch again from the last version when this watch ends, as a reflector does. An object
// that the labels do not select may be reported as deleted, even if they never did.
func (w *Watches) Watch(
	ctx context.Context, api client.WithWatch, list client.ObjectList, options ...client.ListOption,
) (watch.Interface, error) {
	b := &borrower{watches: w, kind: list.GetObjectKind().GroupVersionKind(), out: make(chan watch.Event)}
	b.kind.Kind = strings.TrimSuffix(b.kind.Kind, "List")
	_, b.onlyMetadata = list.(*metav1.PartialObjectMetadataList)
	b.asked.ApplyOptions(options)

	// A watch that begins with the objects that exist must get those from the API server.
	raw := cmp.Or(b.asked.Raw, &metav1.ListOptions{})
	b.inOrder = raw.SendInitialEvents == nil && raw.ResourceVersion != "" && raw.ResourceVersion != "0"
	b.tryToBorrow(raw.ResourceVersion)
	var own watch.Interface
	if b.loan == nil {
		var err error
		own, err = api.Watch(ctx, list, options...)
		if err != nil {
			return nil, err
		}
	}
	ctx, b.stop = context.WithCancel(ctx)
	go b.run(ctx, own)
	return b, nil
}

// borrower is one watch that was asked of Watch.
type borrower struct {
	watches      *Watches
	kind         schema.GroupVersionKind
	onlyMetadata bool
	asked        client.ListOptions
	out          chan watch.Event
	stop         context.CancelFunc

	// inOrder is true once an event's version means that all earlier changes have come.
	inOrder bool
	loan    *loan
}

func (b *borrower) ResultChan() <-chan watch.Event { return b.out }

func (b *borrower) Stop() { b.stop() }

func (b *borrower) tryToBorrow(after string) {
	if !b.inOrder {
		return
	}
	b.watches.mu.Lock()
	defer b.watches.mu.Unlock()
	for kind, running := range b.watches.watches {
		if b.loan == nil && kind.GroupVersionKind == b.kind {
			b.loan = running.lender.lend(b.asked.Namespace, after)
		}
	}
}

func (b *borrower) run(ctx context.Context, own watch.Interface) {
	defer close(b.out)
	if own != nil {
		b.followOwn(ctx, own)
	}
	if b.loan != nil {
		b.followLoan(ctx)
	}
}

// followOwn tries to borrow at each event. In a quiet namespace, that is the API server's bookmark once a minute.
func (b *borrower) followOwn(ctx context.Context, own watch.Interface) {
	defer own.Stop()
	for b.loan == nil {
		event, open := receive(ctx, own.ResultChan())
		if !open {
			return
		}
		if object, ok := event.Object.(metav1.Object); ok {
			_, endsInitial := object.GetAnnotations()[metav1.InitialEventsAnnotationKey]
			b.inOrder = b.inOrder || endsInitial && event.Type == watch.Bookmark
			b.tryToBorrow(object.GetResourceVersion())
		}
		b.send(ctx, event)
	}
}

func (b *borrower) followLoan(ctx context.Context) {
	defer b.loan.giveBack()
	for {
		event, open := receive(ctx, b.loan.events)
		if !open {
			return
		}
		object, _ := event.Object.(*unstructured.Unstructured)
		if change, wanted := b.filter(event.Type, object); wanted {
			b.send(ctx, watch.Event{Type: change, Object: b.inAskedForm(object)})
		}
	}
}

// filter does the API server's part. It cannot know whether the labels selected the object before.
func (b *borrower) filter(change watch.EventType, object metav1.Object) (_ watch.EventType, wanted bool) {
	byField, byLabel := b.asked.FieldSelector, b.asked.LabelSelector
	switch {
	case change == watch.Bookmark:
		return change, true
	case byField != nil && !byField.Matches(fields.Set{"metadata.name": object.GetName()}):
		return change, false
	case byLabel != nil && !byLabel.Matches(labels.Set(object.GetLabels())):
		return watch.Deleted, change != watch.Added
	}
	return change, true
}

func (b *borrower) inAskedForm(shared *unstructured.Unstructured) (object runtime.Object) {
	if b.onlyMetadata {
		object = meta.AsPartialObjectMetadata(shared)
	} else {
		object = shared.DeepCopy()
	}
	object.GetObjectKind().SetGroupVersionKind(b.kind)
	return object
}

func (b *borrower) send(ctx context.Context, event watch.Event) {
	select {
	case b.out <- event:
	case <-ctx.Done():
	}
}

func receive(ctx context.Context, events <-chan watch.Event) (_ watch.Event, open bool) {
	select {
	case event, open := <-events:
		return event, open && ctx.Err() == nil
	case <-ctx.Done():
		return watch.Event{}, false
	}
}
