package plan

import (
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// refusalsRecheck is how often a soak that waits looks whether a refusal has ended.
const refusalsRecheck = 30 * time.Second

// noteRefusals takes what the revision that is about to end has been refused, at its last read or now.
func (p *planner) noteRefusals(next *record.Attempt) findings {
	if earlier := p.Attempt(); earlier != nil && earlier.RefusedBefore != nil {
		next.RefusedBefore = earlier.RefusedBefore // what the unproved revision was refused must not count as old
		return findings{}
	}
	if p.soakOf(next) == 0 {
		return findings{}
	}
	logs := []*record.ProxyLog{p.Record.ProxyLog.Of(p.Record.Revision)}
	if len(p.proxiedPods()) > 0 {
		fresh, gather := p.freshProxyLog()
		if gather.acts() {
			return gather
		}
		logs = append(logs, fresh)
	}
	for _, log := range logs {
		if log == nil || (log.Problem != "" && len(log.Refused) == 0) {
			continue
		}
		known := &record.ProxyLog{Revision: log.Revision, Read: log.Read, Refused: log.Refused}
		if earlier := next.RefusedBefore; earlier != nil {
			known.Refused = checks.Keep(slices.Concat(earlier.Refused, log.Refused), nil)
		}
		next.RefusedBefore = known
	}
	return findings{}
}

// checkRefusals reads the log anew for as long as the soak is past its end, so that it ends on what holds then.
func (p *planner) checkRefusals(soak checks.Soak) (checks.Results, findings) {
	if len(p.proxiedPods()) == 0 {
		return nil, findings{}
	}
	log, over := p.Record.ProxyLog.Of(p.Record.Revision), !p.Now.Before(soak.End)
	if over {
		fresh, gather := p.freshProxyLog()
		switch {
		case gather.acts():
			return nil, gather
		case log == nil || (log.Problem == "") != (fresh.Problem == "") || !slices.Equal(log.Refused, fresh.Refused):
			return nil, p.saveProxyLog(fresh)
		}
	}
	result := checks.Refusals(log, p.Attempt().RefusedBefore)
	if over && result.State == v1alpha1.CheckInconclusive {
		result.Wake = p.Now.Add(refusalsRecheck)
	}
	return checks.Results{result}, findings{}
}
