package app

import (
	"cmp"
	"maps"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/controllers/windows"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/state"
	"github.com/stagger-operator/stagger/operator/internal/state/managed"
)

// router says which passes each change calls for. It is the watches' state.Handler, and every
// reconciler's Waker.
type router struct {
	*state.Watches
	leader   *state.Leader
	rollouts *state.RolloutState
	orphans  *state.Orphans
	managed  *managed.Watches

	contextQueue, classQueue, sourceQueue, autoCreateQueue, markerQueue, windowQueue *queue.Queue
	classDebouncer                                                                   queue.Debouncer

	notificationQueue, protectionQueue, leftoverQueue *queue.Queue
}

func newRouter(
	c client.WithWatch, apis discovery.DiscoveryInterface, options Options, now clock.WithDelayedExecution,
) *router {
	r := &router{
		leader:            &state.Leader{Ready: make(chan struct{})},
		rollouts:          &state.RolloutState{},
		orphans:           &state.Orphans{},
		contextQueue:      queue.New("context", now),
		classQueue:        queue.New("class", now),
		sourceQueue:       queue.New("source", now),
		autoCreateQueue:   queue.New("autocreate", now),
		markerQueue:       queue.New("marker", now),
		windowQueue:       queue.New("window", now),
		notificationQueue: queue.New("notification", now),
		protectionQueue:   queue.New("protection", now),
		leftoverQueue:     queue.New("leftover", now),
	}
	r.Watches = state.NewWatches(c, apis, options.Namespace, options.ClusterName, r)
	r.contextQueue.GoesLast = r.hasNoController
	r.managed = &managed.Watches{Client: c, Discovery: apis, Clock: now, Wake: r.managedObjectChanged}
	return r
}

func (r *router) wakeEverything() {
	r.enqueueContexts(r.Contexts.All(), queue.PriorityStop)
	r.enqueueWindows()
	for _, class := range r.Classes.All() {
		r.ClassChanged(nil, class)
	}
}

// edited reports whether a person, rather than a status write, changed an object.
func edited(before, after *metav1.ObjectMeta) bool {
	return before.UID != after.UID || before.Generation != after.Generation ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
		!maps.Equal(before.Labels, after.Labels) ||
		!maps.Equal(state.OwnAnnotations(before.Annotations), state.OwnAnnotations(after.Annotations))
}

func ownStopIf(mayStop bool) int {
	if mayStop {
		return queue.PriorityOwnStop
	}
	return queue.PriorityNormal
}

// pauseEdited is true for setting a pause or moving its end, and not for lifting it.
func pauseEdited(before, after *metav1.ObjectMeta) bool {
	was, is := before.Annotations, after.Annotations
	return is[v1alpha1.PauseAnnotation] != "" &&
		(is[v1alpha1.PauseAnnotation] != was[v1alpha1.PauseAnnotation] ||
			is[v1alpha1.PauseUntilAnnotation] != was[v1alpha1.PauseUntilAnnotation])
}

func (r *router) enqueueContexts(contexts []*v1alpha1.Context, priority int) {
	for _, context := range contexts {
		r.contextQueue.Add(queue.KeyOf(context), priority)
	}
}

// hasNoController is true for a Context that names no class and never had one. A tenant can make
// any number of those, so they wait for everybody else.
func (r *router) hasNoController(key types.NamespacedName) bool {
	return r.leader.IsReady() && r.Classes.Get("", key.Name) == nil &&
		r.ContextRecords.Load(state.OwnerOf(key)).Value == nil
}

// WakeContext is for a change of something that carries a Context's labels.
func (r *router) WakeContext(owner inventory.Owner) {
	if !r.orphans.Has(owner) && r.Contexts.Get(owner.Namespace, owner.Class) == nil &&
		r.ContextRecords.Load(owner).Value == nil {
		return
	}
	priority := queue.PriorityNormal
	if last, _ := r.rollouts.Report(owner); last.Stopping {
		priority = queue.PriorityStopping
	}
	r.contextQueue.Add(types.NamespacedName{Namespace: owner.Namespace, Name: owner.Class}, priority)
}

// checkDelay lets a burst of changes to managed objects share one pass.
const checkDelay = 500 * time.Millisecond

func (r *router) wakeForChecks(owner inventory.Owner) {
	r.contextQueue.AddAfter(types.NamespacedName{Namespace: owner.Namespace, Name: owner.Class}, checkDelay)
}

