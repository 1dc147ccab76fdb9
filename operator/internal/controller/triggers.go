package controller

import (
	"cmp"
	"maps"
	"reflect"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file says which passes each change calls for.

func classKey(class string) types.NamespacedName { return types.NamespacedName{Name: class} }

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func ownerOf(key types.NamespacedName) inventory.Owner {
	return inventory.Owner{Class: key.Name, Namespace: key.Namespace}
}

func isStaggers(key string) bool { return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") }

// edited reports whether a person, rather than a status write, changed an object.
func edited(before, after *metav1.ObjectMeta) bool {
	return before.UID != after.UID || before.Generation != after.Generation || !before.DeletionTimestamp.Equal(after.DeletionTimestamp) ||
		!maps.Equal(before.Labels, after.Labels) || !maps.Equal(staggersOnly(before.Annotations), staggersOnly(after.Annotations))
}

func staggersOnly(annotations map[string]string) map[string]string {
	own := maps.Clone(annotations)
	maps.DeleteFunc(own, func(key, _ string) bool { return !isStaggers(key) })
	return own
}

func stopIf(mayStop bool) int {
	if mayStop {
		return priorityStop
	}
	return priorityNormal
}

func ownStopIf(mayStop bool) int {
	if mayStop {
		return priorityOwnStop
	}
	return priorityNormal
}

// pauseEdited is true for setting a pause or moving its end, and not for lifting it.
func pauseEdited(before, after *metav1.ObjectMeta) bool {
	was, is := before.Annotations, after.Annotations
	return is[v1alpha1.PauseAnnotation] != "" &&
		(is[v1alpha1.PauseAnnotation] != was[v1alpha1.PauseAnnotation] || is[v1alpha1.PauseUntilAnnotation] != was[v1alpha1.PauseUntilAnnotation])
}

func (o *operator) enqueueContexts(contexts []*v1alpha1.Context, priority int) {
	for _, context := range contexts {
		o.contextQueue.add(keyOf(context), priority)
	}
}

// hasNoController is true for a Context that names no class and never had one. A tenant can make
// any number of those, so they wait for everybody else.
func (o *operator) hasNoController(key types.NamespacedName) bool {
	select {
	case <-o.ready:
		return o.classes.Get("", key.Name) == nil && o.contextRecords.Load(ownerOf(key)).Value == nil
	default:
		return false
	}
}

// enqueueOwner is for a change of something that carries a Context's labels.
func (o *operator) enqueueOwner(owner inventory.Owner) {
	_, orphaned := o.orphans.Load(owner)
	if !orphaned && o.contexts.Get(owner.Namespace, owner.Class) == nil && o.contextRecords.Load(owner).Value == nil {
		return
	}
	priority := priorityNormal
	if o.board.isStopping(owner) {
		priority = priorityStopping
	}
	o.contextQueue.add(types.NamespacedName{Namespace: owner.Namespace, Name: owner.Class}, priority)
}

func (o *operator) contextChanged(before, after *v1alpha1.Context) {
	context := cmp.Or(after, before)
	mayStop := after != nil && (after.Spec.Paused || after.Annotations[v1alpha1.PauseAnnotation] != "")
	if before != nil && after != nil {
		mayStop = (after.Spec.Paused && !before.Spec.Paused) || pauseEdited(&before.ObjectMeta, &after.ObjectMeta) ||
			!reflect.DeepEqual(before.Spec.Windows, after.Spec.Windows) || !reflect.DeepEqual(before.Spec.WindowRefs, after.Spec.WindowRefs)
	}
	o.contextQueue.add(keyOf(context), ownStopIf(mayStop))
	if after == nil {
		o.autoCreateQueue.add(keyOf(context), priorityNormal)
		o.markerQueue.add(markerKey(context.Namespace), priorityNormal)
	}
	if before == nil || after == nil {
		o.enqueueClassAtLull(context.Name)
	}
	if before == nil || after == nil || !reflect.DeepEqual(before.Spec.WindowRefs, after.Spec.WindowRefs) {
		o.recountWindows(context.Namespace)
	}
}

func (o *operator) classChanged(before, after *v1alpha1.ControllerClass) {
	class := cmp.Or(after, before)
	if before != nil && after != nil && !edited(&before.ObjectMeta, &after.ObjectMeta) {
		o.enqueueClassAtLull(class.Name)
		return
	}
	o.classQueue.add(classKey(class.Name), priorityNormal)
	mayStop := before != nil && after != nil && ((after.Spec.Paused && !before.Spec.Paused) ||
		pauseEdited(&before.ObjectMeta, &after.ObjectMeta) || !reflect.DeepEqual(before.Spec.NamespaceSelector, after.Spec.NamespaceSelector))
	o.enqueueContexts(o.contexts.Group(ofClass(class.Name)), stopIf(mayStop))
	o.catalogQueue.add(classKey(class.Name), priorityNormal)
	o.enqueueWindows()
	o.enqueueOrphans()
	if after == nil {
		o.enqueueClasses()
	} else if after.Spec.AutoCreate {
		for _, namespace := range o.namespaces.All() {
			o.autoCreateQueue.add(types.NamespacedName{Namespace: namespace.Name, Name: class.Name}, priorityNormal)
		}
	}
}

func (o *operator) namespaceChanged(before, after *metav1.ObjectMeta) {
	if before != nil && after != nil && !edited(before, after) {
		return
	}
	name := cmp.Or(after, before).Name
	o.enqueueOrphans()
	if after == nil {
		o.enqueueClasses() // it may have held shared objects
	}
	contexts := o.contexts.Group(inNamespace(name))
	o.enqueueContexts(contexts, ownStopIf(before != nil && after != nil))
	if len(contexts) > 0 {
		o.recountWindows(name)
	}
	for _, class := range o.classes.All() {
		if class.Spec.AutoCreate {
			o.autoCreateQueue.add(types.NamespacedName{Namespace: name, Name: class.Name}, priorityNormal)
		}
	}
}

func (o *operator) podChanged(before, after *inventory.Pod) {
	if before != nil && after != nil && *before == *after {
		return
	}
	o.enqueueOwner(cmp.Or(after, before).Owner)
}

func (o *operator) windowChanged(before, after *v1alpha1.ReconcileWindow) {
	window := cmp.Or(after, before)
	o.windowQueue.add(keyOf(window), priorityNormal)
	if before == nil || after == nil || edited(&before.ObjectMeta, &after.ObjectMeta) || !reflect.DeepEqual(before.Status.LastValid, after.Status.LastValid) {
		o.enqueueContexts(o.contexts.Group(inNamespace(window.Namespace)), priorityOwnStop)
		o.windowQueue.addAfter(windowsOf(window.Namespace), recountDelay)
	}
}

func (o *operator) clusterWindowChanged(before, after *v1alpha1.ClusterReconcileWindow) {
	o.windowQueue.add(keyOf(cmp.Or(after, before)), priorityStop) // ahead of any number of tenants' windows
	// The last valid form counts only while it differs from the spec.
	if before == nil || after == nil || edited(&before.ObjectMeta, &after.ObjectMeta) ||
		(!reflect.DeepEqual(before.Status.LastValid, after.Status.LastValid) && !reflect.DeepEqual(after.Status.LastValid, &after.Spec)) {
		o.enqueueContexts(o.contexts.All(), priorityStop)
		o.enqueueOrphans()
	}
}

// recountDelay lets a burst of new Contexts share one count.
const recountDelay = time.Second

func (o *operator) recountWindows(namespace string) {
	for _, window := range o.windowsRead(namespace) {
		o.windowQueue.addAfter(keyOf(window), recountDelay)
	}
	// Their count goes through every Context.
	delay := recountDelay + time.Duration(o.contexts.Len())*time.Millisecond
	for _, window := range o.clusterWindows.All() {
		o.windowQueue.addAfter(keyOf(window), delay)
	}
}

func (o *operator) enqueueWindows() {
	for _, window := range o.windows.All() {
		o.windowQueue.addAfter(keyOf(window), recountDelay)
	}
	o.recountWindows("")
}

func (o *operator) contextRecordChanged(owner inventory.Owner, _, after *record.Context) {
	o.enqueueOwner(owner)
	if after == nil {
		o.enqueueClassAtLull(owner.Class)
	}
}
