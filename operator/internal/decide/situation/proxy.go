package situation

import (
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Proxied gives the workloads of the record's revision whose pods have the proxy.
func (s *Situation) Proxied() []inventory.Workload {
	return slices.DeleteFunc(slices.Clone(s.Workloads), func(w inventory.Workload) bool {
		return w.Prune || !w.Workload.Proxy
	})
}

// MayLackProxyImage reports whether a first start has failed that could be cured by the operator's present image
// of the proxy. Such a revision has nothing to go back to, and would otherwise keep a wrong image for ever.
func (s *Situation) MayLackProxyImage() bool {
	attempt := s.Attempt()
	return attempt != nil && attempt.State == record.Failed && s.Record.LastKnownGood == nil &&
		s.ProxyImage != "" && s.ProxyImage != s.Record.Revision.ProxyImage && len(s.Proxied()) > 0
}

func (c *Choice) offerProxyImage(s *Situation) {
	if !s.MayLackProxyImage() {
		return
	}
	revision := s.Record.Revision
	revision.ProxyImage = s.ProxyImage
	// Its id holds the image, so the failure so far does not rule it out.
	c.Options = append(c.Options, Option{
		Change: record.Change{Kind: record.ChangeFirstStart, ID: revision.ID()}, Revision: revision,
	})
}
