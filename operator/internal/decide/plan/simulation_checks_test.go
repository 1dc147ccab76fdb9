package plan_test

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file holds what must be true at every step. It judges by the model, not by the reports.

func (w *world) waveOf(t *tenant) int {
	return policy.WaveOf(policy.Waves(w.class), policy.Tenant{Namespace: t.name()})
}

func (w *world) checkDecision(before, after *record.Class) {
	for subject := range after.Halts {
		// A version and settings that arrive together share the blame.
		companionFlawed := slices.ContainsFunc(after.Settings, func(release record.Release) bool { return w.flaws[release.Subject] != sound }) ||
			slices.ContainsFunc(w.tenants, func(t *tenant) bool { return t.record != nil && w.flaws[t.record.Revision.Settings] != sound })
		if !before.Halted(subject) && w.flaws[subject] == sound && !companionFlawed && !w.runsFlawedVersion(subject) {
			w.fail("%s is sound, yet was halted: %s", subject, after.Halts[subject])
		}
	}
	if len(before.Versions) == 0 {
		return
	}
	earlier, waves := slices.Concat(before.Versions, before.Settings), policy.Waves(w.class)
	for _, release := range slices.Concat(after.Versions, after.Settings) {
		var was record.Release
		if i := slices.IndexFunc(earlier, func(known record.Release) bool { return known.Subject == release.Subject }); i >= 0 {
			was = earlier[i]
		}
		for i, wave := range waves {
			if release.HasReached(wave.Name) && !was.HasReached(wave.Name) {
				w.checkEarned(release.Subject, i)
			}
		}
	}
}

// runsFlawedVersion excuses a halt of settings that were tried on a version which crashes anyway.
func (w *world) runsFlawedVersion(subject string) bool {
	return !slices.Contains(w.versions, subject) && slices.ContainsFunc(w.versions, func(version string) bool { return w.flaws[version] == crashes })
}

func (w *world) checkEarned(subject string, position int) {
	waves := policy.Waves(w.class)
	approved := policy.Approved(w.class, waves[position].Name, subject)
	if waves[position].Approval == v1alpha1.ApprovalManual && !approved {
		w.fail("%s reached %s without approval", subject, waves[position].Name)
	}
	if position == 0 || approved {
		return
	}
	members := slices.DeleteFunc(slices.Clone(w.tenants), func(t *tenant) bool { return w.waveOf(t) != position-1 })
	soak := policy.Duration(waves[position-1].Soak)
	if len(members) > 0 && !slices.ContainsFunc(members, func(t *tenant) bool {
		return t.healthy[subject] >= soak && (soak > 0 || w.flaws[subject] != neverReady)
	}) {
		w.fail("%s reached %s, but nobody in the wave before has run it for %s", subject, waves[position].Name, soak)
	}
}

func (w *world) checkSave(t *tenant, next *record.Context, seen *record.Class) {
	granted := 0
	for _, other := range w.tenants {
		stored := other.record
		if other == t {
			stored = next
		}
		if stored != nil && stored.Trial != nil && stored.Trial.Grant != 0 {
			granted++
		}
	}
	if limit := policy.MaxConcurrent(w.class, len(w.tenants)); granted > limit {
		w.fail("%d granted swaps are under way, with a limit of %d", granted, limit)
	}
	if t.record == nil || next.Revision.Equal(t.record.Revision) {
		return
	}

	if t.takes[next.Revision.ID()]++; t.takes[next.Revision.ID()] > 1 && (next.Good == nil || !next.Revision.Equal(*next.Good)) {
		w.fail("%s flaps: it takes %v again without anybody asking", t.name(), next.Revision)
	}
	if next.Good != nil && next.Revision.Equal(*next.Good) {
		return
	}
	from, to := t.record.Revision.Version, next.Revision.Version
	if to != from && to != t.record.ReadyVersion && seen.Halted(to) {
		w.fail("%s takes %s, which is halted", t.name(), to)
	}
	if next.Trial.Cause != record.CauseClass {
		return
	}
	if next.Trial.Grant == 0 {
		w.fail("%s swaps for the class without a grant", t.name())
	}
	wanted, _ := channel.ParseRange(t.context.Spec.Version)
	_, pinned := wanted.Exact()
	reached := slices.ContainsFunc(seen.Versions, func(release record.Release) bool {
		return release.Subject == to && release.HasReached(policy.Waves(w.class)[w.waveOf(t)].Name)
	})
	if to != from && to != t.record.ReadyVersion && !pinned && !reached {
		w.fail("%s takes %s, which has not reached its wave", t.name(), to)
	}
}

func (w *world) checkStart(t *tenant, seen *record.Class) {
	switch version := t.template.Version; {
	case t.pod != nil:
		w.fail("%s starts beside a pod", t.name())
	case t.context.Spec.Paused || meta.IsStatusConditionTrue(t.context.Status.Conditions, v1alpha1.ConditionPaused):
		w.fail("%s starts while it is paused or says so", t.name())
	case seen.Halted(version) && t.record.Good != nil && version != t.record.ReadyVersion && version != t.record.Good.Version:
		w.fail("%s starts %s, which is halted and new to it", t.name(), version)
	}
}

func (w *world) checkStatus(t *tenant) {
	conditions := t.context.Status.Conditions
	paused := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionPaused)
	if paused && t.pod != nil {
		w.fail("%s says Paused=True beside a pod", t.name())
	}
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) && !paused && (t.pod == nil || !t.pod.Ready) {
		w.fail("%s says Ready=True without a ready pod", t.name())
	}
}
