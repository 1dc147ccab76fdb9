package edit

import (
	"context"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// Wake starts a sleeping controller, and keeps it awake for at least the length, which may be 0.
func (e Editor) Wake(ctx context.Context, c *v1alpha1.Context, now time.Time, length time.Duration) error {
	until := now.Add(length)
	// The fraction makes each request a change.
	values := map[string]string{v1alpha1.WakeAnnotation: until.UTC().Format(time.RFC3339Nano)}
	return e.annotateAsPreviewed(ctx, c, values, func() (p Preview, _ error) {
		if earlier := explain.AwakeUntil(c); earlier.After(until) {
			p.warn("This replaces a request to keep %s awake until %s.", explain.NameOf(c), stamp(earlier))
		}
		if c.Status.Phase != "" && c.Status.Sleep == nil && explain.KeptAwakeBy(c) == "" {
			p.tell("The class does not let %s sleep, so nothing changes.", explain.NameOf(c))
		}
		p.warnOfObstacles(predictions{e.verdictOn(ctx, c)}, c)
		return p, nil
	})
}
