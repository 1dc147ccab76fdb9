package version_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

var all = []string{"1.0.0", "1.1.0", "1.1.1", "2.0.0-rc.1", "2.0.0"}

// released gives a class whose listed versions are prepared, and have reached every wave.
func released(listed []string) *record.Class {
	state := &record.Class{
		Catalog: record.Catalog{
			Channels:   map[string][]string{"stable": listed},
			Versions:   all,
			Enumerable: true,
			Packages:   map[string]record.Package{},
		},
		Settings: []record.Release{
			{Change: record.Change{Kind: record.ChangeSettings, ID: "cfg"}, Offered: true, Complete: true},
		},
		Shared: record.Shared{Head: listed[len(listed)-1], From: record.Subjects{Settings: "cfg"}, Covers: all},
		Halts:  map[string]record.Halt{},
	}
	for _, v := range all {
		state.Catalog.Packages[v] = record.Package{Digest: "digest"}
	}
	for _, v := range listed {
		state.Versions = append(state.Versions, record.Release{
			Change:   record.Change{Kind: record.ChangeVersion, ID: v},
			Channel:  "stable",
			Offered:  true,
			Complete: true,
		})
	}
	return state
}

func running(v string) *record.Context {
	if v == "" {
		return nil
	}
	return &record.Context{Revision: record.Revision{Version: v, Digest: "digest", Settings: "cfg"}, ReadyVersion: v}
}

func TestResolve(t *testing.T) {
	for name, test := range map[string]struct{ asked, allowed, runs, want, reason string }{
		"the newest in the channel":     {want: "1.1.1"},
		"the newest in a range":         {asked: "~1.0", want: "1.0.0"},
		"a pin that no channel lists":   {asked: "1.1.0", want: "1.1.0"},
		"a pin past the newest release": {asked: "2.0.0", reason: v1alpha1.ReasonVersionNotAllowed},
		"a pin that does not exist":     {asked: "0.1.0", reason: v1alpha1.ReasonVersionNotFound},
		"a pin that the class excludes": {
			asked:   "1.0.0",
			allowed: ">1.0.0",
			reason:  v1alpha1.ReasonVersionNotAllowed,
		},
		"text that is no version":         {asked: "banana", reason: v1alpha1.ReasonInvalidVersion},
		"it never moves down by itself":   {runs: "2.0.0", want: "2.0.0"},
		"it leaves a version that is out": {runs: "2.0.0", allowed: "<2.0.0", want: "1.1.1"},
	} {
		class := &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{AllowedVersions: test.allowed}}
		got := version.NewResolver(class, released([]string{"1.0.0", "1.1.1"}), policy.Tenant{}, running(test.runs)).
			Resolve(record.Request{Version: test.asked, Channel: "stable"})
		reason := cmp.Or(got.Obstacle, &conditions.Obstacle{}).Reason
		if got.Version != test.want || reason != test.reason {
			t.Errorf("%s: got %q and %q", name, got.Version, reason)
		}
	}
}

func TestUpgradePaths(t *testing.T) {
	catalog := record.Catalog{
		Versions: all,
		Packages: map[string]record.Package{"2.0.0": {UpgradeFrom: ">=1.1.0", DowngradeTo: ">=1.1.0"}},
	}
	for _, test := range []struct{ from, to, cure string }{
		{"1.0.0", "2.0.0", "pin version 1.1.1 first"},
		{"2.0.0", "1.0.0", "pin version 1.1.0 first"},
		{"1.1.0", "2.0.0", ""},
		{"", "2.0.0", ""},
	} {
		got := version.PathObstacle(catalog, test.from, test.to)
		if (got == nil) != (test.cure == "") || got != nil && !strings.HasSuffix(got.Message, test.cure) {
			t.Errorf("from %s to %s: %+v", test.from, test.to, got)
		}
	}
}

// The rollout predicts with Follow where the planner will go with Resolve, and status offers with
// Available what Resolve will accept.
func TestThePartsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listed := rapid.SliceOfNDistinct(rapid.SampledFrom(all), 1, len(all), rapid.ID).Draw(t, "listed")
		slices.SortFunc(listed, channel.Compare)
		state := released(listed)
		state.Halts[rapid.SampledFrom(append(slices.Clone(all), "none")).
			Draw(t, "halted")] = record.Halt{Message: "it failed"}
		class := &v1alpha1.ControllerClass{
			Spec: v1alpha1.ControllerClassSpec{
				AllowedVersions: rapid.SampledFrom([]string{"", "!=1.1.0", "<2.0.0"}).Draw(t, "allowed"),
			},
		}
		asked := rapid.SampledFrom([]string{"", "~1.1", "^1", ">=2.0.0-0"}).Draw(t, "asked")
		runs := rapid.SampledFrom(append(slices.Clone(all), "")).Draw(t, "runs")
		resolver := version.NewResolver(class, state, policy.Tenant{}, running(runs))

		wanted, _ := channel.ParseRange(asked)
		allowed, _ := channel.ParseAllowed(class.Spec.AllowedVersions)
		predicted := version.Follow(wanted, allowed, runs).Target(version.Offered(state, func(r record.Release) bool {
			return !state.Halted(r.ID)
		}))
		if got := resolver.Resolve(record.Request{Version: asked, Channel: "stable"}).Version; got != predicted {
			t.Fatalf("Resolve gives %q, and Follow %q", got, predicted)
		}
		for _, pin := range all {
			accepted := resolver.Resolve(record.Request{Version: pin, Channel: "stable"}).Version == pin
			if offered := slices.Contains(resolver.Available(), pin); offered != accepted && pin != runs {
				t.Fatalf("%s is offered: %t, and accepted: %t", pin, offered, accepted)
			}
		}
	})
}

func TestNoContextMovesToAPackageThatWasNotVerified(t *testing.T) {
	class := &v1alpha1.ControllerClass{
		Spec: v1alpha1.ControllerClassSpec{Source: v1alpha1.Source{Verify: &v1alpha1.Verify{}}},
	}
	for name, test := range map[string]struct {
		asked, runs, signed string
		// unread means that the source has not been read since verify was set or changed.
		unread       bool
		want, reason string
	}{
		"an upgrade": {runs: "1.0.0", want: "1.0.0", reason: v1alpha1.ReasonVerificationFailed},
		"a pin": {
			asked:  "1.0.0",
			runs:   "1.1.1",
			signed: "1.1.1",
			reason: v1alpha1.ReasonVerificationFailed,
		},
		"a new Context":           {signed: "1.0.0", want: "1.0.0", reason: v1alpha1.ReasonVerificationFailed},
		"what runs keeps running": {runs: "1.1.1", want: "1.1.1"},
		"a signed version":        {runs: "1.0.0", signed: "1.1.1", want: "1.1.1"},
		"under another policy": {
			runs:   "1.0.0",
			signed: "1.1.1",
			unread: true,
			reason: v1alpha1.ReasonWaitingForClass,
		},
	} {
		state := released([]string{"1.0.0", "1.1.1"})
		state.Catalog.Packages[test.signed] = record.Package{Digest: "digest", Signer: record.Signer{Key: "a.pub"}}
		if !test.unread {
			state.Catalog.Origin = policy.SourceHash(class)
		}
		got := version.NewResolver(class, state, policy.Tenant{}, running(test.runs)).
			Resolve(record.Request{Version: test.asked, Channel: "stable"})
		reason := cmp.Or(got.Obstacle, &conditions.Obstacle{}).Reason
		if got.Version != test.want || reason != test.reason {
			t.Errorf("%s: got %q and %q", name, got.Version, reason)
		}
	}
}
