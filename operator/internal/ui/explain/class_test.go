package explain_test

import (
	"slices"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func TestAWaveNamesTheFailedApartFromTheAwaited(t *testing.T) {
	class := decode[v1alpha1.ControllerClass](t, `status: {rollouts: [{version: 1.1.0, state: Progressing, waves: [
  {name: a, reached: true, total: 4, updated: 1, skipped: 2, failed: 1, failedNamespaces: [team-b],
    waitingFor: its soak, namespaces: [team-c, team-d]}]}]}`)
	got := explain.Rollouts(class, 1, now)[0].Waves[0].Summary
	if got != "1 failed (team-b), 1 skipped, waits for its soak (team-c, ...)" {
		t.Errorf("got %q", got)
	}
}

func TestOriginLeavesOutCredentials(t *testing.T) {
	class := decode[v1alpha1.ControllerClass](t,
		`spec: {source: {url: "https://kim:secret@charts.example.com/stable?token=secret", chart: db}}`)
	if got := explain.Origin(class); got != "Helm chart db from https://charts.example.com/stable" {
		t.Errorf("got %q", got)
	}
}

func TestSigners(t *testing.T) {
	class := decode[v1alpha1.ControllerClass](t,
		`status: {signatures: [{version: 1.2.0, signer: a.pub}, {version: 1.1.0, signer: a.pub}, {version: 1.0.0}]}`)
	if got := explain.Signers(class); !slices.Equal(got, []string{"1.2.0, 1.1.0 by a.pub", "1.0.0 not verified"}) {
		t.Errorf("got %q", got)
	}
}

func TestWhyNotPin(t *testing.T) {
	const running = `currentVersion: 1.1.0, `
	for _, c := range []struct {
		status, class, wanted string
		refused               bool
	}{
		{running + `availableVersions: [1.2.0, 1.0.0]`, ``, "1.0.0", false},
		{running + `availableVersions: [1.2.0, 1.0.0]`, ``, "~1.2", false},
		{running + `availableVersions: [1.2.0, 1.0.0]`, ``, "1.1.0", false}, // What runs may stay.
		{running + `availableVersions: [1.2.0, 1.0.0]`, ``, "~2", true},
		{running + `availableVersions: [1.2.0]`, `spec: {tenantMay: [Pause]}`, "1.2.0", true},
		{running, ``, "1.1.0", true},
		{
			running + `availableVersions: [1.2.0], targetVersion: 1.2.0, ` +
				`failedChange: {id: 1.2.0}, conditions: [{type: Ready, status: "False", reason: RolledBack}]`,
			``,
			"1.2.0",
			true,
		},
		{``, ``, "9.0.0", false}, // Nothing is known yet.
	} {
		wanted, err := channel.ParseRange(c.wanted)
		why := explain.WhyNotPin(decode[v1alpha1.Context](t, "status: {"+c.status+"}"),
			decode[v1alpha1.ControllerClass](t, c.class), wanted)
		if err != nil || (why != "") != c.refused {
			t.Errorf("%+v: got %q, %v", c, why, err)
		}
	}
}

func TestARolloutsMessageIsLeftToItsWaveUnlessItSaysMore(t *testing.T) {
	for message, want := range map[string]bool{"wave a waits for its soak": true, "it waits for a shared Job": false} {
		class := decode[v1alpha1.ControllerClass](t, `status: {rollouts: [{state: Progressing, message: `+message+
			`, waves: [{total: 1, waitingFor: its soak}]}]}`)
		if got := explain.Rollouts(class, 1, now)[0].SaidByWave; got != want {
			t.Errorf("%s: got %t", message, got)
		}
	}
}

func TestTheStateOfARollout(t *testing.T) {
	const progressing = `status: {rollouts: [{state: Progressing}]}, `
	complete := func(skipped string) string {
		return `status: {rollouts: [{state: Complete, waves: [{total: 10, updated: 2, skipped: 8, ` + skipped + `}]}]}`
	}
	const elsewhere = `{reason: on another channel, contexts: `
	for _, c := range [][2]string{
		{progressing, "Progressing"},
		{progressing + `spec: {paused: true}`, "Paused"},
		{progressing + annotated("pause"), "Paused"},
		{progressing + annotated("suspend"), "Suspended"},
		{progressing + `spec: {rollout: {hold: true}}`, "On hold"},
		{complete(`skippedBecause: [{reason: pinned, contexts: 8}]`), "Complete, 8 of 10 left behind"},
		{
			complete(`skippedBecause: [{reason: stopped, contexts: 8, later: true}]`) + `, spec: {paused: true}`,
			"Paused",
		},
		{complete(`skippedBecause: [` + elsewhere + `8}]`), "Complete"},
		{complete(`failed: 1, skippedBecause: [` + elsewhere + `5}]`), "Complete, 1 failed, 2 of 5 left behind"},
	} {
		if got := explain.Rollouts(decode[v1alpha1.ControllerClass](t, c[0]), 1, now)[0].State; got != c[1] {
			t.Errorf("%s: got %q", c[0], got)
		}
	}
}

func TestSharedObjectsNameWhoHoldsThem(t *testing.T) {
	class := decode[v1alpha1.ControllerClass](t, `status: {sharedVersion: 1.1.0,
  borrowed: [{class: other, objects: 3, first: ClusterRole a}, {objects: 1, first: CustomResourceDefinition b}]}`)
	if got := explain.SharedObjects(class, false); !slices.Equal(got, []string{
		"the shared objects are those of version 1.1.0",
		"ClusterRole a and 2 more belong to class other, so this class never writes there",
		"CustomResourceDefinition b belongs to somebody other than Stagger, so this class never writes there",
	}) {
		t.Errorf("got %q", got)
	}
}