// managedObjectChanged lets a sleeping controller's Context go first, since somebody may be waiting for it.
func (r *router) managedObjectChanged(owner inventory.Owner) {
	if owner.Namespace == "" {
		r.WakeClass(owner.Class)
	} else if stored := r.ContextRecords.Load(owner).Value; stored != nil && stored.Sleep != nil {
		r.contextQueue.Add(types.NamespacedName{Namespace: owner.Namespace, Name: owner.Class}, queue.PriorityWakeUp)
	} else {
		r.wakeForChecks(owner)
	}
}

func (r *router) ContextChanged(before, after *v1alpha1.Context) {
	r.noticeStall(before, after)
	context := cmp.Or(after, before)
	mayStop := after != nil && (after.Spec.Paused || after.Annotations[v1alpha1.PauseAnnotation] != "")
	if before != nil && after != nil {
		mayStop = (after.Spec.Paused && !before.Spec.Paused) || pauseEdited(&before.ObjectMeta, &after.ObjectMeta) ||
			!reflect.DeepEqual(before.Spec.Windows, after.Spec.Windows) ||
			!reflect.DeepEqual(before.Spec.WindowRefs, after.Spec.WindowRefs)
	}
	r.contextQueue.Add(queue.KeyOf(context), ownStopIf(mayStop))
	if after == nil {
		r.autoCreateQueue.Add(queue.KeyOf(context), queue.PriorityNormal)
		r.WakeMarkers(context.Namespace)
	}
	if before == nil || after == nil {
		r.wakeLeftoversOf(context.Namespace)
		r.WakeClassDebounced(context.Name)
	}
	if before == nil || after == nil || !reflect.DeepEqual(before.Spec.WindowRefs, after.Spec.WindowRefs) {
		r.WakeWindows(context.Namespace)
	}
}

func (r *router) ClassChanged(before, after *v1alpha1.ControllerClass) {
	r.noticeClass(before, after)
	class := cmp.Or(after, before)
	if before != nil && after != nil && !edited(&before.ObjectMeta, &after.ObjectMeta) {
		r.WakeClassDebounced(class.Name)
		return
	}
	r.WakeClassNow(class.Name)
	r.ProtectionChanged()
	// A suspension is an annotation. No edit of the spec changes what becomes of a namespace.
	if before == nil || after == nil || !maps.Equal(before.Annotations, after.Annotations) {
		r.wakeLeftoversOfClass(class.Name)
	}
	selectorEdited := before != nil && after != nil &&
		!reflect.DeepEqual(before.Spec.NamespaceSelector, after.Spec.NamespaceSelector)
	mayStop := before != nil && after != nil && ((after.Spec.Paused && !before.Spec.Paused) ||
		pauseEdited(&before.ObjectMeta, &after.ObjectMeta) || selectorEdited)
	r.enqueueContexts(r.Contexts.OfClass(class.Name), queue.StopIf(mayStop))
	if before == nil || after == nil || !before.DeletionTimestamp.Equal(after.DeletionTimestamp) || selectorEdited {
		r.wakeContextsWithoutClass()
	}
	r.WakeSource(class.Name)
	r.enqueueWindows()
	r.orphans.Each(r.WakeContext)
	if after == nil {
		r.enqueueClasses()
	} else if after.Spec.AutoCreate {
		for _, namespace := range r.Namespaces.All() {
			r.autoCreateQueue.Add(types.NamespacedName{Namespace: namespace.Name, Name: class.Name},
				queue.PriorityNormal)
		}
	}
}

func (r *router) NamespaceChanged(before, after *metav1.ObjectMeta) {
	r.noticeNamespace(cmp.Or(after, before))
	if before != nil && after != nil && !edited(before, after) {
		// A class may take a value from any annotation.
		if !maps.Equal(before.Annotations, after.Annotations) {
			r.enqueueContexts(r.Contexts.InNamespace(after.Name), queue.PriorityNormal)
		}
		return
	}
	name := cmp.Or(after, before).Name
	r.orphans.Each(r.WakeContext)
	if after == nil {
		r.enqueueClasses() // it may have held shared objects
	}
	if before != nil && before.Labels[v1alpha1.ForClassLabel] != "" {
		// Stagger created it, and keeps its labels.
		owner := (inventory.Owner{
			Class:     before.Labels[v1alpha1.ForClassLabel],
			Namespace: before.Labels[v1alpha1.ForTenantLabel],
		})
		if owner.Namespace != "" {
			r.WakeContext(owner)
		} else {
			r.WakeClass(owner.Class)
		}
	}
	contexts := r.Contexts.InNamespace(name)
	r.enqueueContexts(contexts, ownStopIf(before != nil && after != nil))
	if len(contexts) > 0 {
		r.WakeWindows(name)
	}
	for _, class := range r.Classes.All() {
		if class.Spec.AutoCreate {
			r.autoCreateQueue.Add(types.NamespacedName{Namespace: name, Name: class.Name}, queue.PriorityNormal)
		}
	}
}

