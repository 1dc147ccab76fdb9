package rollout

import (
	"cmp"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// RetryToken gives a value for the retry annotation that retries one version or id of settings. If
// that is empty, it retries the newest halt.
func RetryToken(now time.Time, subject string) string {
	return strings.TrimSuffix(now.UTC().Format(time.RFC3339Nano)+"@"+subject, "@")
}

// retry lifts one halt when the admin asks, and voids the members' failures on its subject. Where
// nothing is halted or named, it voids all failures.
func (d *decider) retry() {
	token := d.Class.Annotations[v1alpha1.RetryAnnotation]
	if token == "" || token == d.next.RetryToken {
		return
	}
	subject := cmp.Or(d.namedIn(token), d.newestHalt())
	if subject == "" {
		d.next.Retries = nil
	} else {
		d.setRetry(subject, token)
		delete(d.next.Halts, subject)
	}
	d.next.RetryToken = token
	if d.next.Shared.From != d.next.Shared.Good {
		d.next.Shared.Since = d.now.UTC()
	}
	if trial := d.next.Shared.Trial; trial != nil && trial.Change.ID == subject {
		again := *trial
		again.Failure, again.FailingSince, again.PassingSince = "", time.Time{}, time.Time{}
		d.next.Shared.Trial = &again
	}
	// The canaries are chosen anew, and only a doubt that still stands counts.
	for _, releases := range [][]record.Release{d.next.Versions, d.next.Settings, d.next.Scoped} {
		for i, release := range releases {
			if subject != "" && subject != release.ID {
				continue
			}
			releases[i].Doubts = nil
			if release.FirstSoak != nil {
				releases[i].FirstSoak = d.newFirstSoak(release, release.FirstSoak.Wave)
			}
		}
	}
}

func (d *decider) setRetry(id, token string) {
	if d.next.Retries == nil {
		d.next.Retries = map[string]string{"": d.next.RetryToken}
	}
	d.next.Retries[id] = token
}

// namedIn gives the subject at the end of a token, if there is one.
func (d *decider) namedIn(token string) string {
	at := strings.LastIndex(token, "@")
	if at < 0 {
		return ""
	}
	name := token[at+1:]
	if d.next.ChangeWithID(name).Kind != record.ChangeVersion {
		return name
	}
	version, _ := channel.Canonical(name) // any other text after an @ is just part of the token
	return version
}

// newestHalt gives the subject that was halted last.
func (d *decider) newestHalt() string {
	if halted := d.next.HaltedIDs(); len(halted) > 0 {
		return halted[len(halted)-1]
	}
	return ""
}
