package rollout

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestALostRecordGetsItsHaltsFromStatus(t *testing.T) {
	channels := map[string][]string{"stable": {"1.0.0", "1.1.0", "1.2.0"}}
	c := newClass(nil, follower("canary", "1.0.0"))
	c.Record = &record.Class{}
	c.Class.Annotations = map[string]string{v1alpha1.RetryAnnotation: "handled"}
	// Status from before the kinds were named has none.
	c.Class.Status = v1alpha1.ControllerClassStatus{
		Settings:         "cfg-0",
		LastHandledRetry: "handled",
		Halts: []v1alpha1.HaltStatus{
			{Version: "1.1.0", Kind: "Version", Message: "the later one"},
			{Version: "1.2.0", Message: "the earlier one"},
		},
	}
	// A suspended class writes its status without deciding anything.
	c.Class.Status, _ = Status(Report{Class: c.Class, Record: c.Record}, time.Unix(0, 0))
	c.list(channels)
	status, _ := Status(Report{Class: c.Class, Record: c.Record}, time.Unix(0, 0))
	c.Class.Status.Halts[1].Kind = "Version"
	for i := range c.Class.Status.Halts {
		c.Class.Status.Halts[i].OfferedIn = "stable"
	}
	if !slices.Equal(status.Halts, c.Class.Status.Halts) ||
		!slices.Equal(c.Record.ReleasedVersions(), []string{"1.0.0"}) {
		t.Errorf("halted are %+v, and released %v", status.Halts, c.Record.ReleasedVersions())
	}
	c.Class.Annotations[v1alpha1.RetryAnnotation] = "new"
	c.list(channels)
	if halted := c.Record.HaltedIDs(); !slices.Equal(halted, []string{"1.2.0"}) {
		t.Errorf("after a retry, halted are %v", halted)
	}
}

func TestAFaultThatOnlyAnAdminCanMendStallsTheClass(t *testing.T) {
	c := newClass(map[string][]string{"stable": {"1.0.0"}})
	full := &conditions.Obstacle{Reason: v1alpha1.ReasonStorageRefused, Message: "exceeded quota", ByAdmin: true}
	member := follower("canary", "1.0.0")
	member.Blocked = map[string]*conditions.Obstacle{"1.1.0": full}
	for name, report := range map[string]Report{"class": {Err: full}, "member": {Members: []Member{member}}} {
		report.Class, report.Record = c.Class, c.Record
		status, _ := Status(report, time.Unix(0, 0))
		stalled := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
		if stalled.Status != metav1.ConditionTrue || stalled.Reason != full.Reason {
			t.Errorf("%s: got %+v", name, stalled)
		}
	}
}
