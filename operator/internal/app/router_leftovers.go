package app

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
)

// This file says when a copy's namespace gets a pass that may delete it.

// noticeNamespace is for any change of a namespace, which may be a copy's or a tenant's.
func (r *router) noticeNamespace(live *metav1.ObjectMeta) {
	if _, ofCopy := namespaces.OwnerOf(live); ofCopy {
		r.leftoverQueue.Add(queue.NameKey(live.Name), queue.PriorityNormal)
	}
	r.wakeLeftoversOf(live.Name)
}

func (r *router) wakeLeftoversOf(tenant string) {
	for _, live := range r.Namespaces.OfCopies(tenant) {
		r.leftoverQueue.Add(queue.NameKey(live.Name), queue.PriorityNormal)
	}
}

// wakeLeftoversOfClass is for the end of a suspension.
func (r *router) wakeLeftoversOfClass(class string) {
	for _, live := range r.Namespaces.All() {
		if owner, ofCopy := namespaces.OwnerOf(live); ofCopy && owner.Class == class {
			r.leftoverQueue.Add(queue.NameKey(live.Name), queue.PriorityNormal)
		}
	}
}
