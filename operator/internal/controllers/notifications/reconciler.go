// Package notifications tells a class's receivers what has happened. It has a queue of its own and
// sends in the background, so a receiver that hangs holds up neither a worker nor another receiver.
package notifications

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// The reasons of the Events on a class.
const (
	eventSent    = "NotificationSent"
	eventFailed  = "NotificationFailed"
	eventDropped = "NotificationDropped"
)

// Reconciler makes the passes over the notifications of classes.
type Reconciler struct {
	Client client.Reader
	Clock  clock.PassiveClock
	Queue  *queue.Queue
	Leader *state.Leader
	Events state.Events
	// Namespace is the operator's own, which holds the receivers' Secrets.
	Namespace   string
	ClusterName string

	Classes        *cache.Cache[v1alpha1.ControllerClass]
	Contexts       state.Contexts
	ClassRecords   *store.Records[record.Class]
	ContextRecords state.ContextRecords
	Records        *store.Records[record.Notifications]

	sending queue.PerKey[map[record.ReceiverID]*delivery]
}

// delivery is an attempt that is under way, or whose result is not saved yet.
type delivery struct{ result atomic.Pointer[notify.Result] }

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, key types.NamespacedName) error {
	owner := inventory.Owner{Class: key.Name}
	class, stored := r.Classes.Get("", key.Name), r.Records.Load(owner)
	if class == nil || len(class.Spec.Notifications) == 0 {
		r.sending.Forget(key)
		r.Queue.WakeAt(key, time.Time{}, queue.PriorityNormal)
		return r.Records.Delete(ctx, stored)
	}
	sending := r.sending.Of(key)
	if *sending == nil {
		*sending = map[record.ReceiverID]*delivery{}
	}
	in := notify.Input{
		Class:       class,
		ClassRecord: r.ClassRecords.Load(owner).Value,
		Tenants:     r.tenants(key.Name),
		Record:      stored.Value,
	}
	for _, underWay := range *sending {
		if result := underWay.result.Load(); result != nil {
			in.Results = append(in.Results, *result)
		}
	}
	decision := notify.Decide(in, r.Clock.Now())
	if inventory.Hash(decision.Record) != inventory.Hash(stored.Value) {
		if _, err := r.Records.Save(ctx, stored, decision.Record); err != nil {
			return err
		}
	}
	for _, result := range in.Results {
		delete(*sending, result.To)
	}
	r.report(ctx, in, decision.Dropped)
	for _, attempt := range decision.Attempts {
		if (*sending)[attempt.To] == nil {
			(*sending)[attempt.To] = r.start(key, attempt)
		}
	}
	r.Queue.WakeAt(key, decision.Wake, queue.PriorityNormal)
	return nil
}

// tenants gives the namespaces that have a stall or a failure.
func (r *Reconciler) tenants(class string) (tenants []notify.Tenant) {
	for _, tenantContext := range r.Contexts.OfClass(class) {
		tenant := notify.Tenant{
			Namespace: tenantContext.Namespace, Stall: notify.StallOf(tenantContext),
			Record: r.ContextRecords.Load(inventory.Owner{Class: class, Namespace: tenantContext.Namespace}).Value,
		}
		if tenant.Stall != nil || (tenant.Record != nil && len(tenant.Record.Outcomes) > 0) {
			tenants = append(tenants, tenant)
		}
	}
	slices.SortFunc(tenants, func(a, b notify.Tenant) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return tenants
}

// start makes an attempt in the background, and calls for a pass when it has ended.
func (r *Reconciler) start(key types.NamespacedName, attempt notify.Attempt) *delivery {
	underWay := &delivery{}
	go func() {
		ctx, cancel := context.WithTimeout(r.Leader.Lifetime, sendTimeout)
		defer cancel()
		result := notify.Result{Attempt: attempt}
		var err error
		result.RetryAfter, err = r.send(ctx, attempt)
		if err != nil {
			result.Error = conditions.Shorten(err.Error(), conditions.MaxMessage)
		}
		// An attempt that the operator's own end cut off says nothing about the receiver.
		if r.Leader.Lifetime.Err() == nil {
			underWay.result.Store(&result)
			r.Queue.Add(key, queue.PriorityNormal)
		}
	}()
	return underWay
}

func (r *Reconciler) send(ctx context.Context, attempt notify.Attempt) (retryAfter time.Duration, err error) {
	request, err := notify.Format(attempt.To.Format, attempt.Message, r.ClusterName)
	if err != nil {
		return 0, err
	}
	var secret corev1.Secret
	err = r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: attempt.To.Secret}, &secret)
	if apierrors.IsNotFound(err) {
		return 0, fmt.Errorf("there is no Secret %s in the namespace %s; create it with the key url",
			attempt.To.Secret, r.Namespace)
	}
	if err != nil {
		return 0, fmt.Errorf("its Secret cannot be read: %w", err)
	}
	target, err := readEndpoint(secret.Data)
	if err != nil {
		return 0, err
	}
	return target.post(ctx, request, r.Clock)
}

// report counts every result. A failure is an Event only when its cause is new for the receiver.
func (r *Reconciler) report(ctx context.Context, in notify.Input, dropped []notify.Attempt) {
	publish := func(reason, format string, args ...any) {
		r.Events.Publish(ctx, in.Class, &action.Event{
			Warning: reason != eventSent,
			Reason:  reason,
			Message: fmt.Sprintf(format, args...),
		})
	}
	for _, result := range in.Results {
		if result.Error == "" {
			r.Events.Collector.CountNotificationSent(in.Class.Name)
			publish(eventSent, "Sent %q to %s", result.Message.Title, result.To)
			continue
		}
		r.Events.Collector.CountNotificationFailed(in.Class.Name)
		if in.Record == nil || !slices.ContainsFunc(in.Record.Receivers,
			func(was record.Receiver) bool { return was.ID == result.To && was.Error == result.Error }) {
			publish(eventFailed, "Could not send %q to %s: %s", result.Message.Title, result.To, result.Error)
		}
	}
	for _, attempt := range dropped {
		r.Events.Collector.CountNotificationDropped(in.Class.Name)
		publish(eventDropped, "Gave up sending %q to %s", attempt.Message.Title, attempt.To)
	}
}
