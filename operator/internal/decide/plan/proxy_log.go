package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

// firstRequests is how long a controller gets to make the requests that it makes at every start.
const firstRequests = 30 * time.Second

// readProxyLog finds out what RBAC refuses, once after each start and whenever somebody asks.
func (p *planner) readProxyLog(findings) findings {
	var started time.Time
	for _, pod := range p.proxiedPods() {
		started = timing.Latest(started, pod.LastStart)
	}
	if started.IsZero() {
		return findings{}
	}
	var seenToken string
	if last := p.Record.ProxyLog; last != nil {
		seenToken = last.ReconcileToken
	}
	due, log := started.Add(firstRequests), p.Record.ProxyLog.Of(p.Record.Revision)
	switch token := p.ReconcileToken(); {
	case token != "" && token != seenToken:
	case log != nil && !log.Read.Before(due):
		return findings{}
	case p.Now.Before(due):
		return wakeAt(due)
	}
	fresh, gather := p.freshProxyLog()
	if gather.acts() {
		return gather
	}
	return p.saveProxyLog(fresh)
}

// proxiedPods gives those of the record's revision whose proxy may have logged something.
func (p *planner) proxiedPods() []inventory.Pod {
	if p.RestartPending() {
		return nil // They are the earlier revision's.
	}
	return slices.DeleteFunc(situation.PodsOf(p.Pods, p.Proxied()), func(pod inventory.Pod) bool {
		return pod.Ending() || pod.LastStart.IsZero()
	})
}

// freshProxyLog gives the log of the record's revision as it is now, or else the action that reads it.
func (p *planner) freshProxyLog() (*record.ProxyLog, findings) {
	read := p.Facts.ProxyLogs
	if read == nil {
		return nil, do(action.ReadProxyLogs{Pods: p.proxiedPods()})
	}
	log := &record.ProxyLog{
		Revision: p.Record.Revision.ID(), Read: p.Now.UTC(), ReconcileToken: p.ReconcileToken(), Problem: read.Problem,
	}
	var before *record.ProxyLog
	if attempt := p.Attempt(); attempt != nil {
		before = attempt.RefusedBefore
	}
	log.Refused = checks.Keep(read.Refused, before)
	if last := p.Record.ProxyLog.Of(p.Record.Revision); last != nil && read.Problem != "" {
		log.Refused = last.Refused
	}
	return log, findings{}
}

func (p *planner) saveProxyLog(log *record.ProxyLog) findings {
	return p.save(nil, func(next *record.Context) { next.ProxyLog = log })
}
