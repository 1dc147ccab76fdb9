package shared

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// This file is the check Webhooks. It repeats after a change the requests that worked before it.

const (
	// A webhook fails once it has kept failing for failsAfter, without passing for passesAfter in between.
	// That outlasts the gap between a new pod and its endpoints.
	failsAfter, passesAfter = 10 * time.Second, 5 * time.Second
	// untestedAfter bounds how long requests that show nothing, as for a deleted object, hold up a rollout.
	untestedAfter = 15 * time.Second
	// retestFor is how long a passed trial is still watched. The API server keeps its connections to a
	// webhook, so a broken Service may show only when they end.
	retestFor = 2 * time.Minute

	testInterval, retestInterval = time.Second, 3 * time.Second
	// longestGap is how far apart two tests may be, and still say what happened between them.
	longestGap = 30 * time.Second

	maxUntested = 10
)

// Answer is what came of a TestRequest.
type Answer struct {
	// Error is empty if the request was accepted.
	Error string
	// TimedOut is true if there was no answer in time, while the API server answered another request.
	TimedOut bool
	// Edited is true if the object is no longer the one that was accepted before.
	Edited bool
}

// findTests gives the tests of the plan's webhooks, and says why any has none.
func (p *planner) findTests(
	plan plan, earlier []record.WebhookTest,
) (tests []record.WebhookTest, untested []string, _ Action) {
	if !policy.CheckIsOn(p.Class, v1alpha1.CheckWebhooks) {
		return nil, nil, nil
	}
	webhooks, action := p.webhooksOf(plan)
	if action != nil {
		return nil, nil, action
	}
	missing := slices.DeleteFunc(slices.Clone(webhooks), func(webhook Webhook) bool {
		_, searched := p.Facts.Requests[webhook.WebhookRef]
		return searched
	})
	if len(missing) > 0 {
		return nil, nil, FindRequests{Version: plan.from.Version, Webhooks: missing}
	}
	for _, webhook := range webhooks {
		test := record.WebhookTest{WebhookRef: webhook.WebhookRef, Requests: p.Facts.Requests[webhook.WebhookRef]}
		for _, before := range earlier {
			if len(test.Requests) == 0 && before.WebhookRef == test.WebhookRef {
				test.Requests = before.Requests
			}
		}
		switch {

		case len(test.Requests) == 0 && webhook.IsConversion():
			untested = withUntested(untested, test.WebhookRef,
				"no object of its kind could be read in a second version")
			continue
		case len(test.Requests) == 0:
			untested = withUntested(untested, test.WebhookRef,
				"no object or probe object that it sees passed a dry run")
			continue
			// These two may still deny the probe.
		case webhook.FailsOpen:
			untested = withUntested(untested, test.WebhookRef,
				"it fails open, so no write shows whether it can be called")
		case webhook.Conditional:
			untested = withUntested(untested, test.WebhookRef,
				"its matchConditions may leave out the writes that were tried")
		}
		tests = append(tests, test)
	}
	return tests, untested, nil
}

func withUntested(untested []string, webhook record.WebhookRef, why string) []string {
	listed := slices.ContainsFunc(untested, func(entry string) bool {
		return strings.HasPrefix(entry, webhook.String()+":")
	})
	if listed || len(untested) >= maxUntested {
		return untested
	}
	return append(slices.Clip(untested), fmt.Sprintf("%s: %s", webhook, why))
}

// followWebhooks tests the webhooks when that is due, and changes the state's trial by the result.
func (p *planner) followWebhooks(state *record.Shared, memory *Memory) Action {
	trial := state.Trial
	watched := p.now.Sub(trial.PassedAt).Abs() < retestFor // the clock may have been set back
	if !policy.CheckIsOn(p.Class, v1alpha1.CheckWebhooks) || !trial.PassedAt.IsZero() && !watched {
		trial.Webhooks = nil
	}
	if len(trial.Webhooks) == 0 {
		return nil
	}
	p.followOutages(state, memory)
	awaited := "the test of the shared webhooks, which ends by itself within half a minute"
	switch {
	case state.NotReady != "" || state.FailsOpen:
		trial.FailingSince, trial.PassingSince = time.Time{}, time.Time{}
		awaited = "the shared workloads to be ready, so that their webhooks can be tested"
	case p.Facts.Answers == nil && p.now.Before(p.Memory.TestAt) && !p.now.Before(p.Memory.TestedAt):
		memory.TestAt = p.Memory.TestAt
		awaited = cmp.Or(memory.AwaitedBundle, awaited)
	case p.Facts.Answers == nil:
		return TestWebhooks{Version: trial.Of.Version, Requests: trial.Requests()}
	default:
		if action := p.judgeAnswers(state, memory); action != nil {
			return action
		}
		awaited = cmp.Or(memory.AwaitedBundle, awaited)
	}
	if trial.PassedAt.IsZero() && len(trial.Webhooks) > 0 {
		trial.Awaits = cmp.Or(trial.Awaits, awaited)
	}
	return nil
}

