// Package explain puts the state of a Context into plain words. It holds no client and reads no
// clock. Its texts include what users wrote, so escape them for wherever they are shown.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// Explanation tells why a controller is stopped or on its version, and what happens next.
type Explanation struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State completes the sentence "It is ...".
	State string `json:"state"`
	// Why gives the causes of that state.
	Why []string `json:"why,omitempty"`
	// Version says why it is on its version.
	Version string `json:"version"`
	// Checks says how each of the rollout's checks stands.
	Checks []string `json:"checks,omitempty"`
	// Refusals are the requests that RBAC refuses the controller, each with the rule that would allow it.
	Refusals []string `json:"refusals,omitempty"`
	// Sleep says since when it sleeps or what keeps it awake, and what woke it last.
	Sleep []string `json:"sleep,omitempty"`
	// Next says what happens by itself, and when.
	Next string `json:"next,omitempty"`
	// Actions are the commands that change it.
	Actions []Action `json:"actions,omitempty"`
	// Notes name the ignored settings first.
	Notes []string `json:"notes,omitempty"`
	// History is what happened lately, the oldest first. Context leaves it to the caller, who can read Events.
	History []Event `json:"history,omitempty"`
}

// Event is something that the operator did to a controller.
type Event struct {
	At      time.Time `json:"at"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Warning bool      `json:"warning,omitempty"`
}

// Action is a command and what it does.
type Action struct {
	Command string `json:"command"`
	Effect  string `json:"effect"`
}

// Context explains from the Context alone, which is all that a tenant may be able to read.
func Context(c *v1alpha1.Context, now time.Time) Explanation {
	e := Explanation{
		Namespace: c.Namespace, Name: c.Name,
		State: state(c), Version: version(c), Sleep: sleep(c), Next: next(c, now),
		Notes: slices.Concat(Ignored(c.Status.Ignored), c.Status.Notes),
	}
	if c.Status.Phase == v1alpha1.PhaseStopping {
		// While pods are still stopping, the conditions report that progress and not why they stop.
		e.Why = Obstacles(c, gate.Evaluate(GateInput(c, Known{}), now))
	}
	if why := WhyAsleep(c); why != "" {
		e.Why = append(e.Why, why)
	}
	for _, cause := range causes(c) {
		if text := textOf(cause); !slices.Contains(e.Why, text) {
			e.Why = append(e.Why, text)
		}
	}
	for _, check := range c.Status.Checks {
		e.Checks = append(e.Checks, Check(check))
	}
	for _, refusal := range c.Status.Refusals {
		e.Refusals = append(e.Refusals, refusal.Request+", which this rule would allow: "+refusal.Rule)
	}
	e.Actions = actions(c, now)
	switch {
	case c.Status.Phase == "":
		e.Why = append(e.Why, "the operator has written no status; if that lasts, ask an admin whether it is running")
	case Unanswered(c, now):
		e.Notes = append(e.Notes, "the operator has not yet acted on the last change, so this may be out of date; "+
			"if that lasts, ask an admin whether it is running")
	}
	return e
}

func condition(c *v1alpha1.Context, kind string, status metav1.ConditionStatus) *metav1.Condition {
	if found := meta.FindStatusCondition(c.Status.Conditions, kind); found != nil && found.Status == status {
		return found
	}
	return nil
}

func textOf(c *metav1.Condition) string { return cmp.Or(c.Message, c.Reason) }

// stopCause is the Paused condition if a stop is asked for, even one that is not complete.
func stopCause(c *v1alpha1.Context) *metav1.Condition {
	if c.Status.Phase == v1alpha1.PhaseStopping {
		return meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionPaused)
	}
	return condition(c, v1alpha1.ConditionPaused, metav1.ConditionTrue)
}

func causes(c *v1alpha1.Context) []*metav1.Condition {
	return slices.DeleteFunc([]*metav1.Condition{
		condition(c, v1alpha1.ConditionStalled, metav1.ConditionTrue),
		stopCause(c),
		condition(c, v1alpha1.ConditionSuspended, metav1.ConditionTrue),
		condition(c, v1alpha1.ConditionReady, metav1.ConditionFalse),
	}, func(c *metav1.Condition) bool { return c == nil })
}

// Headline returns the condition that best says in a word why a Context is as it is. It is never nil.
func Headline(c *v1alpha1.Context) *metav1.Condition {
	// For a running Context, the reason why its upgrade waits is more useful than "Running".
	if behind := condition(c, v1alpha1.ConditionUpToDate, metav1.ConditionFalse); behind != nil &&
		(c.Status.Phase == v1alpha1.PhaseRunning || c.Status.Phase == v1alpha1.PhaseSleeping) {
		return behind
	}
	return cmp.Or(meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
}

// Label is the phase, but "Stopped" for a controller that a window stops and that nobody has paused.
func Label(c *v1alpha1.Context) string {
	if c.Status.Phase == v1alpha1.PhasePaused && lastEnd(c, v1alpha1.RestrictionPause).IsZero() {
		return "Stopped"
	}
	return string(c.Status.Phase)
}

func state(c *v1alpha1.Context) string {
	switch c.Status.Phase {
	case "":
		return "waiting for the operator"
	case v1alpha1.PhasePending:
		return "waiting to start"
	case v1alpha1.PhaseProgressing:
		if c.Status.CurrentVersion != "" && c.Status.TargetVersion != "" &&
			c.Status.CurrentVersion != c.Status.TargetVersion {
			return "changing its version"
		}
		return "starting"
	case v1alpha1.PhaseRunning:
		return "running"
	case v1alpha1.PhaseStopping:
		return "stopping"
	case v1alpha1.PhasePaused:
		return "stopped"
	case v1alpha1.PhaseSleeping:
		return "asleep: it has no pod, and starts when one of its objects changes"
	case v1alpha1.PhaseSuspended:
		return "suspended: Stagger neither repairs, upgrades nor starts it"
	case v1alpha1.PhaseDraining:
		return "being deleted, and waits for the objects that it manages"
	case v1alpha1.PhaseStalled:
		return "stalled: a person must act"
	}
	return string(c.Status.Phase)
}

func version(c *v1alpha1.Context) string {
	text := cmp.Or(c.Status.CurrentVersion, "none has become ready yet") + "; " + whoChooses(c)
	behind := condition(c, v1alpha1.ConditionUpToDate, metav1.ConditionFalse)
	switch target := c.Status.TargetVersion; {
	case target == "" || target == c.Status.CurrentVersion:
	case c.Status.Phase == v1alpha1.PhaseSleeping && behind == nil:
		text += "; " + target + " starts when it wakes"
	case HasFailed(c):
		text += "; " + target + " has failed"
	default:
		text += "; " + target + " is to come"
	}
	if behind != nil &&
		!slices.ContainsFunc(causes(c), func(cause *metav1.Condition) bool { return textOf(cause) == textOf(behind) }) {
		text += ": " + textOf(behind)
	}
	return text
}

func next(c *v1alpha1.Context, now time.Time) string {
	stopped := stopCause(c) != nil
	if c.Status.NextTransition == nil {
		if stopped {
			return "no start is scheduled"
		}
		return ""
	}
	at := c.Status.NextTransition.Time
	if !at.After(now) {
		return fmt.Sprintf("a change was due at %s; if this stays, ask an admin whether the operator is running",
			stamp(at))
	}
	when := fmt.Sprintf("at %s (in %s)", stamp(at), duration.HumanDuration(at.Sub(now)))
	switch transition, suspended := c.Status.NextTransitionType, lastEnd(c, v1alpha1.RestrictionSuspension); {
	case transition == v1alpha1.TransitionStart && hasBrokenWindow(c):
		return "it stays stopped until the window is corrected"
	case transition == v1alpha1.TransitionStart && suspended.Equal(never):
		return "it stays stopped until it is resumed, because nothing starts while it is suspended"
	case transition == v1alpha1.TransitionStart && suspended.After(at):
		return "it stays stopped at least until its suspension ends at " + stamp(suspended)
	case transition == v1alpha1.TransitionStart:
		return "it may run again " + when
	case transition == v1alpha1.TransitionStop && stopped:
		return "no start is scheduled"
	case transition == v1alpha1.TransitionStop:
		return "it stops " + when
	case transition == v1alpha1.TransitionSuspensionEnds:
		return "the suspension ends " + when
	case transition == v1alpha1.TransitionUpgradesClose:
		return "the upgrade window closes " + when
	case transition == v1alpha1.TransitionUpgradesOpen:
		return "the upgrade window opens " + when
	}
	return ""
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Check words the result of a rollout's check.
func Check(check v1alpha1.CheckStatus) string {
	return check.Name + " (" + string(check.State) + "): " + check.Message
}
