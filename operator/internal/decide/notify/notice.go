package notify

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	// maxStanding and maxMilestones bound the record. What stands beyond the first is reported once there is room.
	maxStanding   = 50_000
	maxMilestones = 256
)

func shortHash(parts ...any) string { return inventory.Hash(parts)[:12] }

// noticeStanding reports each halt, rollback and stalled Context once for as long as it stands.
// Halts and rollbacks are read from the records, because status can skip one that is soon over, and
// hides a rollback while its Context is paused.
func (d *decider) noticeStanding() {
	var standing []string
	room := maxStanding - len(d.next.Standing)
	isNew := func(identity ...any) bool {
		key := shortHash(identity...)
		_, known := slices.BinarySearch(d.next.Standing, key)
		if !known {
			if room <= 0 {
				return false
			}
			room--
		}
		standing = append(standing, key)
		return !known
	}
	for _, subject := range slices.Sorted(slices.Values(d.ClassRecord.HaltedIDs())) {
		if isNew(v1alpha1.NotifyHalted, subject, d.ClassRecord.Halts[subject].At.Unix()) {
			d.post(d.haltedMessage(subject))
		}
	}
	for _, tenant := range d.Tenants {
		if tenant.Record != nil {
			for _, f := range tenant.Record.Outcomes {
				// The tokens tell a failure after a retry from the one before it.
				if f.Reason == v1alpha1.ReasonRolledBack && !f.Retried &&
					isNew(tenant.Namespace, f.ID, f.With, f.Spec, f.RetryToken, tenant.Record.ReconcileToken) {
					d.collect(v1alpha1.NotifyRolledBack, tenant.Namespace, f.ID, f.Message)
				}
			}
		}
		stall := tenant.Stall
		if stall != nil && stall.Reason != v1alpha1.ReasonRolledBack && isNew(tenant.Namespace, stall.Reason) {
			d.collect(v1alpha1.NotifyStalled, tenant.Namespace, stall.Reason, stall.Reason+": "+stall.Message)
		}
	}
	slices.Sort(standing)
	d.next.Standing = slices.Compact(standing)
}

// noticeClassStall reports a stall of the class again only for another reason or another version.
func (d *decider) noticeClassStall() {
	status := &d.Class.Status
	stall := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
	switch {
	case stall == nil || stall.Reason == v1alpha1.ReasonRetrying || stall.Reason == v1alpha1.ReasonStarting:
		return // these say nothing about whether an earlier stall is over
	case stall.Status != metav1.ConditionTrue || stall.Reason == v1alpha1.ReasonHalted:
		d.next.ClassStall = ""
		return
	}
	identity := []any{stall.Reason}
	for _, rollout := range status.Rollouts {
		if rollout.State == v1alpha1.RolloutRefused || rollout.State == v1alpha1.RolloutFailed {
			identity = append(identity, rollout.Version)
		}
	}
	if key := shortHash(identity...); key != d.next.ClassStall {
		d.next.ClassStall = key
		d.post(d.classStalledMessage(stall))
	}
}

// noticeMilestones reports each wait for approval and each complete version once. After a halt
// they count anew.
func (d *decider) noticeMilestones() {
	known := slices.DeleteFunc(d.next.Milestones, func(m record.Milestone) bool {
		return d.ClassRecord.Halted(m.Subject)
	})
	var shown []record.Milestone
	isNew := func(milestone record.Milestone) bool {
		shown = append(shown, milestone)
		if slices.Contains(known, milestone) {
			return false
		}
		known = append(known, milestone)
		return true
	}
	for _, rollout := range d.Class.Status.Rollouts {
		if d.ClassRecord.Halted(rollout.Version) {
			continue // status has yet to catch up
		}
		// A version that nobody runs is no news yet. In a class without Contexts it never will be.
		sum := sumOfWaves(rollout)
		complete := rollout.State == v1alpha1.RolloutComplete && rollout.Channel != "" &&
			(sum.Updated > 0 || sum.Total == 0)
		if complete && isNew(record.Milestone{Subject: rollout.Version, Channel: rollout.Channel}) && sum.Total > 0 {
			d.post(d.completeMessage(rollout))
		}
		for _, wave := range rollout.Waves {
			if wave.NeedsApproval && rollout.State == v1alpha1.RolloutProgressing &&
				isNew(record.Milestone{Subject: rollout.Version, Wave: wave.Name}) {
				d.post(d.approvalMessage(rollout, wave))
			}
		}
	}
	excess := len(known) - maxMilestones
	d.next.Milestones = slices.DeleteFunc(known, func(m record.Milestone) bool {
		if excess <= 0 || slices.Contains(shown, m) {
			return false
		}
		excess--
		return true
	})
}

// noticeSettings reports a change of values or patches that is complete, which status shows by no
// longer listing its rollout, unless it has failed somewhere. A status without any rollout comes
// from a pass that broke off.
func (d *decider) noticeSettings() {
	status := &d.Class.Status
	listed := slices.ContainsFunc(status.Rollouts, func(r v1alpha1.RolloutStatus) bool {
		return r.Version == status.Settings && r.State != v1alpha1.RolloutComplete
	})
	switch {
	case len(status.Rollouts) == 0 || status.Settings == "" || status.Settings == d.next.Settings:
	case listed:
		// Settings that are on their way are a change, even if the earlier ones were never seen.
		d.next.Settings = cmp.Or(d.next.Settings, "unknown")
	default:
		if d.next.Settings != "" && status.Contexts > 0 {
			d.post(d.settingsMessage(status.Settings))
		}
		d.next.Settings = status.Settings
	}
}

func sumOfWaves(rollout v1alpha1.RolloutStatus) (sum v1alpha1.WaveStatus) {
	for _, wave := range rollout.Waves {
		sum.Total = sum.Total + wave.Total
		sum.Updated = sum.Updated + wave.Updated
		sum.Skipped = sum.Skipped + wave.Skipped
		sum.Failed = sum.Failed + wave.Failed
	}
	return sum
}
