package windows_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/app"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestAFreezeAppliesWhileTheClusterHasNoName(t *testing.T) {
	c, clock := alone(t, "nameless", at("2027-12-24T00:00:00Z"), app.Options{})
	namespace := running(c, "")
	setClusterWindow(c, "nameless",
		`appliesTo: {contexts: [CLASS], clusters: ["eu-*"]}, windows: [{kind: deny, start: "2027-12-20T00:00:00Z"}]`)
	awaitWindow := func(condition, reason string, contexts int32) {
		t.Helper()
		c.Eventually(func() error {
			found := &v1alpha1.ClusterReconcileWindow{}
			found.Name = "nameless"
			c.Must(c.Get(found))
			got := meta.FindStatusCondition(found.Status.Conditions, condition)
			if got == nil || got.Status != "True" || got.Reason != reason || found.Status.Contexts != contexts {
				return fmt.Errorf("the window's status is %+v", found.Status)
			}
			return nil
		})
	}
	c.Await(namespace, closed,
		Noted("ClusterReconcileWindow nameless names clusters, but the operator has no --cluster-name"))
	awaitWindow(v1alpha1.ConditionStalled, v1alpha1.ReasonClusterNameMissing, 1)
	for _, command := range []string{"explain", "windows list"} {
		said := shell(c, c.Kubeconfig, "kubectl stagger "+command+" -n "+namespace+" 2>&1", "")
		if !strings.Contains(said, "no --cluster-name") {
			t.Errorf("%s says:\n%s", command, said)
		}
	}

	c.Must(restartOperator(app.Options{Clock: clock, ClusterName: "us-1"}))
	if notes := c.Await(namespace, Runs("1.0.0")).Status.Notes; len(notes) > 0 {
		t.Errorf("the notes are %q", notes)
	}
	awaitWindow(v1alpha1.ConditionReady, v1alpha1.ReasonReady, 0)
}
