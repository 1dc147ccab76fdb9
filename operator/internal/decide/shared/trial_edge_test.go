package shared

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestAWebhookThatBreaksLateHaltsAChangeThatIsCompleteAlready(t *testing.T) {
	c := newCluster(t, map[string][]string{"1.0.0": {strings.Replace(guard, "somewhere", "SETTINGS", 1)}})
	c.release("1.0.0")
	c.pass()
	c.Settings = []string{"new", "cfg"}
	c.Record.Settings = []record.Release{{Change: record.Change{ID: "new"}, Offered: true, Complete: true}}
	c.pass()
	c.wait(13 * time.Second)
	c.answer = uncallable
	c.wait(30 * time.Second)
	if c.failure() == "" {
		t.Errorf("good is %v after %d tests", c.State.Good, c.tests)
	}
}

func TestAJobThatFailedForOneClassKeepsTheVersionFromAnother(t *testing.T) {
	c := onTrial(t, []string{job("one")}, []string{job("two")})
	c.object("job").Job = &inventory.JobEnd{Failure: "no luck"}
	c.pass()
	d := newCluster(t, c.packages)
	d.release("1.0.0")
	d.pass()
	d.OtherClasses["other"] = OtherClass{Package: "ours", Record: c.Record}
	d.release("2.0.0", "1.0.0")
	d.pass()
	if d.State.Good.Version == "2.0.0" {
		t.Error("the second class takes the version although its Job has failed")
	}
}

func TestAJobIsAwaitedAfterTheRecordWasLost(t *testing.T) {
	c := onTrial(t, []string{job("one")}, []string{job("two")})
	c.InUse = []record.Revision{{Version: "1.0.0", Digest: c.Record.Catalog.Packages["1.0.0"].Digest, Settings: "cfg"}}
	c.State, c.Record.Shared, c.Class.Status.SharedVersion = record.Shared{}, record.Shared{}, "2.0.0"
	c.pass()
	if !c.withholds() {
		t.Errorf("the Job still runs, and %s is good", c.State.Good.Version)
	}
}

func TestNewSettingsAreTriedWhenTheVersionGoesBack(t *testing.T) {
	c := onTrial(t, []string{job("one-SETTINGS")}, []string{job("two")})
	c.object("job").Job = &inventory.JobEnd{}
	c.pass()
	c.Settings, c.Class.Spec.AllowedVersions = []string{"new", "cfg"}, "<2"
	c.release("1.0.0")
	if writes := c.pass(); !c.State.OnTrial() {
		t.Errorf("wrote %q under settings that never ran, without a trial", writes)
	}
}

func TestOneTenantsObjectFailsNoWebhookThatAcceptsAnothers(t *testing.T) {
	a := record.TestRequest{Verb: record.TestUpdate, Object: inventory.Ref{Namespace: "a"}}
	b := record.TestRequest{Verb: record.TestUpdate, Object: inventory.Ref{Namespace: "b"}}
	tests := []record.WebhookTest{{WebhookRef: record.WebhookRef{Name: "a"}, Requests: []record.TestRequest{a, b}}}
	answers := map[record.TestRequest]Answer{a: {Error: "x", TimedOut: true}}
	if _, failure, _ := judgeTests(tests, answers); failure != "" {
		t.Errorf("it %s, although b's object is accepted", failure)
	}
}

func TestAPassedTrialWritesNothingAfterARestartAndEndsIfTheClockGoesBack(t *testing.T) {
	c := onTrial(t, []string{guard}, []string{guard})
	c.wait(10 * time.Second)
	passed := *c.State.Trial
	c.Memory = Memory{}
	c.wait(10 * time.Second)
	if !reflect.DeepEqual(*c.State.Trial, passed) {
		t.Errorf("the trial was %+v, and is %+v", passed, c.State.Trial)
	}
	c.now = c.now.Add(-24 * time.Hour)
	c.wait(time.Second)
	if c.State.Trial != nil {
		t.Errorf("the trial goes on for a day: %+v", c.State.Trial)
	}
}

func TestAJobThatSucceedsAsItsTrialIsReplacedDoesNotRunAgain(t *testing.T) {
	c := onTrial(t, []string{job("one")}, []string{job("two")})
	succeeded := c.object("job")
	succeeded.Job = &inventory.JobEnd{}
	content := succeeded.Content
	c.packages["3.0.0"] = []string{job("three")}
	c.Record.Catalog.Packages["3.0.0"] = record.Package{Digest: "3.0.0"}
	c.release("3.0.0", "2.0.0", "1.0.0")
	c.pass()
	if c.State.From.Version != "3.0.0" || slices.Contains(c.State.UnfinishedJobs, content) {
		t.Errorf("the objects are from %v, and these Jobs would run again: %v", c.State.From, c.State.UnfinishedJobs)
	}
}

// A trial is also given up for a moment, when a write has failed and the version's package is not at hand.
func TestAJobThatOutlivesItsTrialAndDeletesItselfDoesNotRunAgain(t *testing.T) {
	for _, endsFirst := range []bool{true, false} {
		for _, recorded := range []bool{true, false} {
			c := onTrial(t, []string{job("one")}, []string{job("two")})
			live := c.object("job")
			if !recorded {
				c.State.Jobs = withoutJob(c.State.Jobs, live.Content)
				c.Record.Shared = c.State
			}
			if endsFirst {
				live.Job, live.Terminating = &inventory.JobEnd{}, true
			}
			c.release("1.0.0")
			if writes := c.pass(); writes != "" {
				t.Errorf("ends first %t, recorded %t: going back wrote %q", endsFirst, recorded, writes)
			}
			live.Job, live.Terminating = &inventory.JobEnd{}, true
			if writes := c.pass() + c.pass(); writes != "release job" {
				t.Errorf("ends first %t, recorded %t: its end led to %q", endsFirst, recorded, writes)
			}
			delete(c.objects, live.Key())
			if writes := c.retry("2.0.0", "1.0.0"); writes != "" || c.State.Good.Version != "2.0.0" {
				t.Errorf("ends first %t, recorded %t: the retry wrote %q, and %s is good",
					endsFirst, recorded, writes, c.State.Good.Version)
			}
		}
	}
}
