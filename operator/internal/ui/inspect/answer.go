package inspect

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

const (
	pollInterval = 100 * time.Millisecond
	patience     = 2 * time.Second
	// classPatience is longer, because a class's status is written at most every five seconds.
	classPatience = 7 * time.Second
)

// Answer waits a moment for the operator to act on an object that has just been edited. It returns
// warnings: that it has not, or that the edit has stalled a Context. A user who cannot read the answer gets none.
func Answer(ctx context.Context, c client.Reader, edited client.Object) (warnings []string) {
	limit := patience
	switch edited := edited.(type) {
	case *v1alpha1.Context:
		if edited.Status.Phase == "" {
			limit = pollInterval // The operator has never looked at it.
		}
	case *v1alpha1.ControllerClass:
		limit = classPatience
		if len(edited.Status.Conditions) == 0 {
			limit = pollInterval
		}
	}
	latest, _ := edited.DeepCopyObject().(client.Object)
	deadline, answered := time.Now().Add(limit), false
	err := wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (_ bool, err error) {
		answered, err = isAnswered(ctx, c, latest)
		return answered || time.Now().After(deadline), err
	})
	switch {
	case err != nil:
		return nil
	case !answered:
		return []string{explain.NotActedOn([]string{explain.NameOf(edited)}, readPresence(ctx, c))}
	}
	if after, isContext := latest.(*v1alpha1.Context); isContext {
		before, _ := edited.(*v1alpha1.Context)
		// This covers what only the operator knows, such as the steps that a package forbids.
		stall := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionStalled)
		if meta.IsStatusConditionTrue(after.Status.Conditions, v1alpha1.ConditionStalled) &&
			!meta.IsStatusConditionTrue(before.Status.Conditions, v1alpha1.ConditionStalled) {
			warnings = append(warnings, explain.NameOf(after)+" is now stalled: "+stall.Message)
		}
	}
	return warnings
}

func isAnswered(ctx context.Context, c client.Reader, object client.Object) (bool, error) {
	err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
	if err != nil || explain.Unanswered(object, time.Now()) {
		return false, err
	}
	var members client.ListOption
	switch object.(type) {
	case *v1alpha1.ControllerClass:
		members = client.MatchingFields{"metadata.name": object.GetName()}
	case *corev1.Namespace:
		members = client.InNamespace(object.GetName())
	default:
		return true, nil
	}
	// The pause of a class or a Namespace shows in its Contexts. One is enough to know that an operator is at work.
	var contexts v1alpha1.ContextList
	err = c.List(ctx, &contexts, members)
	return len(contexts.Items) == 0 || slices.ContainsFunc(contexts.Items, func(member v1alpha1.Context) bool {
		return !explain.MissesPauseOf(&member, object, time.Now())
	}), err
}
