package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

type statusOptions struct {
	scope
	output string
	watch  bool
}

func newStatusCommand(s *session) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [CLASS]",
		Short: "Show the versions in use and how far each rollout has come",
		Long: `Show each class: the count per version, and each wave's progress and what it waits for.

With -n, -A or -l, the Contexts that they select follow. A user who may not read classes gets the
Contexts alone.`,
		Example:           `  kubectl stagger status example --watch`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeClasses,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.open(s, cmd, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), s)
		},
	}
	o.addListFlags(cmd)
	addOutputFlag(cmd, &o.output, formatWide)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Show it again whenever it changes")
	return cmd
}

func (o *statusOptions) run(ctx context.Context, s *session) error {
	var shown *string
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		var view strings.Builder
		if err := o.write(ctx, s, &view); err != nil {
			return false, err
		}
		text, separator := view.String(), ""
		switch {
		case shown != nil && *shown == text:
			return false, nil
		case text == "":
			s.tell("No resources found.")
		case o.watch && !isStructured(o.output) && printers.AllowsColorOutput(s.Out):
			separator = "\x1b[H\x1b[2J"
		case shown != nil && o.output != formatJSON:
			separator = "---\n"
		}
		shown = &text
		_, err := fmt.Fprint(s.Out, separator, text)
		return !o.watch, err
	})
}

func (o *statusOptions) write(ctx context.Context, s *session, w io.Writer) error {
	classes, err := o.classes(ctx, s)
	tenant := apierrors.IsForbidden(err)
	if err != nil && !tenant {
		return err
	}
	var contexts []*v1alpha1.Context
	if tenant {
		contexts, err = o.contexts(ctx, s)
	} else if o.several() || s.namespaceGiven() {
		contexts, err = s.listContexts(ctx, o.listOptions(s, true))
	}
	if err != nil {
		return err
	}
	if isStructured(o.output) {
		return s.writeObjects(w, o.output, append(asObjects(classes), asObjects(contexts)...), o.name != "" && !o.several() && (tenant || !s.namespaceGiven()))
	}
	for i, class := range classes {
		if s.writeClass(w, class, o.output == formatWide); i < len(classes)-1 || len(contexts) > 0 {
			writeLine(w, "")
		}
	}
	writeContexts(w, contexts, o.output == formatWide)
	return nil
}

func (o *statusOptions) classes(ctx context.Context, s *session) ([]*v1alpha1.ControllerClass, error) {
	if o.name == "" {
		var list v1alpha1.ControllerClassList
		err := s.client.List(ctx, &list)
		return pointers(list.Items), err
	}
	var class v1alpha1.ControllerClass
	if err := s.client.Get(ctx, client.ObjectKey{Name: o.name}, &class); err != nil {
		return nil, err
	}
	return []*v1alpha1.ControllerClass{&class}, nil
}
