package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// annotationOf has the values of --only.
var annotationOf = map[string]string{"pause": v1alpha1.PauseAnnotation, "suspension": v1alpha1.SuspendAnnotation}

func newResumeCommand(s *session) *cobra.Command {
	var o pauseOptions
	var only string
	cmd := &cobra.Command{
		Use:   "resume [CONTEXT]",
		Short: "End a pause and a suspension, and tell what else still stops the controller",
		Long: `End the pause and the suspension of a Context, a class or a Namespace.

If different people have set the two, this ends only your own. --only says which one to end.`,
		Example: `  kubectl stagger resume example -n team-a --wait

  # Run for an hour during a window that has manualSync: true
  kubectl stagger resume example -n team-a --for 1h`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hotfix := cmd.Flags().Changed("for")
			if hotfix && (o.class != "" || o.wholeNamespace) {
				return errors.New(
					"--for opens the windows of Contexts; name them instead of --class or --whole-namespace")
			}
			if err := o.open(s, cmd, args); err != nil {
				return err
			}
			return o.resume(cmd.Context(), s, annotationOf[only], hotfix)
		},
	}
	o.addFlags(s, cmd, "Also open windows that have manualSync for this long; 0 ends that",
		"Wait until the controller runs")
	addChoiceFlag(cmd, &only, "only", "", "End only this, and leave the other",
		slices.Sorted(maps.Keys(annotationOf))...)
	return cmd
}

func (o *pauseOptions) resume(ctx context.Context, s *session, only string, hotfix bool) error {
	targets, err := o.targets(ctx, s)
	if err != nil {
		return err
	}
	until, done := o.length.after(s.now()), "resumed"
	if !until.IsZero() {
		done += ", past manualSync windows until " + stamp(until)
	}
	editor, resumption := o.editor(s), edit.Resumption{Only: only}
	resumption.By, _ = editor.WhoAmI(ctx) // Without a name, nothing counts as the user's own.
	err = o.each(ctx, s, &o.scope, targets, done, func(target client.Object) (err error) {
		if c, isContext := target.(*v1alpha1.Context); isContext && hotfix {
			err = editor.RunUntil(ctx, c, resumption, until)
		} else {
			err = editor.Resume(ctx, target, resumption)
		}
		if errors.Is(err, edit.ErrAmbiguous) {
			return fmt.Errorf("%w, with --only pause or --only suspension", err)
		}
		return err
	})
	return o.untilRunning(ctx, s, targets, err, isRunning)
}

// untilRunning waits if that was asked for, unless the edit has failed with err or cannot be enough.
func (o *pauseOptions) untilRunning(
	ctx context.Context, s *session, targets []client.Object, err error, runs func(*v1alpha1.Context) (bool, error),
) error {
	switch {
	case err != nil || !o.wait || o.isDryRun():
		return err
	case o.fellShort:
		return errors.New("not waiting, because something else still holds the controller")
	}
	return o.until(ctx, s, &o.scope, targets, "running", runs)
}

func isRunning(c *v1alpha1.Context) (bool, error) {
	is := func(kind string) bool { return meta.IsStatusConditionTrue(c.Status.Conditions, kind) }
	switch {
	case c.Status.ObservedGeneration < c.Generation, is(v1alpha1.ConditionPaused), is(v1alpha1.ConditionSuspended):
		return false, nil
	case is(v1alpha1.ConditionStalled):
		return false, fmt.Errorf("%s is stalled: %s",
			explain.NameOf(c), meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionStalled).Message)
	}
	return is(v1alpha1.ConditionReady), nil
}
