package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// recoverHalts is for a class whose record is empty. Its status still names the halts, and the retry
// that was last handled, which must not lift one of them again.
func (d *decider) recoverHalts() {
	status := d.Class.Status
	// The versions were halted for the newest settings that are not halted themselves.
	settings := []string{status.Settings}
	for _, member := range d.Members {
		if slices.ContainsFunc(status.Halts,
			func(halt v1alpha1.HaltStatus) bool { return halt.Version == status.Settings }) {
			settings = append(settings, member.Running.Settings)
		}
	}
	settings = slices.Compact(slices.Sorted(slices.Values(settings)))
	// Status lists the latest first.
	for i, listed := range status.Halts {
		halt := record.Halt{
			Kind:    cmp.Or(record.ChangeKind(listed.Kind), record.KindOfID(listed.Version)),
			Message: listed.Message, At: d.now.UTC().Add(-time.Duration(i)),
		}
		if halt.Kind == record.ChangeVersion {
			halt.Settings = settings
		}
		d.setHalt(listed.Version, halt)
	}
	d.next.RetryToken = status.LastHandledRetry
	// A Context forgets an outcome as soon as its change is retried, so those that are left still stand.
	for _, member := range d.Members {
		for _, outcome := range member.Outcomes {
			if !outcome.Retried && !d.next.Stands(outcome) && d.next.RetryToken != "" {
				d.setRetry(outcome.ID, outcome.RetryToken)
			}
		}
	}
}
