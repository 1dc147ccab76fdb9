package dashboard

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// These are what the page is sent. web/types.d.ts declares the same.

type viewer struct {
	User    string `json:"user"`
	Cluster string `json:"cluster"`
	// Namespaces is empty where all are shown.
	Namespaces         []string `json:"namespaces,omitempty"`
	SeesClusterWindows bool     `json:"seesClusterWindows"`
}

type contextEntry struct {
	explain.Explanation
	// Phase is explain.Label, Reason that of a condition, and Asleep the cause of a sleep.
	Phase     string      `json:"phase"`
	Reason    string      `json:"reason"`
	Asleep    string      `json:"asleep,omitempty"`
	Current   string      `json:"current"`
	Target    string      `json:"target"`
	Pin       string      `json:"pin"`
	PinState  explain.Pin `json:"pinState,omitempty"`
	Available []string    `json:"available,omitempty"`
	Wave      string      `json:"wave"`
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
	Holds    []explain.Hold    `json:"holds,omitempty"`
	Shared   []string          `json:"shared,omitempty"`
	Checks   []string          `json:"checks,omitempty"`
	// Findings include those of kubectl stagger check.
	Findings []string `json:"findings,omitempty"`
}

// membersEntry sums up the Contexts of a class, which a viewer may see without the class.
type membersEntry struct {
	Savings string `json:"savings"`
	Refused string `json:"refused"`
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
