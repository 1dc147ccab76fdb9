package plan_test

import (
	"fmt"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

// This file is the model's proxy.

// missingImage cannot be pulled.
const missingImage = "proxy:missing"

type proxies struct {
	// proxyImage is the operator's flag.
	proxyImage string
	// lacksRight has the versions that are refused something, besides what every version is refused.
	lacksRight map[string]bool
	// logProblem keeps every log from being read.
	logProblem string
	logReads   int
}

// upgradeProxy makes every start of the operator an upgrade.
func (w *world) upgradeProxy() {
	if w.shape.proxied {
		w.proxyImage = fmt.Sprint("proxy:", len(w.log))
	}
}

func (w *world) proxyLogs(t *tenant, pods []inventory.Pod) *checks.ProxyLogs {
	w.logReads++
	if len(pods) != 1 || t.pod == nil || pods[0].UID != t.pod.UID {
		w.fail("%s reads the logs of %v, which is not its one pod", t.name, pods)
	}
	if w.logProblem != "" {
		return &checks.ProxyLogs{Problem: w.logProblem}
	}
	logs := &checks.ProxyLogs{Refused: []refusal.Request{{Verb: "get", Path: "/livez/ping"}}}
	if w.lacksRight[t.pod.revision.Version] {
		logs.Refused = append(logs.Refused, refusal.Request{Verb: "list", Resource: "secrets", Namespace: t.name})
	}
	return logs
}

// checkProxyImage holds that an upgrade of the operator restarts no controller that has ever worked.
func (w *world) checkProxyImage(t *tenant, next *record.Context) {
	if t.record == nil || next.Rebuilding() || t.template.Version == "" {
		return
	}
	was := t.record.Revision
	if t.record.Rebuilding() {
		was = t.template
	}
	neverWorked := t.record.Attempt.NotYetReady() && t.record.LastKnownGood == nil
	if next.Revision.Subjects() == was.Subjects() && next.Revision.ProxyImage != was.ProxyImage && !neverWorked &&
		!next.Attempt.IsRollback() && !t.record.SettingsUnknown {
		w.fail("%s restarts for the image %s of the proxy", t.name, next.Revision.ProxyImage)
	}
}
