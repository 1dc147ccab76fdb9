package cli

import (
	"cmp"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stagger-operator/stagger/operator/internal/ui/dashboard"
)

func newUICommand(s *session) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard on this machine, with your own credentials",
		Long: `Serve the dashboard on 127.0.0.1 and print its address, until interrupted.

It shows every namespace if you may list Contexts in all of them, and otherwise your own.
With -n it shows those that you name, as in -n dev,prod.

Whoever has the address and can reach this machine's loopback can act as you, so keep it to yourself.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.connect(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			server, err := dashboard.Listen(ctx, dashboard.Options{
				Client:         s.client,
				Pods:           s.pods,
				Port:           port,
				Cluster:        s.kubeconfigContext(),
				Namespaces:     s.namespaces(),
				OnlyNamespaces: s.namespaceGiven(),
			})
			if err != nil {
				return err
			}
			s.tell("Open this address in a browser. Press Ctrl-C to stop.")
			s.say("%s", server.URL())
			return server.Serve(ctx)
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1 (default: a free one)")
	return cmd
}

// kubeconfigContext is "" where there is no kubeconfig, as in a pod.
func (s *session) kubeconfigContext() string {
	config, _ := s.config.ToRawKubeConfigLoader().RawConfig()
	return cmp.Or(*s.config.Context, config.CurrentContext)
}
