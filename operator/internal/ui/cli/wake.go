package cli

import (
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func newWakeCommand(s *session) *cobra.Command {
	var o pauseOptions
	cmd := &cobra.Command{
		Use:   "wake [CONTEXT]",
		Short: "Start a sleeping controller, as a change of one of its objects would",
		Long: "Start a sleeping controller. It falls asleep again once it has been idle for the class's " +
			"sleep.after. A pause or a closed window still wins.",
		Example: `  kubectl stagger wake -n team-a --wait

  # Keep it awake for two hours
  kubectl stagger wake -n team-a --for 2h`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.open(s, cmd, args); err != nil {
				return err
			}
			ctx, now, done := cmd.Context(), s.now(), "asked to wake"
			targets, err := o.targets(ctx, s)
			if err != nil {
				return err
			}
			if o.length > 0 {
				done += " and stay awake until " + stamp(o.length.after(now))
			}
			err = o.each(ctx, s, &o.scope, targets, done, func(target client.Object) error {
				c, _ := target.(*v1alpha1.Context) // Without --class and --whole-namespace there is nothing else.
				return o.editor(s).Wake(ctx, c, now, time.Duration(o.length))
			})
			return o.untilRunning(ctx, s, targets, err, func(c *v1alpha1.Context) (bool, error) {
				running, err := isRunning(c)
				return running && c.Status.Phase != v1alpha1.PhaseSleeping, err
			})
		},
	}
	o.addEditFlags(cmd)
	cmd.Flags().Var(&o.length, "for", "Keep it awake for at least this long, as 90m or 2d")
	o.change.addFlags(cmd)
	o.waiting.addFlags(cmd, "Wait until the controller runs")
	return cmd
}
