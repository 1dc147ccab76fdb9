package plan

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// keepFailedLog comes before a failure is recorded, because a rollback deletes the pod. It adds to
// why where to find the lines. Copies that share a namespace have no place that is safe for them.
func (p *planner) keepFailedLog(why string) (string, findings) {
	if p.Class == nil || !policy.NamespacePerCopy(p.Class) {
		return why, findings{}
	}
	if kept := p.Facts.KeptLog; kept != nil {
		if *kept {
			why += " (kubectl stagger logs --failed shows the pod's last lines)"
		}
		return why, findings{}
	}
	keep, pods := action.KeepFailedLog{Version: p.Record.Revision.Version}, situation.PodsOf(p.Pods, p.Workloads)
	if crashed, found := p.crashedPod(); found {
		keep.Pod = &crashed
	} else if len(pods) > 0 && !p.RestartPending() { // Until the restart, the pods are the earlier revision's.
		keep.Pod = &pods[max(0, slices.IndexFunc(pods, func(pod inventory.Pod) bool { return !pod.Ready }))]
	}
	return why, do(keep)
}
