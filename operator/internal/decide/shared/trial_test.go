package shared

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const guard = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, " +
	"metadata: {name: hook}, webhooks: [{name: a, rules: [{resources: [things]}], clientConfig: {url: somewhere}}]}"

var uncallable = Answer{Error: `Internal error occurred: failed calling webhook "a": connection refused`}

// onTrial gives a cluster in which version 2.0.0 has just been applied over 1.0.0.
func onTrial(t *testing.T, first, second []string) *cluster {
	c := newCluster(t, map[string][]string{"1.0.0": first, "2.0.0": second})
	c.release("1.0.0")
	c.pass()
	if c.State.Trial != nil || c.State.Good.Version != "1.0.0" {
		t.Fatalf("the first version is on trial: %+v", c.State)
	}
	c.run("1.0.0")
	c.release("2.0.0", "1.0.0")
	c.Record.Versions = []record.Release{{Change: record.Change{ID: "2.0.0"}, Offered: true}}
	c.pass()
	return c
}

// wait makes a pass each second.
func (c *cluster) wait(duration time.Duration) {
	for end := c.now.Add(duration); c.now.Before(end); c.pass() {
		c.now = c.now.Add(time.Second)
	}
}

func (c *cluster) halt(version string, released ...string) string {
	c.Record.Halts = map[string]record.Halt{version: {Kind: record.ChangeVersion}}
	c.release(released...)
	return c.pass()
}

func (c *cluster) retry(released ...string) string {
	c.Record.Halts = nil
	c.release(released...)
	return c.pass()
}

func (c *cluster) failure() string { return cmp.Or(c.State.Trial, &record.Trial{}).Failure }

func (c *cluster) withholds() bool {
	return c.State.Withholds(record.Subjects{Version: "1.0.0", Settings: "cfg"},
		record.Subjects{Version: "2.0.0", Settings: "cfg"})
}

func TestWhatAnAnswerMeans(t *testing.T) {
	for name, test := range map[string]struct {
		answer   Answer
		failure  string
		untested bool
	}{
		"accepted":        {},
		"uncallable":      {answer: uncallable, failure: "cannot be called: connection refused"},
		"slow":            {answer: Answer{Error: "deadline", TimedOut: true}, failure: "does not answer"},
		"denied":          {answer: Answer{Error: `admission webhook "a" denied the request: no`}},
		"edited":          {answer: Answer{Error: uncallable.Error, Edited: true}, untested: true},
		"gone":            {answer: Answer{Error: "not found"}, untested: true},
		"somebody else's": {answer: Answer{Error: `failed calling webhook "other": refused`}, untested: true},
		"quoted": {
			answer:   Answer{Error: `admission webhook "b" denied the request: ` + uncallable.Error},
			untested: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := onTrial(t, []string{guard}, []string{guard})
			if !c.withholds() || c.State.Good.Version != "1.0.0" {
				t.Fatalf("the version counts as good before its test: %+v", c.State)
			}
			c.answer = test.answer
			c.wait(25 * time.Second)
			fails := test.failure != ""
			if got := c.failure(); (got != "") != fails || !strings.Contains(got, test.failure) {
				t.Errorf("the failure is %q, want %q", got, test.failure)
			}
			if c.withholds() != fails || (c.State.Good.Version == "2.0.0") == fails {
				t.Errorf("withholds is %v, and %s is good", c.withholds(), c.State.Good.Version)
			}
			if (len(c.State.Untested) > 0) != test.untested {
				t.Errorf("untested are %v", c.State.Untested)
			}
		})
	}
}

func TestOnlyLastingTroubleFailsAWebhook(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		c, broken := onTrial(t, []string{guard}, []string{guard}), seed%2 == 0
		begins, lasts := random.IntN(60), random.IntN(6)
		for second := range 90 {
			c.answer = Answer{}
			// A broken one still works now and then, over a connection that the API server has kept.
			if second >= begins && (second < begins+lasts || broken && (second%4 != 0 || random.IntN(2) == 0)) {
				c.answer = uncallable
			}
			if random.IntN(50) == 0 && second < begins {
				c.Memory = Memory{}
			}
			c.wait(time.Second)
			if broken && second == begins+20 && c.failure() == "" {
				t.Fatalf("seed %d: the webhook has failed for 20 seconds, and the trial is %+v", seed, c.State.Trial)
			}
		}
		if !broken && (c.failure() != "" || c.withholds()) {
			t.Fatalf("seed %d: after %d seconds of trouble the trial is %+v", seed, lasts, c.State.Trial)
		}
	}
}

