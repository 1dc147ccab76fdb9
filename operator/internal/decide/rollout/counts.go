package rollout

import (
	"cmp"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// waveCounts is how the members of one wave stand towards one release.
type waveCounts struct {
	total, updated, skipped int
	// wanting counts those that wait for a scoped change, and examining those that may turn out to.
	wanting, examining int
	// unsettled names those in which an attempt has failed, and that cannot show now whether the change is to blame.
	unsettled []string
	// failed names those of the skipped that were rolled back, and skippedBecause counts the others.
	failed         []string
	skippedBecause []v1alpha1.SkipCount
	// settling names those of the soaking that were rolled back, and have yet to show whether the change is to blame.
	settling []string
	// failure says why the first that was rolled back has failed.
	failure string
	// provedButAway names those that have passed their soak and take no part now, each with its reason.
	provedButAway []string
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
	// affected counts those that have run it or are about to, unless it changes none of their objects.
	affected int
	// evidence is that of the soaks that have ended, and inconclusive says what holds up one that has not.
	evidence     []soakEvidence
	inconclusive string
	// headed names those that are to take it, and that nothing of their own keeps from that.
	headed []string
}

type soakEvidence struct {
	record.Evidence
	namespace, partner string
}

func (c waveCounts) hasMembers() bool { return c.total > 0 }

func (c waveCounts) waiting() bool { return len(c.behind)+len(c.soaking) > 0 }

func (c waveCounts) status(wave string) v1alpha1.WaveStatus {
	return v1alpha1.WaveStatus{
		Name: wave, Total: int32(c.total), Updated: int32(c.updated), Skipped: int32(c.skipped),
		Failed: int32(len(c.failed)), FailedNamespaces: firstNames(c.failed), SkippedBecause: c.skippedBecause,
		Failure: conditions.Shorten(c.failure, conditions.MaxMessage/2),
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
	s := member.standingTo(release, targets)
	if s.evidence != nil {
		c.evidence = append(c.evidence, soakEvidence{*s.evidence, member.Namespace, member.Running.Without(release.ID)})
	}
	if !s.concerned {
		return
	}
	updated := s.runs && !member.Swapping
	failure, blocked := member.failure(release.ID, state), member.Blocked[release.ID]
	woken := slices.Contains(release.Woken, member.Namespace)
	c.total++
	if record.HasID(member.Wants, release.ID) {
		c.wanting++
	}
	if slices.Contains(member.Examines, release.ID) {
		c.examining++
	}
	if woken && (failure != nil || (s.runs && member.SkipReason == "")) {
		c.woken++
	}
	if updated {
		c.updated++
	}
	if member.Asleep {
		c.asleep++
	}
	if failure != nil || (s.runs && member.UnaffectedBy != release.ID) || (s.headed && member.SkipReason == "") {
		c.affected++
	}
	if s.headed && failure == nil && blocked == nil {
		c.headed = append(c.headed, member.Namespace)
	}
	if s.runs && member.Inconclusive != "" && c.inconclusive == "" {
		c.inconclusive = "in " + member.Namespace + ", " + member.Inconclusive
	}
	switch open := member.Outcomes.Open(release.ID); {
	case open == nil || !state.Stands(*open):
	case open.FirstSoak: // the first soak knows for how long to wait for its canary
		c.noteFailure(member, *open)
	case member.SkipReason == "" && member.StaysFailed == nil && open.AwaitsCheck():
		c.soaking, c.settling = append(c.soaking, member.Namespace), append(c.settling, member.Namespace)
		c.noteFailure(member, *open)
		return
	case open.AwaitsCheck(), member.SkipReason != "" && !s.proved && failure == nil:
		c.unsettled = append(c.unsettled, member.Namespace)
	}
	switch {
	case failure != nil:
		c.addUnable(member, failure.Message, member.Customised || failure.Blame == record.BlameNamespace)
	case blocked != nil:
		c.addUnable(member, blocked.Message, member.Request.Version != "")
	case s.runs && member.StaysFailed != nil && release.Kind == record.ChangeVersion:
		c.addUnable(member, member.StaysFailed.Message, member.Customised || member.Request.Version != "")
	case updated && member.UnaffectedBy != release.ID && !member.Asleep:
		c.succeeded++
	}

	switch {
	case failure != nil:
		c.skipped++
		c.failed = append(c.failed, member.Namespace)
		c.noteFailure(member, *failure)
	case member.SkipReason != "":
		if !updated {
			c.skip(member.whySkipped(release, s, state))
		} else if s.proved {
			c.provedButAway = append(c.provedButAway, member.Namespace+" is "+member.SkipReason)
		}
	case s.proved:
		c.addProof(s.partner)
	case s.runs && woken && member.Trying:
		c.soaking = append(c.soaking, member.Namespace)
	case updated && member.Asleep:
		c.sleepers = append(c.sleepers, member)
	case s.runs && (!member.Awaited || (updated && member.InFirstSoak)):
		if updated && member.Trying {
			c.soakingUnawaited = append(c.soakingUnawaited, member.Namespace)
		}
	case updated:
		c.soaking = append(c.soaking, member.Namespace)
	case s.runs, blocked == nil && s.headed:
		c.behind = append(c.behind, member.Namespace)
	default:
		c.skip(member.whySkipped(release, s, state))
	}
}

func (c *waveCounts) noteFailure(member Member, outcome record.Outcome) {
	if c.failure == "" {
		c.failure = "in " + member.Namespace + ", " + outcome.Message
	}
}

func (c *waveCounts) skip(reason string, later bool) {
	c.skipped++
	i, found := slices.BinarySearchFunc(c.skippedBecause, reason, func(count v1alpha1.SkipCount, reason string) int {
		return cmp.Compare(count.Reason, reason)
	})
	if !found {
		c.skippedBecause = slices.Insert(c.skippedBecause, i, v1alpha1.SkipCount{Reason: reason, Later: later})
	}
	c.skippedBecause[i].Contexts++
}

func (c *waveCounts) addUnable(member Member, why string, doubtful bool) {
	c.unable, c.why = append(c.unable, member.Namespace), cmp.Or(c.why, why)
	if doubtful {
		c.doubtful++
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
		target = version.Follow(wanted, t.allowed, member.ReadyVersion).
			Target(version.Offered(t.state, func(release record.Release) bool {
				return release.Channel == member.Request.Channel && t.filter(release)
			}))
	}
	t.known[key] = target
	return target
}

func (t *targets) isHeadedFor(member Member, release record.Release) bool {
	if release.Kind == record.ChangeSettings {
		return member.FirstSoakOf == release.ID || t.state.SettingsIndex(release.ID) == len(t.state.Settings)-1
	}
	return member.Request.Channel == release.Channel && (member.FirstSoakOf == release.ID || t.of(member) == release.ID)
}
