package record

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Trial follows a change of the shared objects, which no wave protects anybody from. Nobody changes it.
type Trial struct {
	// Of is what the objects are to come from, and Change the part of that which a failure halts.
	Of     Subjects `json:"of,omitzero"`
	Change Change   `json:"change,omitzero"`
	// Jobs are those that the change starts, until each has succeeded.
	Jobs []TrialJob `json:"jobs,omitempty"`
	// Webhooks are those for which a request was found that worked before the change.
	Webhooks []WebhookTest `json:"webhooks,omitempty"`
	// Awaits says what keeps Contexts from taking the change. It is empty once the trial is passed.
	Awaits string `json:"awaits,omitempty"`
	// FailingSince is the first failed test since the webhooks last worked for a while, and PassingSince the
	// first test after the last failed one.
	FailingSince time.Time `json:"failingSince,omitzero"`
	PassingSince time.Time `json:"passingSince,omitzero"`
	// PassedAt is when the webhooks passed. They are watched for a while after that.
	PassedAt time.Time `json:"passedAt,omitzero"`
	// Failure says why the change must halt.
	Failure string `json:"failure,omitempty"`
}

// IsFailing reports whether a test has failed, and the webhooks have not worked for a while since.
func (t *Trial) IsFailing() bool { return !t.FailingSince.IsZero() }

// Requests gives those of all webhooks, each once.
func (t *Trial) Requests() (requests []TestRequest) {
	for _, test := range t.Webhooks {
		for _, request := range test.Requests {
			if !slices.Contains(requests, request) {
				requests = append(requests, request)
			}
		}
	}
	return requests
}

// TrialJob is a Job with the hash of its content.
type TrialJob struct {
	inventory.Ref
	Content string `json:"content"`
}

// WebhookRef names a webhook. A conversion webhook has no name, and its configuration is the CRD.
type WebhookRef struct {
	Configuration inventory.Ref `json:"configuration"`
	Name          string        `json:"name,omitempty"`
}

// IsConversion reports whether the webhook is a CRD's.
func (w WebhookRef) IsConversion() bool { return w.Configuration.Key().GroupKind == inventory.CRD }

func (w WebhookRef) String() string {
	if w.IsConversion() {
		return "conversion webhook of CRD " + w.Configuration.Name
	}
	return fmt.Sprintf("webhook %s of %s", w.Name, w.Configuration)
}

// WebhookTest is the requests that make the API server call one webhook.
type WebhookTest struct {
	WebhookRef
	Requests []TestRequest `json:"requests"`
}

// TestRequest changes nothing in the cluster.
type TestRequest struct {
	Verb   TestVerb      `json:"verb"`
	Object inventory.Ref `json:"object"`
	// UID and Generation are those of an existing object when the request worked.
	UID        types.UID `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
}

// IsLike reports whether the other request would show little more. That goes for the same object of the probe,
// and for two existing objects of one namespace.
func (r TestRequest) IsLike(other TestRequest) bool {
	if r.Verb == TestProbe || other.Verb == TestProbe {
		return r.Verb == other.Verb && r.Object.Kind == other.Object.Kind
	}
	return r.Object.Namespace == other.Object.Namespace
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

// OnTrial reports whether the trial is that of the objects in place.
func (s Shared) OnTrial() bool { return s.Trial != nil && s.Trial.Of == s.From }

// Unproved reports whether the objects in place have failed their trial, or have yet to pass it.
func (s Shared) Unproved() bool { return s.OnTrial() && s.Trial.Awaits+s.Trial.Failure != "" }

// FollowsJob reports whether the trial waits to see how the Job with some content ends.
func (s Shared) FollowsJob(content string) bool {
	return s.Trial != nil && !slices.Contains(s.UnfinishedJobs, content) &&
		slices.ContainsFunc(s.Trial.Jobs, func(job TrialJob) bool { return job.Content == content })
}

// Awaits says what the change of the shared objects waits for, or gives "".
func (s Shared) Awaits() string {
	if !s.OnTrial() || s.Trial.Failure != "" {
		return ""
	}
	return s.Trial.Awaits
}

// Withholds reports whether a Context that runs one pair must wait with another, because that needs shared
// objects that have not passed their trial.
func (s Shared) Withholds(running, next Subjects) bool {
	if !s.Unproved() {
		return false
	}
	newVersion := next.Version != running.Version && channel.Compare(next.Version, s.Good.Version) > 0
	return newVersion ||
		(next.Settings != running.Settings && next.Settings == s.From.Settings && next.Settings != s.Good.Settings)
}
