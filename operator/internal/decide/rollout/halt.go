package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// failures are the outcomes that speak against one change.
type failures struct {
	namespaces []string
	outcomes   []record.Outcome
}

func (f *failures) add(namespace string, outcome record.Outcome) {
	f.namespaces = slices.Compact(append(f.namespaces, namespace))
	f.outcomes = append(f.outcomes, outcome)
}

// convincing is false for a single failure that the tenant's values, pin or namespace could explain,
// so that no one tenant can halt a version for others. A canary that Stagger has chosen could also
// break and mend its own objects, and whatever a query counts.
func (f *failures) convincing() bool {
	return len(f.namespaces) > 1 ||
		slices.ContainsFunc(f.outcomes, func(outcome record.Outcome) bool {
			return outcome.Blame == record.BlameChange && (!outcome.FirstSoak || !outcome.TenantCanCause)
		})
}

// gather gives the standing outcomes that match, by the id of their change.
func (d *decider) gather(matches func(record.Outcome) bool) map[string]*failures {
	against := map[string]*failures{}
	for _, member := range d.Members {
		for _, outcome := range member.Outcomes {
			if matches(outcome) && d.next.Stands(outcome) && !d.alreadyBlamed(outcome.ID, outcome.With) {
				against[outcome.ID] = cmp.Or(against[outcome.ID], &failures{})
				against[outcome.ID].add(member.Namespace, outcome)
			}
		}
	}
	return against
}

func (d *decider) haltOnFailures() {
	d.haltOn(d.gather(func(outcome record.Outcome) bool {
		// An upgrade of Stagger halts nothing that its class has lived with.
		return outcome.IsEvidence() && (!outcome.Migrated || d.Class.Spec.Rollout != nil)
	}))
	// A version may do harm that no rollback cures, so a second canary's objects are not waited for.
	d.haltOn(d.gather(func(outcome record.Outcome) bool {
		return outcome.FirstSoak && outcome.Check == checks.ObjectsName && outcome.By() == record.Admin &&
			outcome.IsLasting()
	}))
}

func (d *decider) haltOn(against map[string]*failures) {
	for _, id := range slices.Sorted(maps.Keys(against)) {
		found := against[id]
		if len(found.namespaces) <= int(policy.Rollout(d.Class).MaxFailures) || !found.convincing() {
			continue
		}
		why := fmt.Sprintf("it failed in %s: %s", policy.Some(found.namespaces), found.outcomes[0].Message)
		for _, outcome := range found.outcomes {
			d.halt(outcome.Change, outcome.With, why)
		}
	}
}

// alreadyBlamed reports whether a version has been halted for failing with these settings. Such a
// failure is no reason to halt it again once the class has moved on to other settings.
func (d *decider) alreadyBlamed(version, settings string) bool {
	blamed := d.next.Halts[version].Settings
	return len(blamed) > 0 && (settings == "" || slices.Contains(blamed, settings))
}

// haltOnSharedTrial halts what has brought a Job that fails, or a webhook that does not work.
func (d *decider) haltOnSharedTrial() {
	trial := d.next.Shared.Trial
	if trial == nil || trial.Failure == "" || trial.Of != d.next.Shared.From {
		return
	}
	if other := trial.Of.Without(trial.Change.ID); !d.alreadyBlamed(trial.Change.ID, other) {
		d.halt(trial.Change, other, trial.Failure)
	}
}

// haltOnSharedWorkloads halts what brought shared workloads that miss the deadline, and gives
// that deadline while it is ahead.
func (d *decider) haltOnSharedWorkloads() time.Time {
	shared := d.next.Shared
	if shared.NotReady == "" || shared.From == shared.Good {
		return time.Time{}
	}
	limit := policy.Deadline(d.Class)
	if deadline := shared.Since.Add(limit); d.now.Before(deadline) {
		return deadline
	}
	// What has worked before is not halted for being slow to come back.
	goingBack := channel.Compare(shared.From.Version, shared.Good.Version) < 0 || d.next.Halted(shared.Good.Settings)
	if shared.Good.Version == "" || goingBack {
		return time.Time{}
	}
	change := record.Change{Kind: record.ChangeVersion, ID: shared.From.Version}
	if change.ID == shared.Good.Version {
		change = record.Change{Kind: record.ChangeSettings, ID: shared.From.Settings}
	}
	if other := shared.From.Without(change.ID); !d.alreadyBlamed(change.ID, other) {
		d.halt(change, other, fmt.Sprintf("its shared workloads were not ready within %s: %s", limit, shared.NotReady))
	}
	return time.Time{}
}

// halt halts a change that failed together with other, which may be empty.
func (d *decider) halt(change record.Change, other, why string) {
	if d.next.ChangeWithID(change.ID) != change {
		return // the class has forgotten it, so nobody can take it
	}
	halt := d.next.Halts[change.ID]
	if change.Kind == record.ChangeVersion {
		// The halt covers the class's present settings too, or it would be lifted at once.
		settings := append(slices.Clone(halt.Settings), other, d.presentSettings())
		settings = slices.DeleteFunc(settings, func(id string) bool { return id == "" })
		halt.Settings = slices.Compact(slices.Sorted(slices.Values(settings)))
	}
	if !d.next.Halted(change.ID) {
		halt.Kind, halt.Message, halt.At, halt.Lifted = change.Kind, why, d.now.UTC(), false
	}
	d.setHalt(change.ID, halt)
}

func (d *decider) setHalt(id string, halt record.Halt) {
	if d.next.Halts == nil {
		d.next.Halts = map[string]record.Halt{}
	}
	d.next.Halts[id] = halt
}

// presentSettings gives the newest settings that can be rolled out.
func (d *decider) presentSettings() string {
	return d.settingsWhere(func(record.Release) bool { return true })
}

func (d *decider) settingsWhere(matches func(record.Release) bool) string {
	for _, release := range slices.Backward(d.next.Settings) {
		if d.next.Usable(release.ID) && matches(release) {
			return release.ID
		}
	}
	return ""
}

// followSettings keeps a version halted exactly while the class has settings that it failed with.
// Nothing is known about the version with other settings, so with those it starts again at the
// first wave. A version's halt outlasts its place in a channel, or a tenant could pin it.
func (d *decider) followSettings() {
	present := d.presentSettings()
	for id, halt := range d.next.Halts {
		switch {
		case halt.Kind == record.ChangeSettings && d.next.SettingsIndex(id) < 0 && present != "" && !d.next.Recovering:
			delete(d.next.Halts, id)
		case len(halt.Settings) == 0 || present == "":
		case slices.Contains(halt.Settings, present):
			halt.Lifted = false
			d.setHalt(id, halt)
		case !halt.Lifted:
			halt.Lifted = true
			d.setHalt(id, halt)
			for i, release := range d.next.Versions {
				if release.ID == id {
					d.next.Versions[i].Reached, d.next.Versions[i].Complete = nil, false
					d.next.Versions[i].Exercised, d.next.Versions[i].Doubts = false, nil
				}
			}
		}
	}
}
