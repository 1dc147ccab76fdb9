package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func newWindowsDeleteCommand(s *session) *cobra.Command {
	var o change
	var clusterWide bool
	kind := func() string {
		if clusterWide {
			return v1alpha1.KindClusterReconcileWindow
		}
		return v1alpha1.KindReconcileWindow
	}
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a ReconcileWindow, or a ClusterReconcileWindow",
		Args:  cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return s.completeNames(cmd, args, prefix, v1alpha1.GroupVersion.WithKind(kind()))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.refuseNamespace("a --cluster-wide window", "leave it out"); err != nil && clusterWide {
				return err
			}
			if err := s.connect(); err != nil {
				return err
			}
			object, err := o.editor(s).DeleteWindow(cmd.Context(), s.windowKey(args[0], clusterWide))
			if apierrors.IsNotFound(err) && !clusterWide {
				return fmt.Errorf("%w; for a ClusterReconcileWindow add --cluster-wide, "+
					"and for a Context's own window edit its spec.windows", err)
			}
			if err != nil {
				return err
			}
			return o.finish(cmd.Context(), s, object, "deleted")
		},
	}
	cmd.Flags().BoolVar(&clusterWide, "cluster-wide", false, "Delete a ClusterReconcileWindow")
	o.addYesFlag(cmd)
	o.addFlags(cmd)
	return cmd
}
