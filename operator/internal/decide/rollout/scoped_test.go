package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var label = record.Change{Kind: record.ChangeNamespace, ID: "ns-1"}

// threeWaves has one Context on 1.0.0 in each of the waves canary, middle and rest.
func threeWaves() *class {
	c := newClass(map[string][]string{"stable": {"1.0.0"}})
	c.Class.Spec.Rollout.Waves = []v1alpha1.Wave{
		{Name: "canary", Namespaces: []string{"canary"}, Soak: "5m"},
		{Name: "middle", Namespaces: []string{"middle"}, Approval: v1alpha1.ApprovalManual},
	}
	for _, wave := range []string{"canary", "middle", "rest"} {
		member := follower(wave, "1.0.0")
		member.Wave = wave
		c.Members = append(c.Members, member)
	}
	return c
}

// decide gives the waves that a scoped change has reached, and the class's rollouts besides that of its version.
func (c *class) decide(id string) (reached []string, others []v1alpha1.RolloutStatus) {
	c.Record = Decide(c.Input, time.Unix(0, 0)).Record
	decision := Decide(c.Input, time.Unix(0, 0).Add(editPatience))
	c.Record = decision.Record
	if release := c.Record.ScopedRelease(id); release != nil {
		reached = release.Reached
	}
	return reached, decision.Rollouts[1:]
}

func TestAScopedChangePassesOverWavesThatItDoesNotConcern(t *testing.T) {
	c := threeWaves()
	canary, rest := &c.Members[0], &c.Members[2]
	canary.Wants, rest.Wants = []record.Change{label}, []record.Change{label}
	reached, others := c.decide(label.ID)
	if !slices.Equal(reached, []string{"canary"}) || others[0].Kind != "Namespace" {
		t.Errorf("at first it has reached %v: %+v", reached, others)
	}
	canary.Wants, canary.Tries, canary.Awaited, canary.Trying = nil, []record.Change{label}, true, true
	if reached, _ := c.decide(label.ID); !slices.Equal(reached, []string{"canary"}) {
		t.Errorf("during the soak it has reached %v", reached)
	}
	canary.Tries, canary.Awaited, canary.Trying, canary.Proved = nil, false, false, []string{label.ID}
	if reached, _ := c.decide(label.ID); !slices.Equal(reached, []string{"canary", "rest"}) {
		t.Errorf("after the soak it has reached %v", reached)
	}
	c.Members[1].Wants = []record.Change{label}
	if reached, others := c.decide(label.ID); slices.Contains(reached, "middle") || !others[0].Waves[1].NeedsApproval {
		t.Errorf("a wave that it comes to concern needs no approval: %+v", others)
	}
	c.Members[1].Wants, rest.Wants = nil, nil
	if _, others := c.decide(label.ID); len(c.Record.Scoped)+len(others) > 0 {
		t.Errorf("it outlives its use: %+v", c.Record.Scoped)
	}
}

func TestAScopedChangeWaitsForAContextThatCannotTellYet(t *testing.T) {
	c := threeWaves()
	c.Members[0].Examines, c.Members[2].Wants = []string{label.ID}, []record.Change{label}
	if reached, _ := c.decide(label.ID); len(reached) > 0 {
		t.Errorf("it has reached %v", reached)
	}
	c.Members[0].Examines = nil
	if reached, _ := c.decide(label.ID); !slices.Equal(reached, []string{"rest"}) {
		t.Errorf("it is nothing to the canary, and has reached %v", reached)
	}
}

func TestANamespacesChangeGivesTheEditTimeToReachTheCanary(t *testing.T) {
	c, now := threeWaves(), time.Unix(0, 0)
	c.Members[2].Wants = []record.Change{label}
	decision := Decide(c.Input, now)
	if release := decision.Record.ScopedRelease(label.ID); release.Started() || decision.Wake.Sub(now) != editPatience {
		t.Errorf("it has reached %v, and wakes at %v", release.Reached, decision.Wake)
	}
	c.decide(label.ID)
	c.Members[0].Wants = []record.Change{label}
	if reached, _ := c.decide(label.ID); !slices.Equal(reached, []string{"canary"}) {
		t.Errorf("once it concerns the canary, it has reached %v", reached)
	}
}

func TestACanaryThatProvesNothingKeepsAScopedChangeBack(t *testing.T) {
	c := threeWaves()
	c.Members[0].Wants, c.Members[2].Wants = []record.Change{label}, []record.Change{label}
	c.Members[0].SkipReason = "stopped"
	if reached, others := c.decide(label.ID); slices.Contains(reached, "rest") || !others[0].Waves[2].NeedsApproval {
		t.Errorf("it has reached %v: %+v", reached, others)
	}
}

func TestAHaltOfAScopedChangeEndsWithARetryOrWithTheEdit(t *testing.T) {
	for name, end := range map[string]func(*class){
		"retry": func(c *class) {
			c.Class.Annotations = map[string]string{v1alpha1.RetryAnnotation: "now@" + label.ID}
		},
		"undo": func(c *class) { c.Members[0].Wants = nil },
	} {
		c := threeWaves()
		c.Members[0].Wants = []record.Change{label}
		c.Members[0].Outcomes = record.Outcomes{{Change: label, Blame: record.BlameChange, Message: "it crashed"}}
		if _, others := c.decide(label.ID); others[0].State != v1alpha1.RolloutHalted {
			t.Errorf("%s: got %+v", name, others)
		}
		end(c)
		c.decide(label.ID)
		if len(c.Record.Halts) > 0 {
			t.Errorf("%s: halted are %v", name, c.Record.Halts)
		}
	}
}

func TestACorrectionBeginsOnlyWithAnApproval(t *testing.T) {
	c, correction := threeWaves(), record.Change{Kind: record.ChangeCorrection, ID: "correction-1"}
	c.Members[0].Wants = []record.Change{correction}
	if reached, others := c.decide(correction.ID); len(reached) > 0 || !others[0].Waves[0].NeedsApproval {
		t.Errorf("it has reached %v: %+v", reached, others)
	}
	c.Class.Spec.Rollout.Approved = []v1alpha1.Approval{{Wave: "canary", Version: correction.ID}}
	if reached, _ := c.decide(correction.ID); !slices.Equal(reached, []string{"canary"}) {
		t.Errorf("with the approval it has reached %v", reached)
	}
}

func TestTheSharedObjectsGainAnIgnoreRuleAtOnceAndLoseItWithTheFirstWave(t *testing.T) {
	c := threeWaves()
	c.Class.Spec.Rollout.Hold, c.Class.Spec.Ignore = true, []v1alpha1.IgnoreRule{{Paths: []string{"/spec"}}}
	c.decide("")
	c.Class.Spec.Ignore = nil
	c.decide("")
	if len(c.Record.Shared.Ignore) != 1 {
		t.Errorf("on hold the rules are %v", c.Record.Shared.Ignore)
	}
	removal := record.Change{Kind: record.ChangeIgnoreRules, ID: "ignore-1"}
	c.Class.Spec.Rollout.Hold, c.Members[1].Wants = false, []record.Change{removal}
	c.decide("")
	if len(c.Record.Shared.Ignore) != 1 {
		t.Errorf("before the approval the rules are %v", c.Record.Shared.Ignore)
	}
	c.Class.Spec.Rollout.Approved = []v1alpha1.Approval{{Wave: "middle", Version: removal.ID}}
	c.decide("")
	if len(c.Record.Shared.Ignore) != 0 {
		t.Errorf("after the approval the rules are %v", c.Record.Shared.Ignore)
	}
}
