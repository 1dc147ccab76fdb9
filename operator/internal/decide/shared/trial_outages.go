package shared

import (
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file fails a trial whose workloads were ready and do not stay so. No webhook is tested while they are
// down, because a node's drain would then halt a good version.

// maxOutages is more than drains cause during one trial. A pod that crashes gets there within a minute or so.
const maxOutages = 3

// Outages are the times that the workloads of a trial have stopped being ready.
type Outages struct {
	// Of is zero until they have been ready, and Since is zero while they are.
	Of    record.Subjects
	Count int
	Since time.Time
}

// followOutages may change the state's trial. One that was passed has to pass again after an outage.
func (p *planner) followOutages(state *record.Shared, memory *Memory) {
	trial, outages := state.Trial, &memory.Outages
	down := state.NotReady != "" && state.NotReady != state.Postponed
	if outages.Of != trial.Of {
		if down && state.From != state.Good {
			return // the progress deadline sees to workloads that never become ready
		}
		*outages = Outages{Of: trial.Of}
	}
	if !down {
		outages.Since = time.Time{}
		return
	}
	if outages.Since.IsZero() {
		outages.Count, outages.Since = outages.Count+1, p.now
	}
	trial.PassedAt, memory.TestAt = time.Time{}, p.now.Add(retestInterval)
	switch limit := policy.Deadline(p.Class); {
	case outages.Count >= maxOutages:
		trial.Failure = fmt.Sprintf("its shared workloads have gone down %d times: %s", outages.Count, state.NotReady)
	case !p.now.Before(outages.Since.Add(limit)):
		trial.Failure = fmt.Sprintf("its shared workloads went down, and were not ready again within %s: %s",
			limit, state.NotReady)
	}
}
