package dashboard

import (
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestAFreezeThatLacksTheClustersNameShowsAsClosed(t *testing.T) {
	c := parallel(t, "nameless")
	a := fleet(c, "", "a")[0]
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: CLASS},
  spec: {appliesTo: {contexts: [CLASS], clusters: ["eu-*"]}, windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}]}}`)
	c.Await(a, scenario.Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed))
	p := open(c, serveAdmin(c, only(a)).URL(), viewersZone, desktop)
	p.shows(".lane", "nameless ClusterReconcileWindow", "cluster name missing")
	p.shows(".context .strip", "Closed")
	p.shows("#windows", "the operator has no --cluster-name")
}
