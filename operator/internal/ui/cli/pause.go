package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// pauseOptions are the flags that pause, suspend and resume share.
type pauseOptions struct {
	scope
	change
	waiting
	length days
}

func (o *pauseOptions) addFlags(s *session, cmd *cobra.Command, lengthUsage, waitUsage string) {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), s.completeContexts
	o.addEditFlags(cmd)
	o.addClassFlag(s, cmd, "Take this ControllerClass, and so all its Contexts")
	cmd.Flags().BoolVar(&o.wholeNamespace, "whole-namespace", false,
		"Take the Namespace, and so all its Contexts; -l then selects Namespaces")
	cmd.Flags().Var(&o.length, "for", lengthUsage)
	o.change.addFlags(cmd)
	o.waiting.addFlags(cmd, waitUsage)
}

// pauseVariant is what differs between pause and suspend.
type pauseVariant struct {
	done, annotation, condition string
	set                         func(edit.Editor, context.Context, client.Object, edit.Request) error
}

func newPauseCommand(s *session) *cobra.Command {
	return newPauseVariantCommand(s,
		pauseVariant{"paused", v1alpha1.PauseAnnotation, v1alpha1.ConditionPaused, edit.Editor.Pause}, &cobra.Command{
			Use:   "pause [CONTEXT]",
			Short: "Stop a controller, in a way that re-applying its manifest leaves alone",
			Example: `  # Stop this namespace's controller for two hours, and wait until its pods are gone
  kubectl stagger pause --for 2h --reason "database migration" --wait

  # Stop every controller of a class
  kubectl stagger pause --class example --reason "incident 42"`,
		})
}

func newSuspendCommand(s *session) *cobra.Command {
	return newPauseVariantCommand(s,
		pauseVariant{"suspended", v1alpha1.SuspendAnnotation, v1alpha1.ConditionSuspended, edit.Editor.Suspend},
		&cobra.Command{
			Use:     "suspend [CONTEXT]",
			Short:   "Leave a controller as it is, without repair, upgrade or deletion, to work on it by hand",
			Example: `  kubectl stagger suspend example -n team-a --for 1h --reason "attaching a debugger"`,
		})
}

func newPauseVariantCommand(s *session, variant pauseVariant, cmd *cobra.Command) *cobra.Command {
	var o pauseOptions
	var request edit.Request
	o.addFlags(s, cmd, "End by itself after this long, as 90m or 2d (default: last until resumed)",
		"Wait until the operator reports it "+variant.done)
	cmd.Flags().StringVar(&request.Reason, "reason", "", "Why; it is recorded with your user name")
	cmd.Flags().BoolVar(&request.Replace, "replace", false,
		"Go ahead where somebody else has "+variant.done+" it, and replace their reason and end")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("for") && o.length == 0 {
			return errors.New("--for must be longer than 0; leave it out for no end")
		}
		if err := o.open(s, cmd, args); err != nil {
			return err
		}
		ctx, editor := cmd.Context(), o.editor(s)
		targets, err := o.targets(ctx, s)
		if err != nil {
			return err
		}
		request.By, err = editor.WhoAmI(ctx)
		if err != nil {
			s.warn("your name is not recorded, because the cluster did not tell it: %v", err)
		}
		done := variant.done
		request.Until = o.length.after(s.now())
		if !request.Until.IsZero() {
			done += " until " + stamp(request.Until)
		}
		err = o.each(ctx, s, &o.scope, targets, done, func(target client.Object) error {
			err := variant.set(editor, ctx, target, request)
			if errors.Is(err, edit.ErrSetByOther) {
				return fmt.Errorf("%w unless you add --replace", err)
			}
			return err
		})
		if err != nil || !o.wait || o.isDryRun() {
			return err
		}
		return o.until(ctx, s, &o.scope, targets, variant.done, func(c *v1alpha1.Context) (bool, error) {
			if meta.IsStatusConditionTrue(c.Status.Conditions, variant.condition) {
				return true, nil
			}
			if note := explain.WhyIgnored(c, variant.annotation); note != "" && o.class == "" && !o.wholeNamespace {
				return false, fmt.Errorf("%s will not be %s: %s", explain.NameOf(c), variant.done, note)
			}
			return false, nil
		})
	}
	return cmd
}
