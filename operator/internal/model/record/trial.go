package record

import (
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Trial follows a change of the shared objects, which no wave protects anybody from. Nobody changes it.
type Trial struct {
	// Of is what the objects are to come from, and Change the part of that which a failure halts.
	Of     Subjects `json:"of"`
	Change Change   `json:"change"`
	// Jobs are those that the change starts.
	Jobs []TrialJob `json:"jobs,omitempty"`
	// Webhooks are those for which a request was found that worked before the change.
	Webhooks []WebhookTest `json:"webhooks,omitempty"`
	// Awaits says what keeps Contexts from taking the change. It is empty once the trial is passed or failed.
	Awaits string `json:"awaits,omitempty"`
	// FailingSince and PassingSince are when the present run of tests with that result began.
	FailingSince time.Time `json:"failingSince,omitzero"`
	PassingSince time.Time `json:"passingSince,omitzero"`
	// Failure says why the change must halt.
	Failure string `json:"failure,omitempty"`
}

// TrialJob is a Job with the hash of its content.
type TrialJob struct {
	inventory.Ref
	Content string `json:"content"`
}

// WebhookTest is the requests that make the API server call one webhook. One of them must work.
type WebhookTest struct {
	Name string `json:"name"`
	// Configuration holds the webhook. For a conversion webhook it is the CRD.
	Configuration inventory.Ref `json:"configuration"`
	Requests      []TestRequest `json:"requests"`
}

// TestRequest changes nothing in the cluster.
type TestRequest struct {
	Verb   TestVerb      `json:"verb"`
	Object inventory.Ref `json:"object"`
}

// TestVerb says what a TestRequest does with its object.
type TestVerb string

// The verbs. All but the last are dry runs.
const (
	// TestUpdate writes an existing object as it is.
	TestUpdate TestVerb = "Update"
	// TestCreate creates an existing object again.
	TestCreate TestVerb = "Create"
	// TestProbe creates an object of the class's probe.
	TestProbe TestVerb = "Probe"
	// TestRead reads an existing object in another version than it is stored in.
	TestRead TestVerb = "Read"
)

// Awaits says what the change of the shared objects waits for, or gives "".
func (s Shared) Awaits() string {
	if s.Trial == nil || s.Trial.Of != s.From {
		return ""
	}
	return s.Trial.Awaits
}

// Withholds reports whether a Context that runs one pair must wait with another, because that needs shared
// objects that have not passed their trial.
func (s Shared) Withholds(running, next Subjects) bool {
	if s.Trial == nil || s.Trial.Of != s.From || s.Trial.Awaits+s.Trial.Failure == "" {
		return false
	}
	newVersion := next.Version != running.Version && channel.Compare(next.Version, s.Good.Version) > 0
	return newVersion ||
		(next.Settings != running.Settings && next.Settings == s.From.Settings && next.Settings != s.Good.Settings)
}
