package checks

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Kind is a managed kind with all that decides how its objects are read.
type Kind struct {
	schema.GroupVersionKind
	Ready   string
	Suspend v1alpha1.SuspendMarker
}

// KindOf looks a kind up in a list of managed kinds.
func KindOf(manages []v1alpha1.ManagedKind, gvk schema.GroupVersionKind) Kind {
	kind := Kind{GroupVersionKind: gvk, Ready: readiness.Expression(manages, gvk.Group, gvk.Kind)}
	if suspendMarker, _ := match.Kind(manages, gvk.Group, gvk.Kind); suspendMarker != nil {
		kind.Suspend = *suspendMarker
	}
	return kind
}

// Object is all that is kept of a managed object.
type Object struct {
	Kind, Namespace, Name string
	// ID is a hash of the UID, and Fingerprint one of the UID and the spec.
	ID, Fingerprint uint64
	Generation      int64
	// Content is a hash of all that should wake a sleeping controller: the UID, spec, labels and
	// annotations without Stagger's marker, and whether the object is being deleted.
	Content uint64
	// ByGeneration is like Content with the generation in place of the spec, and zero for a kind that
	// has none. Only an edit changes both: a new default in the CRD leaves the generation as it is.
	ByGeneration uint64
	// Edited is when the watch last saw an edit, or zero if it has not.
	Edited time.Time
	// SuspendedUntil is when the object's own suspension runs out or ran out, if it has one with an end.
	SuspendedUntil time.Time
	// Held is true while the object carries the marker of an object window.
	Held, Deleting bool
	readiness.Status
	// LeftOut is true for an object that is suspended or being deleted.
	LeftOut bool
	// Since is when the watch saw it come into its present state. If AtFirstList is true, it was
	// in that state already when the watch began.
	Since       time.Time
	AtFirstList bool
	// UnreadySince is when the watch saw it stop saying that it is ready, through any edits since. It is
	// zero if it says so now, or has not since the watch began.
	UnreadySince time.Time
}

func (o *Object) saysReady() bool { return o.Ready && o.Reported }

// fingerprints stand for the object with its present spec. Either is enough to know it again: a new
// default in the CRD changes the first, and for some kinds a write of status changes the second.
func (o *Object) fingerprints() []uint64 {
	if o.Generation == 0 {
		return []uint64{o.Fingerprint}
	}
	return []uint64{o.Fingerprint, o.ID + uint64(o.Generation)}
}

func (o *Object) isAmong(sorted []uint64) bool {
	return slices.ContainsFunc(o.fingerprints(), func(hash uint64) bool { return contains(sorted, hash) })
}

// Snapshot is a namespace's managed objects at one time.
type Snapshot struct {
	Objects []*Object
	// LastDeletion is when the watch saw an object go, if that was not long ago.
	LastDeletion time.Time
	// Loading is true while the first list is on its way, and Problem says why it cannot be had.
	Loading bool
	Problem string
	// Unserved names the kinds that manages lists without a glob, and that the cluster has long lacked.
	Unserved string
}

// Census is how many managed objects each namespace has. Loading and Problem are as in a Snapshot.
type Census struct {
	ByNamespace map[string]Count
	Loading     bool
	Problem     string
}

// Count leaves out the objects that are suspended or being deleted. Ready counts those that say so.
type Count struct{ All, Ready int }

// Reduce reads an object. previous is what was kept of it before, or nil.
func (k Kind) Reduce(whole *unstructured.Unstructured, previous *Object, atFirstList bool, now time.Time) *Object {
	// Everything else counts as the spec, since not every kind has a field of that name, and a
	// generation also moves with the status where that is no subresource.
	content := maps.Clone(whole.Object)
	delete(content, "apiVersion")
	delete(content, "metadata")
	delete(content, "status")
	hash := fnv.New64a()
	hash.Write([]byte(whole.GetUID()))
	object := &Object{
		Kind:        k.Kind,
		Namespace:   whole.GetNamespace(),
		Name:        whole.GetName(),
		ID:          hash.Sum64(),
		Status:      readiness.Of(whole, k.Ready),
		LeftOut:     whole.GetDeletionTimestamp() != nil || k.isSuspended(whole, now),
		Since:       now,
		AtFirstList: atFirstList,
		Generation:  whole.GetGeneration(),
	}
	_ = json.NewEncoder(hash).Encode(content) // it was decoded from JSON
	object.Fingerprint = hash.Sum64()
	content, object.Held = marker.Without(whole, k.markerSettings())
	object.Deleting = whole.GetDeletionTimestamp() != nil
	hash.Reset()
	_ = json.NewEncoder(hash).Encode([]any{object.ID, object.Deleting, content})
	object.Content = hash.Sum64()
	if whole.GetGeneration() > 0 {
		hash.Reset()
		_ = json.NewEncoder(hash).Encode([]any{object.ID, object.Deleting, content["metadata"], whole.GetGeneration()})
		object.ByGeneration = hash.Sum64()
	}
	object.SuspendedUntil = suspend.Read(whole.GetAnnotations(), v1alpha1.SuspendAnnotation, now).Until
	if previous != nil && (previous.Content == object.Content ||
		(object.ByGeneration != 0 && previous.ByGeneration == object.ByGeneration)) {
		object.Edited = previous.Edited
	} else if !atFirstList {
		object.Edited = now
	}
	if previous != nil && previous.ID == object.ID && previous.Status == object.Status &&
		previous.LeftOut == object.LeftOut {
		object.Since, object.AtFirstList = previous.Since, previous.AtFirstList
	}
	switch {
	case object.saysReady() || atFirstList:
	case previous != nil && previous.ID == object.ID && !previous.saysReady():
		object.UnreadySince = previous.UnreadySince
	default:
		object.UnreadySince = now
	}
	return object
}

func (k Kind) isSuspended(whole *unstructured.Unstructured, now time.Time) bool {
	if suspend.Read(whole.GetAnnotations(), v1alpha1.SuspendAnnotation, now).Active {
		return true
	}
	if k.Suspend == (v1alpha1.SuspendMarker{}) || k.Suspend.Annotation == v1alpha1.SuspendAnnotation {
		return false
	}
	settings := marker.Settings(k.Suspend)
	return marker.Read(whole, settings).Has(settings[0])
}

// markerSettings covers the marker that a kind without one of its own gets.
func (k Kind) markerSettings() []marker.Setting {
	return marker.Settings(cmp.Or(k.Suspend, v1alpha1.SuspendMarker{Annotation: v1alpha1.SuspendAnnotation}))
}
