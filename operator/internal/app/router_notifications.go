package app

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file says when a class's notifications get a pass. A class without receivers never gets one.

// noticeDelay lets a burst of rollbacks or stalls share one pass, which looks at every Context.
const noticeDelay = time.Second

func (r *router) wakeNotifications(name string) {
	if class := r.Classes.Get("", name); class != nil && len(class.Spec.Notifications) > 0 {
		r.notificationQueue.AddAfter(queue.NameKey(name), noticeDelay)
	}
}

func (r *router) noticeClass(before, after *v1alpha1.ControllerClass) {
	for _, class := range []*v1alpha1.ControllerClass{before, after} {
		if class != nil && len(class.Spec.Notifications) > 0 {
			r.notificationQueue.Add(queue.KeyOf(class), queue.PriorityNormal)
		}
	}
}

func (r *router) noticeHalts(class string, before, after *record.Class) {
	if before == nil || after == nil || !slices.Equal(before.HaltedIDs(), after.HaltedIDs()) {
		r.wakeNotifications(class)
	}
}

func (r *router) noticeStall(before, after *v1alpha1.Context) {
	was, is := notify.StallOf(before), notify.StallOf(after)
	if (was == nil) != (is == nil) || (was != nil && was.Reason != is.Reason) {
		r.wakeNotifications(cmp.Or(after, before).Name)
	}
}

func (r *router) noticeFailures(class string, before, after *record.Context) {
	var was, is record.Outcomes
	if before != nil {
		was = before.Outcomes
	}
	if after != nil {
		is = after.Outcomes
	}
	if len(was)+len(is) > 0 && !reflect.DeepEqual(was, is) {
		r.wakeNotifications(class)
	}
}

// NotificationRecordChanged also finds the record of a class that went while the operator was down.
func (r *router) NotificationRecordChanged(owner inventory.Owner, before, after *record.Notifications) {
	r.notificationQueue.Add(queue.NameKey(owner.Class), queue.PriorityNormal)
	if !equality.Semantic.DeepEqual(notify.Status(before), notify.Status(after)) {
		r.WakeClass(owner.Class)
	}
}
