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
	// Failed is true where a retry is called for, and Halted names what only the class can retry.
	Failed   bool                   `json:"failed,omitempty"`
	Halted   string                 `json:"halted,omitempty"`
	MaySleep bool                   `json:"maySleep,omitempty"`
	Results  []v1alpha1.CheckStatus `json:"results,omitempty"`
	Schedule string                 `json:"schedule"`
}

type classEntry struct {
	Name     string            `json:"name"`
	Released string            `json:"released"`
	Origin   string            `json:"origin"`
	Signers  []string          `json:"signers,omitempty"`
	Rollouts []explain.Rollout `json:"rollouts,omitempty"`
	Problems []string          `json:"problems,omitempty"`
	// Findings include those of kubectl stagger check.
	Findings []string `json:"findings,omitempty"`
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
	explain.Forecast
	Lanes []lane `json:"lanes,omitempty"`
}

// lane is one window, and when in the week it is active.
type lane struct {
	v1alpha1.AppliedWindow
	Spans []explain.Span `json:"spans,omitempty"`
}