func (p *planner) judgeAnswers(state *record.Shared, memory *Memory) Action {
	trial, now := state.Trial, p.now.UTC()
	if gap := now.Sub(memory.TestedAt); gap < 0 || gap > longestGap {
		trial.FailingSince, trial.PassingSince, memory.UnclearSince = time.Time{}, time.Time{}, time.Time{}
	}
	memory.TestedAt, memory.TestAt, memory.AwaitedBundle = now, now.Add(testInterval), ""
	failed, failure, unclear := judgeTests(trial.Webhooks, p.Facts.Answers)
	if failure != "" {
		configuration, read := p.Facts.Whole[failed.Configuration.Key()]
		if !read {
			return Read{failed.Configuration}
		}
		trial.PassingSince = time.Time{}
		if lacksBundle(configuration, failed) && now.Before(state.Since.Add(policy.Deadline(p.Class))) {
			trial.FailingSince = time.Time{}
			memory.AwaitedBundle = fmt.Sprintf(
				"the caBundle of the %s to be filled, at most until the progressDeadline",
				failed)
			return nil
		}
		trial.FailingSince = cmp.Or(trial.FailingSince, now)
		if now.Sub(trial.FailingSince) >= failsAfter {
			trial.Failure = conditions.Shorten(fmt.Sprintf("its %s %s", failed, failure), conditions.MaxMessage/2)
		}
		return nil
	}
	if len(unclear) > 0 && trial.PassedAt.IsZero() {
		memory.UnclearSince = cmp.Or(memory.UnclearSince, now)
		if now.Sub(memory.UnclearSince) < untestedAfter {
			return nil
		}
		trial.Webhooks = slices.DeleteFunc(slices.Clone(trial.Webhooks), func(test record.WebhookTest) bool {
			return slices.Contains(unclear, test.WebhookRef)
		})
		for _, webhook := range unclear {
			state.Untested = withUntested(state.Untested, webhook,
				"the objects that it was to be tested with have gone, or something else refuses them")
		}
	}
	memory.UnclearSince, trial.PassingSince = time.Time{}, cmp.Or(trial.PassingSince, now)
	// A test that only confirms a pass leaves the record as it is.
	if now.Sub(trial.PassingSince) >= passesAfter || (!trial.PassedAt.IsZero() && !trial.IsFailing()) {
		trial.FailingSince, trial.PassingSince, trial.PassedAt = time.Time{}, time.Time{}, cmp.Or(trial.PassedAt, now)
		memory.TestAt = now.Add(retestInterval)
	}
	return nil
}

var (
	failedCall       = regexp.MustCompile(`^(?:Internal error occurred: )?failed calling webhook "([^"]+)": `)
	denial           = regexp.MustCompile(`^admission webhook "([^"]+)" denied the request`)
	failedConversion = regexp.MustCompile(`conversion webhook for \S+, Kind=\S+ (failed|returned)`)
)

// judgeTests gives the first webhook that fails and what it does, or else those of which the answers say nothing.
func judgeTests(
	tests []record.WebhookTest, answers map[record.TestRequest]Answer,
) (failed record.WebhookRef, failure string, unclear []record.WebhookRef) {
	// An error names the webhook that it comes from, which may be another of the package's, or somebody else's.
	named := func(pattern *regexp.Regexp, answer Answer) (_ record.WebhookRef, own bool) {
		match := pattern.FindStringSubmatch(answer.Error)
		for _, test := range tests {
			if match != nil && test.Name == match[1] {
				return test.WebhookRef, true
			}
		}
		return record.WebhookRef{}, false
	}
	for _, test := range tests {
		called := false
		anyAccepted := slices.ContainsFunc(test.Requests, func(request record.TestRequest) bool {
			return answers[request].Error == ""
		})
		for _, request := range test.Requests {
			answer := answers[request]
			uncallable, cannotCall := named(failedCall, answer)
			denier, denied := named(denial, answer)
			switch {
			case answer.Error == "":
				called = true
			case denied && request.Verb == record.TestProbe:
				return denier, fmt.Sprintf("denies the probe's %s: %s", request.Object.Kind, answer.Error), nil
			case denied:
				called = called || denier == test.WebhookRef
			case answer.Edited || (anyAccepted && request.Verb != record.TestProbe):
				// A tenant must not be able to halt a version with an object that was made to break it.
			case cannotCall:
				return uncallable, "cannot be called: " + failedCall.ReplaceAllString(answer.Error, ""), nil
			case answer.TimedOut:
				return test.WebhookRef, "does not answer in time", nil
			case test.IsConversion() && failedConversion.MatchString(answer.Error):
				// The webhook's own words may quote the tenant's object.
				return test.WebhookRef, fmt.Sprintf("cannot convert %s; see its log", request.Object), nil
			}
		}
		if !called {
			unclear = append(unclear, test.WebhookRef)
		}
	}
	return record.WebhookRef{}, "", unclear
}

// lacksBundle reports whether a webhook behind a Service still waits for an injector. configuration may be nil.
func lacksBundle(configuration *unstructured.Unstructured, webhook record.WebhookRef) bool {
	if configuration == nil {
		return false
	}
	client, _, _ := unstructured.NestedMap(configuration.Object, "spec", "conversion", "webhook", "clientConfig")
	for _, fields := range entriesOf(configuration) {
		if fields["name"] == webhook.Name {
			client, _ = fields["clientConfig"].(map[string]any)
		}
	}
	// Charts ship a line feed, Cg==, as a placeholder.
	bundle, _ := client["caBundle"].(string)
	return client["service"] != nil && (bundle == "" || bundle == "Cg==")
}
