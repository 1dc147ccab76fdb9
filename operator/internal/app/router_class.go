package app

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// This file says when a class gets a pass, and whom its decisions wake. Both cost as much as the
// class has Contexts, so no single Context may cause either at will.

// classDelay is longer the more Contexts a class has, because its pass looks at each of them.
func (r *router) classDelay(class string) time.Duration {
	const delay, delayPerContext = 20 * time.Millisecond, 100 * time.Microsecond
	return delay + time.Duration(r.Contexts.CountOfClass(class))*delayPerContext
}

func (r *router) WakeClass(class string) {
	r.classQueue.AddAfter(queue.NameKey(class), r.classDelay(class))
}

// WakeClassDebounced is for news of mere progress, of which a large class gets an unbroken stream.
// The pass comes once none has arrived for the class's delay, or after ten times that at the latest.
func (r *router) WakeClassDebounced(class string) {
	const longestStream = 10
	delay := r.classDelay(class)
	r.classDebouncer.Call(class, delay, longestStream*delay, func() { r.WakeClassNow(class) })
}

func (r *router) WakeClassNow(class string) {
	r.classQueue.Add(queue.NameKey(class), queue.PriorityNormal)
}

func (r *router) WakeSource(class string) {
	r.sourceQueue.Add(queue.NameKey(class), queue.PriorityNormal)
}

func (r *router) ProtectionChanged() {
	r.protectionQueue.Add(queue.NameKey(state.ProtectionName), queue.PriorityNormal)
}

func (r *router) PackageLost(class string) { r.WakeSource(class) }

func (r *router) SettingsLost(class string) { r.WakeClass(class) }

func (r *router) enqueueClasses() {
	for _, class := range r.Classes.All() {
		r.WakeClass(class.Name)
	}
}

// wakeContextsWithoutClass renews the list of classes in their status.
func (r *router) wakeContextsWithoutClass() {
	r.enqueueContexts(slices.DeleteFunc(r.Contexts.All(), func(context *v1alpha1.Context) bool {
		return r.Classes.Get("", context.Name) != nil
	}), queue.PriorityNormal)
}

// SharedObjectChanged tells every class, since they may use each other's objects. Anybody can put
// the label on an object in a namespace, so there it counts only if a record has the object.
func (r *router) SharedObjectChanged(live *inventory.Live) {
	if live.Namespace == "" || slices.ContainsFunc(r.ClassRecords.All(), func(stored *store.Stored[record.Class]) bool {
		return stored.Value != nil && inventory.Index(stored.Value.Shared.Objects, live.Key()) >= 0
	}) {
		r.enqueueClasses()
	}
}

// ClassRecordChanged wakes every Context of the class, unless only slots or prepared versions have
// changed. Then it wakes just the Contexts that got a slot or that wait for one of those versions.
func (r *router) ClassRecordChanged(owner inventory.Owner, before, after *record.Class) {
	r.noticeHalts(owner.Class, before, after)
	if after == nil {
		r.WakeClass(owner.Class)
	}
	if before == nil || after == nil || !slices.Equal(before.Shared.CRDs(), after.Shared.CRDs()) {
		r.ProtectionChanged()
	}
	// A role that classes of one package share holds the rules of the versions that each of them serves.
	if before != nil && after != nil && !slices.Equal(before.Shared.Covers, after.Shared.Covers) {
		r.wakeSiblings(owner.Class)
	}
	if before == nil || after == nil || !reflect.DeepEqual(concerningAll(*before), concerningAll(*after)) {
		r.enqueueContexts(r.Contexts.OfClass(owner.Class), queue.PriorityNormal)
		return
	}
	var concerned []string
	for namespace, slot := range after.Slots {
		if before.Slots[namespace] != slot {
			concerned = append(concerned, namespace)
		}
	}
	if versions := changedVersions(before, after); len(versions) > 0 || before.SlotsFull != after.SlotsFull {
		changed := func(version string) bool { return slices.Contains(versions, version) }
		concerned = append(concerned, r.rollouts.Namespaces(owner.Class, func(last state.ContextReport) bool {
			// A stalled Context's message may list the versions to be had.
			return before.SlotsFull != after.SlotsFull && last.Member.WantsSlot || len(versions) > 0 && last.Stalled ||
				changed(last.Member.Running.Version) || slices.ContainsFunc(last.Member.Needs, changed)
		})...)
	}
	newRoles := slices.ContainsFunc(after.Shared.OwnRoles, func(name string) bool {
		return !slices.Contains(before.Shared.OwnRoles, name)
	})
	if newRoles {
		concerned = append(concerned, r.rollouts.Namespaces(owner.Class, func(last state.ContextReport) bool {
			return len(last.Member.Upcoming) > 0
		})...)
	}
	for _, namespace := range concerned {
		r.WakeContext(inventory.Owner{Class: owner.Class, Namespace: namespace})
	}
}

func (r *router) wakeSiblings(name string) {
	class := r.Classes.Get("", name)
	for _, other := range r.Classes.All() {
		if class != nil && other.Name != name && policy.Package(other) == policy.Package(class) {
			r.WakeClass(other.Name)
		}
	}
}

// changedVersions gives those that were fetched, prepared or dropped, as for one tenant's pin.
func changedVersions(before, after *record.Class) []string {
	all := slices.Concat(before.Shared.Covers, after.Shared.Covers)
	all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(before.Catalog.Packages)), maps.Keys(after.Catalog.Packages))
	return slices.DeleteFunc(all, func(version string) bool {
		return before.Catalog.Packages[version] == after.Catalog.Packages[version] &&
			slices.Contains(before.Shared.Covers, version) == slices.Contains(after.Shared.Covers, version)
	})
}

func concerningAll(class record.Class) record.Class {
	class = class.WithoutSlots()
	class.Catalog.Packages = nil
	class.Shared.Covers = nil
	class.Shared.Objects = nil
	class.Shared.OtherCRDs = nil
	class.Shared.Inputs = ""
	class.Shared.Provisional = false
	class.Shared.Untested = nil
	class.Shared.OwnRoles, class.Shared.SpareRoles = nil, false
	// Of a trial, Contexts need only know whether they have to wait for it.
	if trial := class.Shared.Trial; trial != nil {
		class.Shared.Trial = &record.Trial{Of: trial.Of, Awaits: trial.Awaits, Failure: trial.Failure}
	}
	return class
}
