package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func newApproveCommand(s *session) *cobra.Command {
	var o change
	var asked v1alpha1.Approval
	cmd := &cobra.Command{
		Use:               "approve CLASS",
		Short:             "Let a version into a wave that waits for approval",
		Example:           `  kubectl stagger approve example --wave prod --version 1.3.0`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.completeClasses,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := cmp.Or(refuseEmpty(cmd, "wave", "version"),
				s.refuseNamespace("an approval, which is for a whole wave", "leave it out"))
			if err != nil {
				return err
			}
			if err := s.connect(); err != nil {
				return err
			}
			var class v1alpha1.ControllerClass
			if err := s.client.Get(cmd.Context(), client.ObjectKey{Name: args[0]}, &class); err != nil {
				return err
			}
			given, err := o.editor(s).Approve(cmd.Context(), &class, asked)
			if err != nil {
				return err
			}
			return o.finish(cmd.Context(), s, &class, fmt.Sprintf("approved %s for wave %s", given.Version, given.Wave))
		},
	}
	cmd.Flags().StringVar(&asked.Wave, "wave", "", "The wave (default: the one that waits)")
	cmd.Flags().StringVar(&asked.Version, "version", "",
		"The version, or the id of another change (default: the one that waits)")
	o.addFlags(cmd)
	return cmd
}

func newRetryCommand(s *session) *cobra.Command {
	var sc scope
	var version string
	var o change
	cmd := &cobra.Command{
		Use:   "retry [CONTEXT]",
		Short: "Try a version again that was rolled back, or that halted a class",
		Example: `  kubectl stagger retry example -n team-a
  kubectl stagger retry --class example
  kubectl stagger retry --class example --version 1.3.0`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "version"); err != nil {
				return err
			}
			if version != "" && !cmd.Flags().Changed("class") {
				return errors.New("--version needs --class: a Context retries all that has failed for it")
			}
			if err := sc.open(s, cmd, args); err != nil {
				return err
			}
			targets, err := sc.targets(cmd.Context(), s)
			if err != nil {
				return err
			}
			return o.each(cmd.Context(), s, &sc, targets, "asked to retry", func(target client.Object) error {
				if class, isClass := target.(*v1alpha1.ControllerClass); isClass && version != "" {
					return o.editor(s).RetryVersion(cmd.Context(), class, version, s.now())
				}
				return o.editor(s).Retry(cmd.Context(), target, s.now())
			})
		},
	}
	sc.addEditFlags(cmd)
	sc.addClassFlag(s, cmd, "Lift the newest halt of this ControllerClass")
	cmd.Flags().StringVar(&version, "version", "",
		"With --class: the halted version, or the id of another change (default: the newest halt)")
	o.addFlags(cmd)
	return cmd
}
