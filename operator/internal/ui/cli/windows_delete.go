package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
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
			editor := o.editor(s)
			editor.Confirm = func(p edit.Preview) error {
				return s.askAbout(p, printers.IsTerminal(os.Stdin) && !o.force && !o.isDryRun())
			}
			object, err := editor.DeleteWindow(cmd.Context(), s.windowKey(args[0], clusterWide))
			if apierrors.IsNotFound(err) && !clusterWide {
				return fmt.Errorf("%w; for a ClusterReconcileWindow add --cluster-wide, and for a Context's own window edit its spec.windows", err)
			}
			if err != nil {
				return err
			}
			return o.finish(cmd.Context(), s, object, "deleted")
		},
	}
	cmd.Flags().BoolVar(&clusterWide, "cluster-wide", false, "Delete a ClusterReconcileWindow")
	cmd.Flags().BoolVar(&o.force, "force", false, "On a terminal, do not ask before deleting a window that a Context refers to")
	o.addFlags(cmd)
	return cmd
}

// askAbout prints the warnings and, if there are any and a person can answer, asks whether to go on.
func (s *session) askAbout(p edit.Preview, interactive bool) error {
	if s.warnOfEach(p.Warnings); len(p.Warnings) == 0 || !interactive {
		return nil
	}
	_, _ = fmt.Fprint(s.ErrOut, "Delete it all the same? (y/N): ")
	var answer string
	if _, _ = fmt.Fscanln(s.In, &answer); !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("nothing was deleted")
	}
	return nil
}
