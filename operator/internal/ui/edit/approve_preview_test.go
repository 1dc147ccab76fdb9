package edit

import (
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestTheWarningsOfAnApprovalFollowFieldsAndNotWords(t *testing.T) {
	for want, prod := range map[string]v1alpha1.WaveStatus{
		"":                                   {WaitingFor: "a nod", NeedsApproval: true},
		"Wave prod waits for a nod.":         {WaitingFor: "a nod", NeedsApproval: true, Unproved: true},
		"Wave prod waits for approval-gate.": {WaitingFor: "approval-gate"},
	} {
		prod.Name = "prod"
		class := &v1alpha1.ControllerClass{}
		class.Spec.Rollout = &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary"}, {Name: "prod"}}}
		class.Status.Rollouts = []v1alpha1.RolloutStatus{
			{Version: "1.1.0", Waves: []v1alpha1.WaveStatus{{Name: "canary", Total: 1, Updated: 1}, prod}},
		}
		p := previewApproval(class, nil, v1alpha1.Approval{Wave: "prod", Version: "1.1.0"})
		if waits := !prod.NeedsApproval; strings.HasPrefix(p.Effects[0], "Once that ends") != waits ||
			(p.Caveat != "") != waits {
			t.Errorf("%+v: got %+v", prod, p)
		}
		if got := strings.Join(p.Warnings, "\n"); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
