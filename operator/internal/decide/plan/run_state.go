package plan

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// desiredRun is the run state that a Context is meant to be in.
type desiredRun struct {
	state record.RunState
	// cause says why, for any state but Running.
	cause *gate.Cause
}

func (p *planner) desiredRun() desiredRun {
	if cause := p.whyStopped(); cause != nil {
		return desiredRun{record.Stopped, cause}
	}
	return desiredRun{state: record.Running}
}

func (p *planner) stopped() bool { return p.run.state == record.Stopped }

// wasStopped reports whether Stagger has stopped the controller and not started it since.
func (p *planner) wasStopped() bool { return p.Record != nil && p.Record.RunState == record.Stopped }

// needsNoPods reports whether the workloads must be at zero now.
func (p *planner) needsNoPods() bool {
	return p.stopped() || (!p.handsOff() && (p.removing() || p.restartPending()))
}

func (p *planner) whyStopped() *gate.Cause {
	notRunning := p.wasStopped() || (p.Record == nil && len(p.workloads) == 0)
	if p.Class != nil {
		selected, err := policy.Selects(p.Class, p.tenant())
		if err != nil && notRunning {
			// Until the selector can be read, nobody knows that this namespace may start.
			return &gate.Cause{Reason: v1alpha1.ReasonInvalidClass, ByAdmin: true,
				Message: "the namespaceSelector of class " + p.Class.Name + " cannot be read, and nothing starts until an admin corrects it"}
		}
		if err == nil && !selected {
			return &gate.Cause{Reason: v1alpha1.ReasonNamespaceNotSelected, ByAdmin: true,
				Message: "the namespaceSelector of class " + p.Class.Name + " does not select this namespace; ask an admin to label the namespace, or delete the Context"}
		}
	}
	switch {
	case p.Gate.Stop != nil:
		return p.Gate.Stop
	case p.orphanStops():
		return &gate.Cause{Reason: v1alpha1.ReasonPaused, Message: "its Context is gone"}
	case notRunning:
		return p.Gate.BrokenWindow
	}
	return nil
}
