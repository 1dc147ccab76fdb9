package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// evidence is the failures that count against one subject.
type evidence struct {
	namespaces []string
	failures   []record.Failure
}

// convincing is false for a single failure that the tenant's values, pin or namespace could explain,
// so that no one tenant can halt a version for others.
func (e evidence) convincing() bool {
	return len(e.namespaces) > 1 || slices.ContainsFunc(e.failures, func(f record.Failure) bool { return !f.Doubtful && !f.NeverPlaced })
}

func (d *decider) haltOnFailures() {
	if d.Class.Spec.Rollout == nil {
		return
	}
	against := map[string]evidence{}
	for _, member := range d.Members {
		for _, failure := range member.Failures {
			if failure.Counts && d.next.Stands(failure) && !d.alreadyBlamed(failure.Subject, failure.With) {
				found := against[failure.Subject]
				against[failure.Subject] = evidence{slices.Compact(append(found.namespaces, member.Namespace)), append(found.failures, failure)}
			}
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(against)) {
		found := against[subject]
		if len(found.namespaces) <= int(d.Class.Spec.Rollout.MaxFailures) || !found.convincing() {
			continue
		}
		for _, failure := range found.failures {
			d.halt(subject, failure.With, fmt.Sprintf("it failed in %s: %s", policy.Some(found.namespaces), found.failures[0].Message))
		}
	}
}

// alreadyBlamed reports whether a version has been halted for failing with these settings. Such a
// failure is no reason to halt it again once the class has moved on to other settings.
func (d *decider) alreadyBlamed(version, settings string) bool {
	blamed := d.next.HaltDetails[version].Settings
	return len(blamed) > 0 && (settings == "" || slices.Contains(blamed, settings))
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
	if d.Class.Spec.Rollout == nil || shared.Good.Version == "" || goingBack {
		return time.Time{}
	}
	subject := shared.From.Version
	if subject == shared.Good.Version {
		subject = shared.From.Settings
	}
	if other := shared.From.Without(subject); !d.alreadyBlamed(subject, other) {
		d.halt(subject, other, fmt.Sprintf("its shared workloads were not ready within %s: %s", limit, shared.NotReady))
	}
	return time.Time{}
}

// halt halts a subject that failed together with other, which may be empty.
func (d *decider) halt(subject, other, why string) {
	halt := d.next.HaltDetails[subject]
	if d.next.SettingsIndex(subject) < 0 {
		if !isVersion(subject) {
			return // these settings are forgotten, so nobody can take them
		}
		// The halt covers the class's present settings too, or it would be lifted at once.
		settings := slices.DeleteFunc(append(slices.Clone(halt.Settings), other, d.presentSettings()), func(id string) bool { return id == "" })
		halt.Settings = slices.Compact(slices.Sorted(slices.Values(settings)))
	}
	if !d.next.Halted(subject) {
		halt.Message, halt.At = why, d.now.UTC()
	}
	d.setHalt(subject, halt)
}

func isVersion(subject string) bool {
	_, err := channel.Canonical(subject)
	return err == nil
}

func (d *decider) setHalt(subject string, halt record.Halt) {
	if d.next.Halts == nil {
		d.next.Halts = map[string]string{}
	}
	if d.next.HaltDetails == nil {
		d.next.HaltDetails = map[string]record.Halt{}
	}
	d.next.Halts[subject], d.next.HaltDetails[subject] = halt.Message, halt
}

func (d *decider) forgetHalt(subject string) {
	delete(d.next.Halts, subject)
	delete(d.next.HaltDetails, subject)
}

// detailHalts completes the halts of a record that has only their messages.
func (d *decider) detailHalts() {
	for subject, why := range d.next.Halts {
		if _, detailed := d.next.HaltDetails[subject]; detailed {
			continue
		}
		halt := record.Halt{Message: why}
		if present := d.presentSettings(); isVersion(subject) && present != "" {
			halt.Settings = []string{present}
		}
		d.setHalt(subject, halt)
	}
}

// presentSettings gives the newest settings that can be rolled out.
func (d *decider) presentSettings() string {
	return d.settingsWhere(func(record.Release) bool { return true })
}

func (d *decider) settingsWhere(matches func(record.Release) bool) string {
	for _, release := range slices.Backward(d.next.Settings) {
		if d.next.Usable(release.Subject) && matches(release) {
			return release.Subject
		}
	}
	return ""
}

// followSettings keeps a version halted exactly while the class has settings that it failed with.
// Nothing is known about the version with other settings, so with those it starts again at the
// first wave. A version's halt outlasts its place in a channel, or a tenant could pin it.
func (d *decider) followSettings() {
	present := d.presentSettings()
	for subject, halt := range d.next.HaltDetails {
		switch {
		case !isVersion(subject) && d.next.SettingsIndex(subject) < 0:
			d.forgetHalt(subject)
		case len(halt.Settings) == 0 || present == "":
		case slices.Contains(halt.Settings, present):
			d.setHalt(subject, halt)
		case d.next.Halted(subject):
			delete(d.next.Halts, subject)
			for i, release := range d.next.Versions {
				if release.Subject == subject {
					d.next.Versions[i].Reached, d.next.Versions[i].Complete = nil, false
				}
			}
		}
	}
}
