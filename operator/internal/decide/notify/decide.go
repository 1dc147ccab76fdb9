// Package notify decides what a class's receivers are told and when, and words the messages. It is
// pure: it compares what stands in the cluster with a record of what has been reported.
package notify

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// Input is all that a decision rests on.
type Input struct {
	// Class has at least one receiver.
	Class *v1alpha1.ControllerClass
	// ClassRecord is nil until the class has had a pass.
	ClassRecord *record.Class
	// Tenants are in the order of their namespaces. Those without a failure or a stall may be left out.
	Tenants []Tenant
	// Record is the last decision, or nil if notifications have just been turned on.
	Record *record.Notifications
	// Results are those of the attempts that have ended since Record was saved.
	Results []Result
}

// Tenant is what is known about one namespace's Context.
type Tenant struct {
	Namespace string
	// Record may be nil.
	Record *record.Context
	// Stall is the condition Stalled while it is true.
	Stall *metav1.Condition
}

// Decision is what follows from an Input. Its Record must be saved before anything is sent.
type Decision struct {
	Record *record.Notifications
	// Attempts has at most one entry for each receiver. An attempt is repeated in every decision until its Result is
	// given.
	Attempts []Attempt
	// Dropped lists the messages that have just been given up.
	Dropped []Attempt
	// Wake is when to decide again even if nothing has changed.
	Wake time.Time
}

// newClassAge is how long a class counts as just created, so that it has no history to keep quiet about.
const newClassAge = time.Minute

// Decide changes nothing that in points to.
func Decide(in Input, now time.Time) Decision {
	d := &decider{Input: in, now: now.UTC()}
	d.ClassRecord = cmp.Or(in.ClassRecord, &record.Class{})
	if in.Record != nil {
		d.next = in.Record.Clone()
	} else {
		d.next = &record.Notifications{Epoch: inventory.Hash([]any{in.Class.UID, d.now})}
		d.silent = in.Class.Generation > 1 || now.Sub(in.Class.CreationTimestamp.Time) > newClassAge
	}
	d.followSpec()
	d.takeResults()
	d.noticeStanding()
	d.noticeClassStall()
	d.noticeMilestones()
	d.noticeSettings()
	d.closeBursts()
	d.giveUp()
	attempts := d.attempts()
	return Decision{Record: d.next, Attempts: attempts, Dropped: d.dropped, Wake: d.wake}
}

type decider struct {
	Input
	next *record.Notifications
	// silent is true for the first look at an existing class, when all that stands is history.
	silent    bool
	dropped   []Attempt
	now, wake time.Time
}

// reached reports whether a time has come, and asks for a decision then if it has not.
func (d *decider) reached(at time.Time) bool {
	if !d.now.Before(at) {
		return true
	}
	d.wake = timing.Earliest(d.wake, at)
	return false
}

// Receivers lists a class's receivers. Entries with the same Secret and format are one receiver.
func Receivers(class *v1alpha1.ControllerClass) []record.ReceiverID {
	return receiversWhere(class, func(v1alpha1.Notification) bool { return true })
}

func (d *decider) subscribers(event v1alpha1.NotificationEvent) []record.ReceiverID {
	return receiversWhere(d.Class, func(entry v1alpha1.Notification) bool {
		return len(entry.Events) == 0 || slices.Contains(entry.Events, event)
	})
}

func receiversWhere(
	class *v1alpha1.ControllerClass, matches func(v1alpha1.Notification) bool,
) (ids []record.ReceiverID) {
	for _, entry := range class.Spec.Notifications {
		id := (record.ReceiverID{Secret: entry.SecretRef.Name, Format: entry.Format})
		if matches(entry) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// StallOf gives a Context's condition Stalled while that is true. The Context may be nil.
func StallOf(tenantContext *v1alpha1.Context) *metav1.Condition {
	if tenantContext == nil || !meta.IsStatusConditionTrue(tenantContext.Status.Conditions, v1alpha1.ConditionStalled) {
		return nil
	}
	return meta.FindStatusCondition(tenantContext.Status.Conditions, v1alpha1.ConditionStalled)
}
