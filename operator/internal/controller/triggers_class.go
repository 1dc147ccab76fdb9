package controller

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file says when a class gets a pass, and whom its decisions wake. Both cost as much as the
// class has Contexts, so no single Context may cause either at will.

// classDelay is longer the more Contexts a class has, because its pass looks at each of them.
func (o *operator) classDelay(class string) time.Duration {
	const delay, delayPerContext = 20 * time.Millisecond, 100 * time.Microsecond
	return delay + time.Duration(o.contexts.GroupSize(ofClass(class)))*delayPerContext
}

func (o *operator) enqueueClass(class string) {
	o.classQueue.addAfter(classKey(class), o.classDelay(class))
}

// enqueueClassAtLull is for mere progress, of which a large class makes an unbroken stream.
func (o *operator) enqueueClassAtLull(class string) {
	const longestStream = 10
	key, delay := classKey(class), o.classDelay(class)
	o.lulls.of(key).await(delay, longestStream*delay, func() { o.classQueue.add(key, priorityNormal) })
}

func (o *operator) enqueueClasses() {
	for _, class := range o.classes.All() {
		o.enqueueClass(class.Name)
	}
}

// sharedObjectChanged tells every class, since they may use each other's objects. Anybody can put
// the label on an object in a namespace, so there it counts only if a record has the object.
func (o *operator) sharedObjectChanged(live *inventory.Live) {
	if live.Namespace == "" || slices.ContainsFunc(o.classRecords.All(), func(stored *store.Stored[record.Class]) bool {
		return stored.Value != nil && inventory.Index(stored.Value.Shared.Objects, live.Key()) >= 0
	}) {
		o.enqueueClasses()
	}
}

// classRecordChanged tells of a grant or a prepared version only those whom it concerns.
func (o *operator) classRecordChanged(owner inventory.Owner, before, after *record.Class) {
	if after == nil {
		o.enqueueClass(owner.Class)
	}
	if before == nil || after == nil || !reflect.DeepEqual(concerningAll(*before), concerningAll(*after)) {
		o.enqueueContexts(o.contexts.Group(ofClass(owner.Class)), priorityNormal)
		return
	}
	var concerned []string
	for namespace, grant := range after.Grants {
		if before.Grants[namespace] != grant {
			concerned = append(concerned, namespace)
		}
	}
	if versions := changedVersions(before, after); len(versions) > 0 || before.Full != after.Full {
		changed := func(version string) bool { return slices.Contains(versions, version) }
		concerned = append(concerned, o.board.namespaces(owner.Class, func(last report) bool {
			// A stalled Context's message may list the versions to be had.
			return before.Full != after.Full && last.member.WantsSlot || len(versions) > 0 && last.stalled ||
				changed(last.member.Running.Version) || slices.ContainsFunc(last.member.Needs, changed)
		})...)
	}
	for _, namespace := range concerned {
		o.enqueueOwner(inventory.Owner{Class: owner.Class, Namespace: namespace})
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

func withoutGrants(class record.Class) record.Class {
	class.Grants, class.LastGrant, class.Full = nil, 0, false
	return class
}

func concerningAll(class record.Class) record.Class {
	class = withoutGrants(class)
	class.Catalog.Packages, class.Shared.Covers, class.Shared.Objects, class.Shared.Inputs = nil, nil, nil, ""
	return class
}
