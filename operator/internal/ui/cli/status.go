package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

type statusOptions struct {
	scope
	output string
	watch  bool
	// everyKind widens the search for objects that are left over.
	everyKind bool
}

func newStatusCommand(s *session) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [CLASS]",
		Short: "Show the versions in use and how far each rollout has come",
		Long: `Show each class: the count per version, and each wave's progress and what it waits for.

With -n, -A or -l, the Contexts that they select follow. A user who may not read classes gets the
Contexts alone.`,
		Example: `  kubectl stagger status example --watch
  kubectl stagger status -n dev,staging,prod`,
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
	cmd.Flags().BoolVar(&o.everyKind, "leftovers", false,
		"Search every kind for objects that are left over, and not only Secrets, ConfigMaps and claims")
	cmd.MarkFlagsMutuallyExclusive("watch", "leftovers")
	return cmd
}

// statusReport is what status shows. A tenant may not read classes.
type statusReport struct {
	tenant   bool
	classes  []*v1alpha1.ControllerClass
	contexts []*v1alpha1.Context
	// members are the Contexts of the classes in every namespace, if the user may list those.
	members   []*v1alpha1.Context
	leftovers inspect.Leftovers
}

func (o *statusOptions) run(ctx context.Context, s *session) error {
	report, err := o.read(ctx, s)
	switch {
	case err != nil:
		return err
	case o.watch && o.missed != nil:
		return o.missed
	case o.watch:
		return o.follow(ctx, s, report.tenant, report.members != nil)
	case len(report.classes)+len(report.contexts)+len(report.leftovers.Namespaces)+
		len(report.leftovers.Objects) == 0 && !isStructured(o.output):
		s.tell("No resources found.")
	}
	return errors.Join(o.write(s, s.Out, report), o.missed)
}

func (o *statusOptions) read(ctx context.Context, s *session) (report statusReport, err error) {
	report.classes, err = o.classes(ctx, s)
	report.tenant = apierrors.IsForbidden(err)
	switch {
	case report.tenant:
		report.contexts, err = o.contexts(ctx, s)
	case err == nil && o.asksForContexts(s):
		report.contexts, err = inEachNamespace(&o.scope, s, func(namespace string) ([]*v1alpha1.Context, error) {
			return s.listContexts(ctx, o.listOptions(namespace))
		})
	}
	if err != nil || report.tenant || isStructured(o.output) {
		return report, err
	}
	report.leftovers, err = o.findLeftovers(ctx, s)
	report.members = report.leftovers.Contexts
	return report, err
}

func (o *statusOptions) asksForContexts(s *session) bool { return o.several(s) || s.namespaceGiven() }

func (o *statusOptions) write(s *session, w io.Writer, report statusReport) error {
	tenant, classes, contexts := report.tenant, report.classes, report.contexts
	if isStructured(o.output) {
		return s.writeObjects(w, o.output, append(asObjects(classes), asObjects(contexts)...),
			o.name != "" && !o.several(s) && (tenant || !s.namespaceGiven()))
	}
	for i, class := range classes {
		members := slices.DeleteFunc(slices.Clone(report.members), func(c *v1alpha1.Context) bool {
			return c.Name != class.Name
		})
		s.writeClass(w, class, members, o.output == formatWide)
		if len(contexts) == 0 {
			// The rollouts have said why a check has failed.
			writeChecks(w, "  ", members, o.output == formatWide, v1alpha1.CheckPassing, v1alpha1.CheckFailed)
		}
		if i < len(classes)-1 || len(contexts) > 0 {
			writeLine(w, "")
		}
	}
	s.writeContexts(w, contexts, o.output == formatWide)
	writeLeftovers(w, report)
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