func TestAPassedTrialCostsNothingOnceItsWatchIsOver(t *testing.T) {
	c := onTrial(t, []string{guard}, []string{guard})
	c.wait(10*time.Second + retestFor)
	before := c.tests
	c.wait(time.Minute)
	if c.State.Trial != nil || c.tests != before || !c.Memory.TestAt.IsZero() {
		t.Errorf("%d more tests were made, and the trial is %+v", c.tests-before, c.State.Trial)
	}
}

func TestARetryIsTestedEvenIfTheWebhookHasNotRecovered(t *testing.T) {
	c := onTrial(t, []string{guard}, []string{guard})
	c.answer = uncallable
	c.wait(15 * time.Second)
	if writes := c.halt("2.0.0", "1.0.0"); writes != "hook 1.0.0" || c.State.OnTrial() {
		t.Fatalf("going back wrote %q, with the trial %+v", writes, c.State.Trial)
	}
	c.retry("2.0.0", "1.0.0")
	c.wait(15 * time.Second)
	if c.failure() == "" {
		t.Errorf("the trial is %+v", c.State.Trial)
	}
}

func TestAnEmptyBundleIsAwaitedUntilTheDeadline(t *testing.T) {
	injected := strings.Replace(guard, "url: somewhere", "service: {name: server}", 1)
	c := onTrial(t, []string{injected}, []string{injected})
	c.answer = uncallable
	c.wait(time.Minute)
	if !strings.Contains(c.State.Awaits(), "caBundle") {
		t.Fatalf("the trial is %+v", c.State.Trial)
	}
	c.wait(policy.Deadline(c.Class))
	if c.failure() == "" {
		t.Errorf("the trial is %+v", c.State.Trial)
	}
}

func TestAJobRunsUntilItHasSucceededOnce(t *testing.T) {
	for name, end := range map[string]func(*inventory.Live){
		"failed: no luck": func(live *inventory.Live) {
			live.Job = &inventory.JobEnd{Failure: "no luck"}
		},
		"was deleted before it finished": func(live *inventory.Live) { live.Terminating = true },
	} {
		t.Run(name, func(t *testing.T) {
			c := onTrial(t, []string{job("one")}, []string{job("two")})
			if !strings.Contains(c.State.Awaits(), "Job job to finish") || !c.withholds() {
				t.Fatalf("the trial is %+v", c.State.Trial)
			}
			end(c.object("job"))
			if writes := c.pass(); writes != "" || !strings.HasSuffix(c.failure(), name) {
				t.Fatalf("wrote %q, and the failure is %q", writes, c.failure())
			}
			if writes := c.halt("2.0.0", "1.0.0"); writes != "release job" {
				t.Fatalf("going back wrote %q", writes)
			}
			if writes := c.retry("2.0.0", "1.0.0"); writes != "job 2.0.0" || !c.withholds() {
				t.Fatalf("the retry wrote %q, with the trial %+v", writes, c.State.Trial)
			}
			c.object("job").Job = &inventory.JobEnd{}
			if writes := c.pass() + "/" + c.pass(); writes != "/release job" || c.State.Good.Version != "2.0.0" {
				t.Errorf("wrote %q, and the state is %+v", writes, c.State)
			}
		})
	}
}

