package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// retry lifts every halt when the admin asks. The new token also voids the members' failures.
func (d *decider) retry() {
	if token := d.Class.Annotations[v1alpha1.RetryAnnotation]; token != "" && token != d.next.RetryToken {
		d.next.RetryToken, d.next.Halts = token, nil
		if d.next.Shared.From != d.next.Shared.Good {
			d.next.Shared.Since = d.now.UTC()
		}
	}
	// A version's halt outlasts its listing, or a tenant could pin it. Settings cannot be pinned.
	maps.DeleteFunc(d.next.Halts, func(subject, _ string) bool {
		return IsSettings(subject) && !slices.ContainsFunc(d.next.Settings, func(release record.Release) bool {
			return release.Subject == subject
		})
	})
}

func (d *decider) haltOnFailures() {
	if d.Class.Spec.Rollout == nil {
		return
	}
	type evidence struct {
		namespaces []string
		message    string
		doubtful   bool
	}
	against := map[string]*evidence{}
	for _, member := range d.Members {
		for _, failure := range member.Failures {
			if !failure.Counts || failure.RetryToken != d.next.RetryToken {
				continue
			}
			if against[failure.Subject] == nil {
				against[failure.Subject] = &evidence{message: failure.Message, doubtful: failure.Doubtful}
			}
			against[failure.Subject].namespaces = append(against[failure.Subject].namespaces, member.Namespace)
		}
	}
	for subject, found := range against {
		// One tenant's values or pin could be the whole cause, so that failure needs a second one.
		alone := len(found.namespaces) == 1 && found.doubtful
		if len(found.namespaces) > int(d.Class.Spec.Rollout.MaxFailures) && !alone {
			d.halt(subject, fmt.Sprintf("it failed in %s: %s", policy.Some(found.namespaces), found.message))
		}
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
	// Going back to what has worked before is no trial of it.
	goingBack := channel.Compare(shared.From.Version, shared.Good.Version) < 0 || d.next.Halted(shared.Good.Settings)
	if d.Class.Spec.Rollout == nil || shared.Good.Version == "" || goingBack {
		return time.Time{}
	}
	subject := shared.From.Version
	if subject == shared.Good.Version {
		subject = shared.From.Settings
	}
	d.halt(subject, fmt.Sprintf("its shared workloads were not ready within %s: %s", limit, shared.NotReady))
	return time.Time{}
}

func (d *decider) halt(subject, why string) {
	if d.next.Halted(subject) {
		return
	}
	if IsSettings(subject) && !slices.ContainsFunc(d.next.Settings, func(release record.Release) bool { return release.Subject == subject }) {
		return
	}
	if d.next.Halts == nil {
		d.next.Halts = map[string]string{}
	}
	d.next.Halts[subject] = why
}

// IsSettings tells an id of settings from a version, which starts with a digit.
func IsSettings(subject string) bool { return subject != "" && (subject[0] < '0' || subject[0] > '9') }

// Name words a subject for a message.
func Name(subject string) string {
	if IsSettings(subject) {
		return "settings " + subject
	}
	return "version " + subject
}
