package rollout

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// completeReport is of a class in which no wave has anything left to wait for.
func completeReport() Report {
	c := newClass(map[string][]string{"stable": {"1.0.0"}, "beta": {"1.0.0"}})
	decision := Decide(c.Input, time.Unix(0, 0))
	inPlace := record.Subjects{Version: "1.0.0", Settings: "cfg-0"}
	decision.Record.Shared = record.Shared{Head: inPlace.Version, From: inPlace, Good: inPlace}
	return Report{Class: c.Class, Record: decision.Record, Rollouts: decision.Rollouts}
}

func TestAChangeOnTrialIsNotComplete(t *testing.T) {
	for _, change := range []record.Change{
		{Kind: record.ChangeVersion, ID: "1.0.0"}, {Kind: record.ChangeSettings, ID: "cfg-0"},
	} {
		report := completeReport()
		report.Record.Shared.Trial = &record.Trial{Of: report.Record.Shared.From, Change: change, Awaits: "the Job"}
		status, _ := Status(report, time.Unix(0, 0))
		upToDate := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate)
		if upToDate.Reason != v1alpha1.ReasonRollingOut || !strings.Contains(upToDate.Message, "the Job") {
			t.Errorf("%s: the condition is %+v", change.Kind, upToDate)
		}
		for _, rollout := range status.Rollouts {
			if (rollout.State == v1alpha1.RolloutProgressing) != (rollout.Version == change.ID) {
				t.Errorf("%s: a rollout is %+v", change.Kind, rollout)
			}
		}
	}
}

func TestAFailedJobStallsTheClass(t *testing.T) {
	report := completeReport()
	report.FailedJob = "the shared Job failed"
	status, _ := Status(report, time.Unix(0, 0))
	if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) ||
		status.Rollouts[0].State != v1alpha1.RolloutFailed {
		t.Errorf("the status is %+v", status)
	}
}
