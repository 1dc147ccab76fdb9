package rollout

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// tally is how the members of one wave stand towards one release.
type tally struct {
	total, updated, proven, skipped, failed int
	// behind and soaking name those that the next wave waits for.
	behind, soaking []string
}

func (t tally) waiting() bool { return len(t.behind)+len(t.soaking) > 0 }

func (t tally) status(wave string) v1alpha1.WaveStatus {
	return v1alpha1.WaveStatus{
		Name: wave, Total: int32(t.total), Updated: int32(t.updated), Skipped: int32(t.skipped), Failed: int32(t.failed),
	}
}

// census sorts members for one release after another.
type census struct {
	*decider
	position map[string]int
	// wishes remembers each answer, because thousands of members share a few requests.
	wishes map[wishKey]string
}

type wishKey struct {
	request record.Request
	running string
}

func newCensus(d *decider) *census {
	c := &census{decider: d, position: map[string]int{}, wishes: map[wishKey]string{}}
	for i, wave := range d.waves {
		c.position[wave.Name] = i
	}
	return c
}

func (c *census) count(release record.Release) []tally {
	tallies := make([]tally, len(c.waves))
	subject := release.Subject
	for _, member := range c.Members {
		t := &tallies[c.position[member.Wave]]
		t.total++
		runs := member.Running.Has(subject)
		if runs && !member.Swapping {
			t.updated++
		}
		_, failed := member.failure(subject, c.next.RetryToken)
		switch {
		case failed:
			t.skipped++
			t.failed++
		case member.Excuse != "":
			t.skipped += btoi(!runs || member.Swapping)
		case runs && member.Proven.Has(subject):
			t.proven++
		case runs && member.Voluntary:
		case runs && !member.Swapping:
			t.soaking = append(t.soaking, member.Namespace)
		case runs, c.isHeadedFor(member, release):
			t.behind = append(t.behind, member.Namespace)
		default:
			t.skipped++
		}
	}
	return tallies
}

// isHeadedFor works out from the member's request whether it will take the release. Its own word
// would not do: it may not have seen the release yet.
func (c *census) isHeadedFor(member Member, release record.Release) bool {
	if slices.Contains(member.Blocked, release.Subject) {
		return false
	}
	if IsSettings(release.Subject) {
		return true
	}
	key := wishKey{member.Request, member.ReadyVersion}
	wish, known := c.wishes[key]
	if !known {
		wish = c.wish(key)
		c.wishes[key] = wish
	}
	return wish == release.Subject && member.Request.Channel == release.Channel
}

func (c *census) wish(key wishKey) string {
	wanted, err := channel.ParseRange(key.request.Version)
	if err != nil {
		return ""
	}
	allowed, _ := channel.ParseAllowed(c.Class.Spec.AllowedVersions)
	stays := key.running != "" && wanted.Contains(key.running) && allowed.Contains(key.running)
	for _, release := range slices.Backward(c.next.Versions) {
		if !release.Offered || release.Channel != key.request.Channel || c.next.Halted(release.Subject) || !wanted.Contains(release.Subject) {
			continue
		}
		if stays && channel.Compare(release.Subject, key.running) < 0 {
			break
		}
		return release.Subject
	}
	return ""
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
