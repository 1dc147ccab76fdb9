package merge

import (
	"slices"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
)

// progress is how far the client of a merged watch has come in each part.
type progress struct {
	// ranges has a Low of 0 for a part whose position is not known yet.
	ranges []positions.Range
	// delivered is the highest version that the client has been given.
	delivered uint64
}

// mayHaveSeen reports whether the client may have had an event already. That can be so after a resume from a
// version that clients got at different positions. A version of 0 stands for one that is not known yet.
func (p *progress) mayHaveSeen(part int, version uint64) bool {
	r := p.ranges[part]
	return r.Low < r.High && version <= r.High
}

// event moves a part on to an event that the client is about to get.
func (p *progress) event(part int, eventType watch.EventType, version uint64) {
	p.delivered = max(p.delivered, version)
	// A watch without a version begins with the objects that exist, as ADDED events in no order of versions.
	if p.ranges[part].Low != 0 || eventType != watch.Added {
		p.advance(part, version)
	}
}

// advance notes that a part has no further event up to version.
func (p *progress) advance(part int, version uint64) {
	r := &p.ranges[part]
	r.Low, r.High = max(r.Low, version), max(r.High, version)
}

// lowest returns the part that is furthest behind, and its position.
func (p *progress) lowest() (int, uint64) {
	low := p.ranges[0].Low
	for _, r := range p.ranges {
		low = min(low, r.Low)
	}
	return slices.IndexFunc(p.ranges, func(r positions.Range) bool { return r.Low == low }), low
}
