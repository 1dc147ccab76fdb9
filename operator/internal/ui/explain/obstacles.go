package explain

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Obstacles lists what keeps a Context from running under a verdict that its status may not show yet.
func Obstacles(c *v1alpha1.Context, v gate.Verdict) (obstacles []string) {
	closed := map[bool]bool{}
	for _, r := range v.Restrictions {
		isWindow := r.Type == v1alpha1.RestrictionWindow
		// One window stands for all that close the admin's set, and one for the tenant's.
		if r.Type != v1alpha1.RestrictionUpgradeWindow && (!isWindow || !closed[r.ByAdmin]) {
			obstacles = append(obstacles, r.Message)
		}
		closed[r.ByAdmin] = closed[r.ByAdmin] || isWindow
	}
	if v.BrokenWindow != nil {
		obstacles = append(obstacles, v.BrokenWindow.Message)
	}
	if stop := stopCause(c); stop != nil && conditions.StopStalls(stop.Reason) {
		obstacles = append(obstacles, textOf(stop))
	}
	return obstacles
}

// WhyChangeWaits says which pause, suspension or window keeps a Context from another revision, or returns "".
func WhyChangeWaits(v gate.Verdict, by record.Author) string {
	return cmp.Or(v.Stop, v.Suspend, v.BrokenWindow, v.UpgradesClosed(by == record.Admin),
		&conditions.Obstacle{}).Message
}

// IsDown reports whether the controller is stopped, or is not ready and left so by a suspension.
func IsDown(c *v1alpha1.Context) bool {
	return stopCause(c) != nil ||
		c.Status.Phase == v1alpha1.PhaseSuspended && condition(c, v1alpha1.ConditionReady, metav1.ConditionFalse) != nil
}

func hotfixWouldOpen(c *v1alpha1.Context, now time.Time) bool {
	in := windowsInStatus(c)
	in.Context.Annotations[v1alpha1.RunUntilAnnotation] = stamp(now.Add(time.Hour))
	return len(c.Status.Windows) > 0 && gate.Evaluate(in, now).Stop == nil
}
