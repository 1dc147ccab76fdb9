package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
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
			if err := s.connect(); err != nil {
				return err
			}
			key := s.windowKey(args[0], clusterWide)
			object, err := o.editor(s).DeleteWindow(cmd.Context(), key)
			if apierrors.IsNotFound(err) && !clusterWide {
				return fmt.Errorf("%w; for a ClusterReconcileWindow add --cluster-wide, and for a Context's own window edit its spec.windows", err)
			}
			if err != nil {
				return err
			}
			s.warnOfReferences(cmd.Context(), kind(), key)
			return o.finish(s, object, "deleted")
		},
	}
	cmd.Flags().BoolVar(&clusterWide, "cluster-wide", false, "Delete a ClusterReconcileWindow")
	o.addFlags(cmd)
	return cmd
}

func (s *session) warnOfReferences(ctx context.Context, kind string, key client.ObjectKey) {
	contexts, err := s.listContexts(ctx, &client.ListOptions{Namespace: key.Namespace})
	if err != nil {
		s.warn("cannot tell whether a Context refers to it: %v", err)
	}
	contexts = explain.Referrers(contexts, kind, key)
	for _, c := range contexts[:min(len(contexts), maxNamed)] {
		s.warn("%s refers to it, and stalls until that is removed from its spec.windowRefs", placeOf(c))
	}
	if len(contexts) > maxNamed {
		s.warn("so do %d more Contexts", len(contexts)-maxNamed)
	}
}
