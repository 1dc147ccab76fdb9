package dashboard

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// These are what the page is sent. web/types.d.ts declares the same.

type viewer struct {
	User    string `json:"user"`
	Cluster string `json:"cluster"`
	// Namespace is empty where all are shown.
	Namespace          string `json:"namespace"`
	SeesClusterWindows bool   `json:"seesClusterWindows"`
}

type contextEntry struct {
	explain.Explanation
	Phase     v1alpha1.Phase `json:"phase"`
	Reason    string         `json:"reason"`
	Current   string         `json:"current"`
	Target    string         `json:"target"`
	Pin       string         `json:"pin"`
	Available []string       `json:"available,omitempty"`
	Wave      string         `json:"wave"`
	Schedule  string         `json:"schedule"`
}

type classEntry struct {
	Name     string                   `json:"name"`
	Released string                   `json:"released"`
	Rollouts []v1alpha1.RolloutStatus `json:"rollouts,omitempty"`
	Problems []string                 `json:"problems,omitempty"`
}

type pauseEntry struct {
	explain.Pause
	By        string `json:"by"`
	Resumable bool   `json:"resumable"`
}

type windowEntry struct {
	Kind      string                    `json:"kind"`
	Namespace string                    `json:"namespace"`
	Name      string                    `json:"name"`
	AppliesTo *v1alpha1.AppliesTo       `json:"appliesTo,omitempty"`
	Objects   []v1alpha1.ObjectSelector `json:"objects,omitempty"`
	Active    bool                      `json:"active"`
	Contexts  int32                     `json:"contexts"`
	Schedule  string                    `json:"schedule"`
	Problems  []string                  `json:"problems,omitempty"`
}

// scheduleEntry is one week of a Context or of a window object.
type scheduleEntry struct {
	// Stopped and Frozen are when Running and Upgrades windows are closed.
	Stopped []explain.Span `json:"stopped,omitempty"`
	Frozen  []explain.Span `json:"frozen,omitempty"`
	Lanes   []lane         `json:"lanes,omitempty"`
}

// lane is one window, and when in the week it is active.
type lane struct {
	v1alpha1.AppliedWindow
	Spans []explain.Span `json:"spans,omitempty"`
}
