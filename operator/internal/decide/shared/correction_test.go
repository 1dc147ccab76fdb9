package shared

import (
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestWhatAnEarlierReleaseRenderedRestartsOnlyWithItsCorrectionOrTheNextVersion(t *testing.T) {
	for name, begin := range map[string]func(*cluster){
		"correction": func(c *cluster) {
			correction := record.Change{Kind: record.ChangeCorrection, ID: "correction-1"}
			c.Record.Scoped = []record.Release{{Change: correction, Reached: []string{"canary"}}}
		},
		"version": release("2.0.0"),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, packages{"1.0.0": {server("faulty")}, "2.0.0": {server("corrected")}})
			c.release("1.0.0")
			c.pass()
			c.packages["1.0.0"] = []string{server("corrected")}
			c.State.Renderer, c.State.Inputs = 0, ""
			if writes := c.pass(); writes != "" {
				t.Fatalf("upgrading the operator writes %s", writes)
			}
			begin(c)
			if writes := c.pass(); writes == "" || c.State.Renderer == 0 {
				t.Errorf("it writes %q, and the state is %+v", writes, c.State)
			}
		})
	}
}