func TestAVersionLeavesWhateverAContextStillRuns(t *testing.T) {
	for _, first := range [][]string{{role("get")}, nil} {
		for _, how := range []string{"halted", "excluded", "excluded during a hold"} {
			c := onTrial(t, first, []string{role("list"), server("two"), guard})
			c.wait(10 * time.Second)
			c.run("2.0.0", "1.0.0")
			c.pass()
			c.Class.Spec.Rollout = &v1alpha1.Rollout{Hold: strings.HasSuffix(how, "hold")}
			c.release("1.0.0")
			if how == "halted" {
				c.halt("2.0.0", "1.0.0")
			} else {
				c.Class.Spec.AllowedVersions = "<2"
				c.pass()
			}
			rules := fmt.Sprint(c.whole[c.object("role").Key()].Object["rules"])
			if c.State.From.Version != "1.0.0" || len(c.objects) != 1 || !strings.Contains(rules, "list") {
				t.Errorf("%s: from %s are %v, with the rules %s", how, c.State.From.Version, c.objects, rules)
			}
		}
	}
}

func TestAnExcludedVersionServesItsWavesUntilItsSuccessorHasReachedThem(t *testing.T) {
	c := onTrial(t, []string{role("get"), server("one")}, []string{role("get")})
	c.Class.Spec.AllowedVersions = ">=2"
	c.release("2.0.0")
	if writes := c.pass(); writes != "" {
		t.Errorf("during the rollout it wrote %q", writes)
	}
	c.Record.Versions[0].Complete = true
	if writes := c.pass(); writes != "delete server" {
		t.Errorf("after the rollout it wrote %q", writes)
	}
}

func TestAServerThatKeepsGoingDownFailsItsTrial(t *testing.T) {
	for name, test := range map[string]struct {
		up, down time.Duration
		times    int
		failure  string
	}{
		"crashes before it has passed": {3 * time.Second, 10 * time.Second, 3, "3 times"},
		"crashes after it has passed":  {8 * time.Second, 20 * time.Second, 3, "3 times"},
		"never comes back":             {8 * time.Second, 11 * time.Minute, 1, "not ready again"},
		"is drained twice":             {8 * time.Second, 5 * time.Minute, 2, ""},
		"is drained after the watch":   {3 * time.Minute, 11 * time.Minute, 3, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := onTrial(t, []string{server("one"), guard}, []string{server("two"), guard})
			for range test.times {
				c.wait(test.up)
				c.object("server").Scale.Available, c.answer = 0, uncallable
				c.wait(test.down)
				c.object("server").Scale.Available, c.answer = 1, Answer{}
			}
			c.wait(3 * time.Minute)
			if !strings.Contains(c.failure(), test.failure) || (c.State.Trial == nil) != (test.failure == "") {
				t.Errorf("the trial is %+v, want the failure %q", c.State.Trial, test.failure)
			}
		})
	}
}

func TestAJobThatCannotBeReleasedHidesNoFailure(t *testing.T) {
	c := onTrial(t, []string{job("one"), guard}, []string{job("two"), guard})
	c.object("job").Job, c.answer, c.refuses = &inventory.JobEnd{}, uncallable, "job"
	c.wait(15 * time.Second)
	if c.failure() == "" {
		t.Fatalf("the trial is %+v", c.State.Trial)
	}
	c.refuses = ""
	if writes := c.halt("2.0.0", "1.0.0"); writes != "hook 1.0.0, release job" {
		t.Errorf("going back wrote %q", writes)
	}
}

func TestAFailedJobThatHaltsNothingIsNamed(t *testing.T) {
	c := newCluster(t, map[string][]string{"1.0.0": {job("one")}, "2.0.0": {job("two")}})
	c.release("1.0.0")
	c.pass()
	c.object("job").Job = &inventory.JobEnd{Failure: "no luck"}
	c.pass()
	if !strings.Contains(c.Memory.FailedJob, "no luck") {
		t.Errorf("of the first version's Job it says %q", c.Memory.FailedJob)
	}
	c.release("2.0.0", "1.0.0")
	c.pass()
	c.object("job").Job = &inventory.JobEnd{Failure: "no luck"}
	c.pass()
	c.halt("2.0.0", "1.0.0")
	if c.Memory.FailedJob != "" {
		t.Errorf("of what a halted version has left it says %q", c.Memory.FailedJob)
	}
}
