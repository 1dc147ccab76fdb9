package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// The invariants are checked in package plan, whose simulation runs Decide with the real planner.
// These are the cases that it does not reach.

type class struct {
	Input
}

func newClass(channels map[string][]string, members ...Member) *class {
	c := &class{
		Input{
			Settings: "cfg-0",
			Members:  members,
			Record:   &record.Class{},
			Class: &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{
				Channels: []string{"stable", "beta"},
				Rollout:  &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"canary*"}}}},
			}},
		},
	}
	c.list(channels)
	return c
}

func (c *class) list(channels map[string][]string) {
	c.Record.Catalog.Channels = channels
	c.Record = Decide(c.Input, time.Unix(0, 0)).Record
}

func (c *class) reached(channel, version, wave string) bool {
	return slices.ContainsFunc(c.Record.Versions, func(release record.Release) bool {
		return release.Offered && release.Channel == channel && release.ID == version && release.HasReached(wave)
	})
}

func follower(namespace, version string) Member {
	running := record.Subjects{Version: version, Settings: "cfg-0"}
	return Member{
		Namespace:    namespace,
		Wave:         "canary",
		Request:      record.Request{Channel: "stable"},
		Running:      running,
		Soaked:       running,
		ReadyVersion: version,
	}
}

func TestAPromotedVersionGoesThroughTheWaves(t *testing.T) {
	c := newClass(map[string][]string{"stable": {"1.0.0"}, "beta": {"1.1.0"}})
	c.Members = []Member{follower("canary", "1.0.0")}
	c.list(map[string][]string{"stable": {"1.0.0", "1.1.0"}, "beta": {"1.1.0"}})
	if !c.reached("beta", "1.1.0", "rest") || !c.reached("stable", "1.1.0", "canary") ||
		c.reached("stable", "1.1.0", "rest") {
		t.Errorf("got %+v", c.Record.Versions)
	}
}

func TestAVersionThatIsAllowedLaterGoesThroughTheWaves(t *testing.T) {
	c := newClass(nil)
	c.Class.Spec.AllowedVersions = "<1.1.0"
	c.list(map[string][]string{"stable": {"1.0.0", "1.1.0"}})
	c.Members, c.Class.Spec.AllowedVersions = []Member{follower("canary", "1.0.0")}, ""
	c.list(c.Record.Catalog.Channels)
	if !c.reached("stable", "1.1.0", "canary") || c.reached("stable", "1.1.0", "rest") {
		t.Errorf("got %+v", c.Record.Versions)
	}
}

func TestAReplacedVersionIsOfferedUntilItsSuccessorIsEverywhere(t *testing.T) {
	c := newClass(map[string][]string{"stable": {"1.0.0"}}, follower("canary", "1.0.0"))
	c.list(map[string][]string{"stable": {"1.1.0"}})
	if got := c.Record.ReleasedVersions(); !slices.Equal(got, []string{"1.1.0", "1.0.0"}) {
		t.Errorf("released %v", got)
	}
	c.Members = []Member{follower("canary", "1.1.0")}
	c.list(c.Record.Catalog.Channels)
	c.list(c.Record.Catalog.Channels)
	if got := c.Record.ReleasedVersions(); !slices.Equal(got, []string{"1.1.0"}) {
		t.Errorf("released %v", got)
	}
}

func TestWhatHalts(t *testing.T) {
	failed := func(namespace string, outcome record.Outcome) Member {
		member := follower(namespace, "1.0.0")
		outcome.Change = record.Change{Kind: record.ChangeVersion, ID: "1.1.0"}
		member.Outcomes = record.Outcomes{outcome}
		return member
	}
	counts, withValues := record.Outcome{Blame: record.BlameChange}, record.Outcome{Blame: record.BlamePending}
	both := func(outcome record.Outcome) []Member { return []Member{failed("a", outcome), failed("b", outcome)} }
	for name, test := range map[string]struct {
		members []Member
		rollout *v1alpha1.Rollout
		halts   bool
	}{
		"one failure":       {[]Member{failed("a", counts)}, &v1alpha1.Rollout{}, true},
		"without a rollout": {[]Member{failed("a", counts)}, nil, true},
		"without a rollout, from before an upgrade": {
			[]Member{failed("a", record.Outcome{Blame: record.BlameChange, Migrated: true})}, nil, false,
		},
		"the tenant's own fault": {
			[]Member{failed("a", record.Outcome{Blame: record.BlameNamespace})},
			&v1alpha1.Rollout{},
			false,
		},
		"two namespaces' faults": {both(record.Outcome{Blame: record.BlameNamespace}), &v1alpha1.Rollout{}, false},
		"the cluster's fault":    {both(record.Outcome{Blame: record.BlameCluster}), &v1alpha1.Rollout{}, false},
		"two without a cure yet": {
			both(record.Outcome{Blame: record.BlamePending, Cure: &record.Cure{}}), &v1alpha1.Rollout{}, false,
		},
		"two with other changes": {
			both(record.Outcome{Blame: record.BlamePending, Together: []string{"ns-1"}}), &v1alpha1.Rollout{}, false,
		},
		"one tolerated": {[]Member{failed("a", counts)}, &v1alpha1.Rollout{MaxFailures: 1}, false},
		"one more than tolerated": {
			[]Member{failed("a", counts), failed("b", counts)},
			&v1alpha1.Rollout{MaxFailures: 1},
			true,
		},
		"one with its own values": {[]Member{failed("a", withValues)}, &v1alpha1.Rollout{}, false},
		"two with their own": {
			[]Member{failed("a", withValues), failed("b", withValues)},
			&v1alpha1.Rollout{},
			true,
		},
		"one from before a retry": {
			[]Member{failed("a", record.Outcome{Blame: record.BlameChange, RetryToken: "old"})},
			&v1alpha1.Rollout{},
			false,
		},
	} {
		c := newClass(map[string][]string{"stable": {"1.0.0"}})
		c.Members, c.Class.Spec.Rollout = test.members, test.rollout
		c.list(map[string][]string{"stable": {"1.0.0", "1.1.0"}})
		if c.Record.Halted("1.1.0") != test.halts {
			t.Errorf("%s: halts %v", name, c.Record.Halts)
		}
	}
}
