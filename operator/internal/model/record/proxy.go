package record

import (
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

// ProxyLog is what the logs of a revision's proxies showed when they were last read. Nobody changes it.
type ProxyLog struct {
	// Revision is the id of the one that ran.
	Revision string    `json:"revision"`
	Read     time.Time `json:"read"`
	// ReconcileToken is the last request to read them that was seen.
	ReconcileToken string            `json:"reconcileToken,omitempty"`
	Refused        []refusal.Request `json:"refused,omitempty"`
	// Problem says why they could not be read. Refused is then from an earlier time, if there was one.
	Problem string `json:"problem,omitempty"`
}

// Of gives the log if it is a revision's, and else nil. l may be nil.
func (l *ProxyLog) Of(revision Revision) *ProxyLog {
	if l == nil || l.Revision != revision.ID() {
		return nil
	}
	return l
}
