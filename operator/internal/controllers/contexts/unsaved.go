package contexts

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file lets a first start share one write of the record between what it has applied and that it is
// ready. The stored record names every object already. An operator that is killed in between applies them
// once more, which changes nothing.

// unsavedPatience is how long a pod has to become ready before the record is written without that.
const unsavedPatience = 10 * time.Second

// unsavedRecord stands in for one version of the stored record.
type unsavedRecord struct {
	version string
	value   *record.Context
	since   time.Time
}

// mayLeaveUnsaved is true for a first start that has applied everything. It is false where more than a repeated
// apply rests on the result: who owns an object that holds data, which webhooks must not block the Context's
// own writes, and what a chart has looked up.
func (p *pass) mayLeaveUnsaved(next *record.Context) bool {
	rendered := p.manifests[next.Revision.ID()]
	return !p.observed.Record.HasWorkload() && rendered != nil && len(rendered.seen) == 0 &&
		!slices.ContainsFunc(next.Objects, func(object inventory.Object) bool {
			live := p.observed.Facts.Found[object.Key()]
			return object.Fingerprint == "" || object.IsWebhookConfiguration() || (live != nil && live.MustKeep())
		})
}

func (p *pass) leaveUnsaved(next *record.Context) {
	p.stored.Value = next
	p.memory.unsaved = &unsavedRecord{p.stored.ResourceVersion(), next, time.Now()}
}

// loadRecord drops what is unsaved if somebody else has changed or deleted the record.
func (p *pass) loadRecord() {
	p.stored = p.ContextRecords.Load(p.owner)
	if unsaved := p.memory.unsaved; unsaved != nil && unsaved.version == p.stored.ResourceVersion() {
		p.stored.Value = unsaved.value
	} else {
		p.memory.unsaved = nil
	}
}

// saveUnsaved writes the record, unless the Context is still on its way up and has time left.
func (p *pass) saveUnsaved(ctx context.Context, status v1alpha1.ContextStatus) error {
	unsaved := p.memory.unsaved
	if unsaved == nil {
		return nil
	}
	left := unsavedPatience - time.Since(unsaved.since)
	if left > 0 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling) {
		p.Queue.AddAfter(p.key(), left)
		return nil
	}
	return p.save(ctx, unsaved.value.Clone(), nil)
}
