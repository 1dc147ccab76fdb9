package edit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestAFullListOfApprovalsLosesThoseThatNoLongerMatter(t *testing.T) {
	c, editor, _ := setUp(t, "full")
	kept := []v1alpha1.Approval{
		{Wave: "prod", Version: "1.0.7"},
		{Wave: "prod", Version: "v1.0.8"},
		{Wave: "prod", Version: "2.0.0"},
		{Wave: "prod", Version: "3.0.0"},
		{Wave: "prod", Version: "cfg-bbbbbbbbbb"},
	}
	class := waitingForApproval(c)
	approved := append(slices.Clone(kept), v1alpha1.Approval{Wave: "gone", Version: "3.0.0"},
		v1alpha1.Approval{Wave: "prod", Version: "cfg-aaaaaaaaaa"})
	for i := len(approved); i < 256; i++ {
		approved = append(approved, v1alpha1.Approval{Wave: "prod", Version: fmt.Sprint("0.1.", i)})
	}
	class.Spec.Rollout.Approved = approved[:256:256]
	c.Must(c.Client.Update(t.Context(), class))
	status := func(released string) {
		class.Status = v1alpha1.ControllerClassStatus{
			ReleasedVersion: released,
			Settings:        "cfg-bbbbbbbbbb",
			Versions:        []v1alpha1.VersionCount{{Version: "1.0.7"}},
			Rollouts:        []v1alpha1.RolloutStatus{{Version: "1.0.8"}},
		}
		c.Must(c.Client.Status().Update(t.Context(), class))
	}
	status("2.0.0")
	added := v1alpha1.Approval{Wave: "prod", Version: "2.1.0"}
	_, err := editor.Approve(t.Context(), class, added)
	if got := waitingForApproval(c).Spec.Rollout.Approved; err != nil || !slices.Equal(got, append(kept, added)) {
		t.Errorf("got %v, %v", got, err)
	}

	class = waitingForApproval(c)
	approved[5], approved[6] = v1alpha1.Approval{Wave: "prod", Version: "4.0.0"},
		v1alpha1.Approval{Wave: "prod", Version: "5.0.0"}
	class.Spec.Rollout.Approved = approved
	c.Must(c.Client.Update(t.Context(), class))
	status("0.0.1")
	if _, err := editor.Approve(t.Context(), class, added); !strings.Contains(fmt.Sprint(err),
		"each may still be needed") {
		t.Errorf("got %v", err)
	}
}

func TestAClassWithoutWavesTakesTheApprovalThatItWaitsFor(t *testing.T) {
	c, editor, _ := setUp(t, "nowaves")
	c.SetClass("")
	class := waitingForApproval(c)
	class.Status.Rollouts = []v1alpha1.RolloutStatus{
		{
			Version: "correction-1",
			Kind:    "Correction",
			Waves:   []v1alpha1.WaveStatus{{Name: "rest", NeedsApproval: true}},
		},
	}
	c.Must(c.Client.Status().Update(t.Context(), class))

	_, err := editor.Approve(t.Context(), class, v1alpha1.Approval{})
	c.Must(err)
	want := []v1alpha1.Approval{{Wave: "rest", Version: "correction-1"}}
	if got := waitingForApproval(c).Spec.Rollout.Approved; !slices.Equal(got, want) {
		t.Errorf("the approvals are %v", got)
	}
}
