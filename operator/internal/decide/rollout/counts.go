package rollout

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// waveCounts is how the members of one wave stand towards one release.
type waveCounts struct {
	total, updated, skipped int
	// failed names those of the skipped that were rolled back.
	failed []string
	// behind and soaking name those that the next wave waits for.
	behind, soaking []string
	// soakingUnawaited names those that may still prove the release, although an approval need not wait for them.
	soakingUnawaited []string
	// soakedWith lists the settings that members have soaked a version with, or the versions that
	// they have soaked settings with. The release is proved only for those pairs.
	soakedWith []string

	// sleepers have taken the release without running it.
	sleepers []Member
	// woken counts those that were woken for the release and have not dropped out since.
	woken int
	// asleep counts those that sleep now, on whatever revision.
	asleep int

	// succeeded counts those that the release changed and that became ready on it.
	succeeded int
	// unable names those that were rolled back or cannot take it, and why has the first one's reason.
	unable []string
	why    string
	// doubtful counts those of the unable whose own values or pin may be the cause.
	doubtful int
}

func (c waveCounts) waiting() bool { return len(c.behind)+len(c.soaking) > 0 }

func (c waveCounts) status(wave string) v1alpha1.WaveStatus {
	return v1alpha1.WaveStatus{
		Name: wave, Total: int32(c.total), Updated: int32(c.updated), Skipped: int32(c.skipped),
		Failed: int32(len(c.failed)), FailedNamespaces: firstNames(c.failed),
	}
}

// count gives the counts of each wave for a release.
func (d *decider) count(release record.Release, targets *targets) []waveCounts {
	position := make(map[string]int, len(d.waves))
	for i, wave := range d.waves {
		position[wave.Name] = i
	}
	counts := make([]waveCounts, len(d.waves))
	for _, member := range d.Members {
		counts[position[member.Wave]].add(member, release, d.next, targets)
	}
	return counts
}

func (c *waveCounts) add(member Member, release record.Release, state *record.Class, targets *targets) {
	subject := release.Subject
	runs := member.Running.Has(subject)
	updated := runs && !member.Swapping
	failure, failed := member.failure(subject, state)
	blocked := member.Blocked[subject]
	woken := slices.Contains(release.Woken, member.Namespace)

	if c.total++; woken && (failed || (runs && member.SkipReason == "")) {
		c.woken++
	}
	if updated {
		c.updated++
	}
	if member.Asleep {
		c.asleep++
	}
	if failed && member.BlamePending && member.SkipReason == "" {
		c.soaking = append(c.soaking, member.Namespace)
		return
	}
	switch {
	case failed || blocked != "":
		c.unable, c.why = append(c.unable, member.Namespace), cmp.Or(c.why, failure.Message, blocked)
		if failure.Doubtful || (!failed && member.Request.Version != "") {
			c.doubtful++
		}
	case runs && member.StaysFailed != nil && !release.IsSettings():
		c.unable, c.why = append(c.unable, member.Namespace), cmp.Or(c.why, member.StaysFailed.Message)
		if member.StaysFailed.Doubtful || member.Request.Version != "" {
			c.doubtful++
		}
	case updated && member.UnaffectedBy != subject && !member.Asleep:
		c.succeeded++
	}

	switch {
	case failed:
		c.skipped++
		c.failed = append(c.failed, member.Namespace)
	case member.SkipReason != "":
		if !updated {
			c.skipped++
		}
	case runs && member.Soaked.Has(subject):
		c.addProof(member.Soaked.Without(subject))
	case runs && woken && member.Trying:
		c.soaking = append(c.soaking, member.Namespace)
	case updated && member.Asleep:
		c.sleepers = append(c.sleepers, member)
	case runs && !member.Awaited:
		if updated && member.Trying {
			c.soakingUnawaited = append(c.soakingUnawaited, member.Namespace)
		}
	case updated:
		c.soaking = append(c.soaking, member.Namespace)
	case runs, blocked == "" && member.Running.Version != "" && targets.isHeadedFor(member, release):
		c.behind = append(c.behind, member.Namespace)
	default:
		c.skipped++
	}
}

func (c *waveCounts) addProof(other string) {
	if !slices.Contains(c.soakedWith, other) {
		c.soakedWith = append(c.soakedWith, other)
	}
}

// targets works out the version that each member is headed for, among those that pass a filter. The
// member's own word would not do, because it may not have seen the newest release yet.
type targets struct {
	state   *record.Class
	allowed channel.Range
	filter  func(record.Release) bool
	// known remembers each answer, because thousands of members share a few requests.
	known map[targetKey]string
}

type targetKey struct {
	request record.Request
	running string
}

func (d *decider) targetsAmong(filter func(record.Release) bool) *targets {
	allowed, _ := channel.ParseAllowed(d.Class.Spec.AllowedVersions)
	return &targets{state: d.next, allowed: allowed, filter: filter, known: map[targetKey]string{}}
}

func (t *targets) of(member Member) string {
	key := targetKey{member.Request, member.ReadyVersion}
	target, known := t.known[key]
	if known {
		return target
	}
	if wanted, err := channel.ParseRange(member.Request.Version); err == nil {
		target = version.Follow(wanted, t.allowed, member.ReadyVersion).Target(version.Offered(t.state, func(release record.Release) bool {
			return release.Channel == member.Request.Channel && t.filter(release)
		}))
	}
	t.known[key] = target
	return target
}

func (t *targets) isHeadedFor(member Member, release record.Release) bool {
	return release.IsSettings() || (member.Request.Channel == release.Channel && t.of(member) == release.Subject)
}
