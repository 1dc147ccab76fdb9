package cli

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func newPinCommand(s *session) *cobra.Command {
	var o pinOptions
	cmd := o.attach(&cobra.Command{
		Use:   "pin [CONTEXT] VERSION",
		Short: "Keep a controller on an exact version, or within a range",
		Long: "Set spec.version. If the Context's manifest sets it too, change it there, " +
			"or the next apply undoes this.",
		Example: `  kubectl stagger pin example 1.2.3 -n team-a
  kubectl stagger pin '~1.2'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: s.completePin,
		RunE: func(cmd *cobra.Command, args []string) error {
			version := args[len(args)-1]
			return o.run(s, cmd, args[:len(args)-1], "pinned to "+version, func(c *v1alpha1.Context) error {
				return o.editor(s).Pin(cmd.Context(), c, version)
			})
		},
	})
	o.addYesFlag(cmd)
	return cmd
}

func newUnpinCommand(s *session) *cobra.Command {
	var o pinOptions
	return o.attach(&cobra.Command{
		Use:               "unpin [CONTEXT]",
		Short:             "Let a controller follow its channel again",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(s, cmd, args, "unpinned", func(c *v1alpha1.Context) error {
				return o.editor(s).Unpin(cmd.Context(), c)
			})
		},
	})
}

type pinOptions struct {
	scope
	change
}

func (o *pinOptions) attach(cmd *cobra.Command) *cobra.Command {
	o.addEditFlags(cmd)
	o.addFlags(cmd)
	return cmd
}

func (o *pinOptions) run(
	s *session, cmd *cobra.Command, args []string, done string, do func(*v1alpha1.Context) error,
) error {
	if err := o.open(s, cmd, args); err != nil {
		return err
	}
	targets, err := o.targets(cmd.Context(), s)
	if err != nil {
		return err
	}
	return o.each(cmd.Context(), s, &o.scope, targets, done, func(target client.Object) error {
		c, _ := target.(*v1alpha1.Context) // Without --class and --whole-namespace there is nothing else.
		return do(c)
	})
}
