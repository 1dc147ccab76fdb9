package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// patience is long enough for a busy machine. A passing test never uses it up.
const patience = 2 * time.Minute

// Eventually waits until check gives nil.
func (c *Case) Eventually(check func() error) {
	c.T.Helper()
	var last error
	err := wait.PollUntilContextTimeout(c.T.Context(), 100*time.Millisecond, patience, true,
		func(context.Context) (bool, error) {
			last = check()
			return last == nil, nil
		})
	if err != nil {
		c.T.Fatalf("waited in vain: %v", last)
	}
}

// Get reads an object afresh, into itself.
func (c *Case) Get(object client.Object) error {
	return c.Client.Get(c.T.Context(), client.ObjectKeyFromObject(object), object)
}

// AwaitExists waits for an object, and leaves it read.
func (c *Case) AwaitExists(object client.Object) {
	c.T.Helper()
	c.Eventually(func() error { return c.Get(object) })
}

// AwaitGone waits until an object does not exist.
func (c *Case) AwaitGone(object client.Object) {
	c.T.Helper()
	c.Eventually(func() error {
		if err := c.Get(object); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%T %s is still there, with finalizers %v",
				object, object.GetName(), object.GetFinalizers()), err)
		}
		return nil
	})
}

// State is what a Want sees of a Context or a class.
type State struct {
	Conditions              []metav1.Condition
	Phase                   v1alpha1.Phase
	Current, Target, Remark string
}

// Want is one thing to wait for.
type Want func(State) bool

// Is wants a condition with a status, a reason unless that is empty, and all the words in its message.
func Is(condition string, holds bool, reason string, words ...string) Want {
	return func(state State) bool {
		found := meta.FindStatusCondition(state.Conditions, condition)
		return found != nil && (found.Status == metav1.ConditionTrue) == holds &&
			(reason == "" || found.Reason == reason) &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(found.Message, word) })
	}
}

// Runs wants a Context that is ready on a version.
func Runs(version string) Want {
	return func(state State) bool {
		return state.Phase == v1alpha1.PhaseRunning && state.Current == version &&
			Is(v1alpha1.ConditionReady, true, "")(state)
	}
}

// On wants a Context whose last ready version is the given one.
func On(version string) Want { return func(state State) bool { return state.Current == version } }

// InPhase wants a Context's phase.
func InPhase(phase v1alpha1.Phase) Want {
	return func(state State) bool { return state.Phase == phase }
}

// Noted wants words among a Context's notes and the messages of its ignored settings.
func Noted(words string) Want {
	return func(state State) bool { return strings.Contains(state.Remark, words) }
}

// Stalled wants that condition.
func Stalled(reason string, words ...string) Want {
	return Is(v1alpha1.ConditionStalled, true, reason, words...)
}

// Waits wants a Context that says why it is not up to date.
func Waits(reason string, words ...string) Want {
	return Is(v1alpha1.ConditionUpToDate, false, reason, words...)
}

// Wants that need no argument.
var (
	Ready    = Is(v1alpha1.ConditionReady, true, "")
	Paused   = Is(v1alpha1.ConditionPaused, true, "")
	UpToDate = Is(v1alpha1.ConditionUpToDate, true, "")
	Asleep   = Is(v1alpha1.ConditionSleeping, true, "")
)

func (s State) meets(wants []Want) bool {
	return !slices.ContainsFunc(wants, func(want Want) bool { return !want(s) })
}

func (s State) String() string {
	text := fmt.Sprintf("phase %q, current %q, target %q, notes %q", s.Phase, s.Current, s.Target, s.Remark)
	for _, condition := range s.Conditions {
		text += fmt.Sprintf("\n  %s=%s %s: %s", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	return text
}

// Await waits until the Context's status describes its spec and meets every want.
func (c *Case) Await(namespace string, wants ...Want) (found *v1alpha1.Context) {
	c.T.Helper()
	c.Eventually(func() error {
		found = c.ContextIn(namespace)
		if err := c.Get(found); err != nil {
			return err
		}
		status := found.Status
		state := State{
			status.Conditions,
			status.Phase,
			status.CurrentVersion,
			status.TargetVersion,
			strings.Join(status.Notes, "\n"),
		}
		for _, ignored := range status.Ignored {
			state.Remark += "\n" + ignored.Message
		}
		if status.ObservedGeneration != found.Generation || !state.meets(wants) {
			return fmt.Errorf("the Context in %s (generation %d, observed %d) has %s",
				namespace, found.Generation, status.ObservedGeneration, state)
		}
		return nil
	})
	return found
}

// AwaitClass does the same for the class, whose released version counts as the current one.
func (c *Case) AwaitClass(wants ...Want) (found *v1alpha1.ControllerClass) {
	c.T.Helper()
	c.Eventually(func() error {
		found = c.Class()
		if err := c.Get(found); err != nil {
			return err
		}
		state := State{Conditions: found.Status.Conditions, Current: found.Status.ReleasedVersion}
		if found.Status.ObservedGeneration != found.Generation || !state.meets(wants) {
			return fmt.Errorf("the class has %s\n  %+v", state, found.Status.Rollouts)
		}
		return nil
	})
	return found
}

// Pods gives a namespace's controller pods that have not ended.
func (c *Case) Pods(namespace string) []corev1.Pod {
	c.T.Helper()
	var list corev1.PodList
	c.Must(c.Client.List(c.T.Context(), &list, c.Labels(namespace)))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return ended(&pod) })
}

// Pod gives a namespace's only controller pod.
func (c *Case) Pod(namespace string) *corev1.Pod {
	c.T.Helper()
	pods := c.Pods(namespace)
	if len(pods) != 1 {
		c.T.Fatalf("%s has %d controller pods, want 1", namespace, len(pods))
	}
	return &pods[0]
}

// StillRuns fails unless the pod is the namespace's only one, and is not being deleted.
func (c *Case) StillRuns(namespace string, pod *corev1.Pod) {
	c.T.Helper()
	if now := c.Pod(namespace); now.UID != pod.UID || now.DeletionTimestamp != nil {
		c.T.Fatalf("the controller of %s was restarted", namespace)
	}
}

// AwaitEvent waits for an event with the reason on the Context.
func (c *Case) AwaitEvent(namespace, reason string) {
	c.T.Helper()
	c.Eventually(func() error {
		var list corev1.EventList
		err := c.Client.List(c.T.Context(), &list, client.InNamespace(namespace),
			client.MatchingFields{"reason": reason, "involvedObject.kind": "Context"})
		if err != nil || len(list.Items) == 0 {
			return errors.Join(fmt.Errorf("no event %s in %s", reason, namespace), err)
		}
		return nil
	})
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
