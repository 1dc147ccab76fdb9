package explain

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

func actions(c *v1alpha1.Context, now time.Time) []Action {
	conditions := causes(c)
	if behind := condition(c, v1alpha1.ConditionUpToDate, metav1.ConditionFalse); behind != nil {
		conditions = append(conditions, behind)
	}
	var all []Action
	for _, cause := range conditions {
		for _, action := range actionsFor(c, cause, now) {
			if !slices.ContainsFunc(all, func(a Action) bool { return a.Command == action.Command }) {
				all = append(all, action)
			}
		}
	}
	if c.Status.Phase == v1alpha1.PhaseSleeping {
		all = append(all, Action{fmt.Sprintf("kubectl stagger wake %s -n %s", c.Name, c.Namespace), "start it now"})
	}
	if len(all) == 0 && PinOf(c) == Pinned {
		all = append(all, Action{
			fmt.Sprintf("kubectl stagger unpin %s -n %s", c.Name, c.Namespace), "follow the channel",
		})
	}
	return all
}

func actionsFor(c *v1alpha1.Context, cause *metav1.Condition, now time.Time) []Action {
	it := c.Name + " -n " + c.Namespace
	stagger := func(args, effect string) Action { return Action{"kubectl stagger " + args, effect} }
	patch := func(spec, effect string) Action {
		return Action{
			fmt.Sprintf(`kubectl patch context.stagger.dev %s --type merge -p '{"spec":%s}'`, it, spec), effect,
		}
	}
	resume := func(kind, args string, restriction v1alpha1.RestrictionType, effect string) Action {
		return Action{command.Resume(args, restriction, hasBoth(c, kind)), effect}
	}
	listWindows := stagger("windows list "+it, "see the windows and where they come from")

	switch cause.Reason {
	case v1alpha1.ReasonPaused, v1alpha1.ReasonStopping:
		var own []Action
		if suspend.Read(c.Annotations, v1alpha1.PauseAnnotation, now).Active &&
			WhyIgnored(c, v1alpha1.PauseAnnotation) == "" {
			own = append(own, resume(v1alpha1.KindContext, it, v1alpha1.RestrictionPause, "end the pause"))
		}
		if c.Spec.Paused && WhyIgnored(c, "spec.paused") == "" {
			own = append(own, patch(`{"paused":false}`, "end the pause; change the manifest too"))
		}
		return own
	case v1alpha1.ReasonSuspended:
		if !firstRestriction(c, v1alpha1.RestrictionSuspension).ByAdmin {
			return []Action{resume(v1alpha1.KindContext, it, v1alpha1.RestrictionSuspension, "end the suspension")}
		}
	case v1alpha1.ReasonNamespacePaused:
		return []Action{resume(v1alpha1.KindNamespace, "--whole-namespace -n "+c.Namespace, v1alpha1.RestrictionPause,
			"as an admin, end the pause")}
	case v1alpha1.ReasonClassPaused:
		if !firstRestriction(c, v1alpha1.RestrictionPause).InSpec {
			return []Action{resume(v1alpha1.KindControllerClass, "--class "+c.Name, v1alpha1.RestrictionPause,
				"as an admin, end the pause")}
		}
		return []Action{{
			fmt.Sprintf(`kubectl patch controllerclass %s --type merge -p '{"spec":{"paused":false}}'`, c.Name),
			"as an admin, end the pause",
		}}
	case v1alpha1.ReasonWindowClosed:
		if hotfixWouldOpen(c, now) {
			return []Action{stagger("resume "+it+" --for 1h", "run for an hour all the same"), listWindows}
		}
		return []Action{listWindows}
	case v1alpha1.ReasonUpgradeWindowClosed, v1alpha1.ReasonInvalidWindow, v1alpha1.ReasonWindowNotFound,
		v1alpha1.ReasonTooManyWindows, v1alpha1.ReasonObjectWindowRefused:
		return []Action{listWindows}
	case v1alpha1.ReasonWaitingForApproval:
		approve := "approve " + c.Name
		if c.Status.Wave != "" {
			approve += " --wave " + command.Quote(c.Status.Wave)
		}
		// Without the version, approve refuses until the earlier waves are through.
		if target := c.Status.TargetVersion; target != "" && target != c.Status.CurrentVersion {
			approve += " --version " + target
		}
		return []Action{stagger(approve, "as an admin, let it into this wave")}
	case v1alpha1.ReasonWaitingForWave, v1alpha1.ReasonWaitingForSlot, v1alpha1.ReasonWaitingForShared,
		v1alpha1.ReasonRolloutHeld:
		return []Action{stagger("status "+c.Name, "see the rollout")}
	case v1alpha1.ReasonHalted:
		if halted := HaltedSubject(c); halted != "" {
			return []Action{{command.Retry(c.Name, halted), "as an admin, lift the halt"}}
		}
		return []Action{stagger("retry --class "+c.Name, "as an admin, lift the newest halt; --version names another")}
	case v1alpha1.ReasonRolledBack, v1alpha1.ReasonProgressDeadlineExceeded, v1alpha1.ReasonCheckFailed,
		v1alpha1.ReasonSoakFailed:
		if halted := HaltedSubject(c); halted != "" {
			return []Action{{command.Retry(c.Name, halted), "as an admin, lift the halt and try again"}}
		}
		return []Action{stagger("retry "+it, "try that version again")}
	case v1alpha1.ReasonVersionNotFound, v1alpha1.ReasonVersionNotAllowed, v1alpha1.ReasonInvalidVersion,
		v1alpha1.ReasonUpgradePathRefused:
		return []Action{stagger("pin "+it+" VERSION", "ask for another version")}
	case v1alpha1.ReasonRenderTimedOut:
		return []Action{stagger("retry "+it, "render it again now")}
	case v1alpha1.ReasonDrainBlocked, v1alpha1.ReasonDraining:
		return []Action{patch(`{"deletionPolicy":"Abandon"}`, "stop waiting; the objects keep their finalizers")}
	}
	return nil
}

// HaltedSubject returns the id of the change whose halt keeps a Context from trying it, or "".
func HaltedSubject(c *v1alpha1.Context) string {
	if failed := c.Status.FailedChange; failed != nil && failed.Halted {
		return failed.ID
	}
	return ""
}

// HasFailed reports whether the Context has given up on a change, or is not ready in time.
func HasFailed(c *v1alpha1.Context) bool {
	return c.Status.FailedChange != nil || Headline(c).Reason == v1alpha1.ReasonProgressDeadlineExceeded
}
