// Package cli is the command line of kubectl stagger.
package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stagger-operator/stagger/operator/internal/buildinfo"
	"github.com/stagger-operator/stagger/operator/internal/ui/preview"
)

// completionProgram is the name under which kubectl looks for a plugin's completions.
const completionProgram = "kubectl_complete-stagger"

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	preview.ServeIfRenderer()
	log.SetLogger(logr.Discard())
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == completionProgram {
		args = slices.Insert(args, 0, cobra.ShellCompRequestCmd)
	}
	s := &session{
		IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr},
		config:    genericclioptions.NewConfigFlags(true),
		now:       time.Now,

		interactive: printers.IsTerminal(os.Stdin) && printers.IsTerminal(os.Stderr),
	}
	root := newRootCommand(s)
	root.SetArgs(args)
	err := root.ExecuteContext(context.Background())
	if err == nil {
		return 0
	}
	s.report(err)
	if meta.IsNoMatchError(err) {
		s.tell("Stagger's CRDs are not installed in this cluster.")
	}
	return 1
}

func newRootCommand(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-stagger",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl stagger"},
		Short:             "See and steer the controllers that Stagger runs for each namespace",
		Version:           buildinfo.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return checkNamespaces(cmd) },
	}
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	s.config.AddFlags(root.PersistentFlags())
	s.given.first = s.config.Namespace
	namespace := root.PersistentFlags().Lookup("namespace")
	namespace.Value, namespace.Usage = &s.given, "The namespace, or for most commands several, as dev,prod"
	_ = root.RegisterFlagCompletionFunc("namespace", s.completeNamespaces)
	root.AddCommand(
		newStatusCommand(s), newExplainCommand(s), newLogsCommand(s),
		newPauseCommand(s), newSuspendCommand(s), newResumeCommand(s), newWakeCommand(s), newWindowsCommand(s),
		newPinCommand(s), newUnpinCommand(s), newApproveCommand(s), newRetryCommand(s), newNotifyCommand(s),
		newRenderCommand(s.IOStreams), newCheckCommand(s.IOStreams), newUICommand(s),
	)
	return root
}