// CRDChanged looks for new managed kinds, and wakes the classes for a CRD that has gone, or that Helm
// has taken or let go.
func (r *router) CRDChanged(before, after *state.CRD) {
	r.managed.Rediscover()
	if after == nil || *after != *cmp.Or(before, &state.CRD{}) {
		r.enqueueClasses()
	}
}

func (r *router) PodChanged(before, after *inventory.Pod) {
	if before != nil && after != nil && *before == *after {
		return
	}
	r.WakeContext(cmp.Or(after, before).Owner)
}

func (r *router) WindowChanged(before, after *v1alpha1.ReconcileWindow) {
	window := cmp.Or(after, before)
	r.windowQueue.Add(queue.KeyOf(window), queue.PriorityNormal)
	if before == nil || after == nil || edited(&before.ObjectMeta, &after.ObjectMeta) ||
		!reflect.DeepEqual(before.Status.LastValid, after.Status.LastValid) {
		r.enqueueContexts(r.Contexts.InNamespace(window.Namespace), queue.PriorityOwnStop)
		r.windowQueue.AddAfter(windows.LimitKey(window.Namespace), recountDelay)
	}
}

func (r *router) ClusterWindowChanged(before, after *v1alpha1.ClusterReconcileWindow) {
	r.windowQueue.Add(queue.KeyOf(cmp.Or(after, before)), queue.PriorityStop) // ahead of any number of tenants' windows
	// The last valid form counts only while it differs from the spec.
	if before == nil || after == nil || edited(&before.ObjectMeta, &after.ObjectMeta) ||
		(!reflect.DeepEqual(before.Status.LastValid, after.Status.LastValid) &&
			!reflect.DeepEqual(after.Status.LastValid, &after.Spec)) {
		r.enqueueContexts(r.Contexts.All(), queue.PriorityStop)
		r.orphans.Each(r.WakeContext)
	}
}

// recountDelay lets a burst of new Contexts share one count.
const recountDelay = time.Second

func (r *router) WakeWindows(namespace string) {
	for _, window := range r.Windows.WithinLimit(namespace) {
		r.windowQueue.AddAfter(queue.KeyOf(window), recountDelay)
	}
	// Their count goes through every Context.
	delay := recountDelay + time.Duration(r.Contexts.Len())*time.Millisecond
	for _, window := range r.Windows.Cluster.All() {
		r.windowQueue.AddAfter(queue.KeyOf(window), delay)
	}
}

func (r *router) enqueueWindows() {
	for _, window := range r.Windows.Namespaced.All() {
		r.windowQueue.AddAfter(queue.KeyOf(window), recountDelay)
	}
	r.WakeWindows("")
}

func (r *router) ContextRecordChanged(owner inventory.Owner, before, after *record.Context) {
	r.noticeFailures(owner.Class, before, after)
	r.WakeContext(owner)
	if after == nil {
		r.WakeClassDebounced(owner.Class)
		r.autoCreateQueue.Add(types.NamespacedName{Namespace: owner.Namespace, Name: owner.Class}, queue.PriorityNormal)
	}
}

func (r *router) MarkerRecordChanged(owner inventory.Owner, _, _ *record.Markers) {
	r.WakeMarkers(owner.Class)
	r.enqueueContexts(r.Contexts.InNamespace(owner.Class), queue.PriorityNormal)
	r.WakeWindows(owner.Class)
}

func (r *router) WakeMarkers(namespace string) {
	r.markerQueue.Add(queue.NameKey(namespace), queue.PriorityNormal)
}

func (r *router) PerNamespaceObjectChanged(live *inventory.Live) { r.WakeContext(live.Owner) }
