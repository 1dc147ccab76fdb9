package cli

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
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
	members         []*v1alpha1.Context
	leftovers       []corev1.Namespace
	leftoverObjects []*metav1.PartialObjectMetadata
}

func (o *statusOptions) run(ctx context.Context, s *session) error {
	report, err := o.read(ctx, s)
	switch {
	case err != nil:
		return err
	case o.watch:
		return o.follow(ctx, s, report.tenant, report.members != nil)
	case len(report.classes)+len(report.contexts)+len(report.leftovers)+len(report.leftoverObjects) == 0 &&
		!isStructured(o.output):
		s.tell("No resources found.")
	}
	return o.write(s, s.Out, report)
}

func (o *statusOptions) read(ctx context.Context, s *session) (report statusReport, err error) {
	report.classes, err = o.classes(ctx, s)
	report.tenant = apierrors.IsForbidden(err)
	switch {
	case report.tenant:
		report.contexts, err = o.contexts(ctx, s)
	case err == nil && o.asksForContexts(s):
		report.contexts, err = s.listContexts(ctx, o.listOptions(s, true))
	}
	if err != nil || report.tenant || isStructured(o.output) {
		return report, err
	}
	// The namespaces come first, so that one for a new Context does not count as left over.
	created, err := o.createdNamespaces(ctx, s)
	if err != nil {
		return report, err
	}
	members, err := s.listContexts(ctx, o.members(s))
	if err != nil {
		return report, unlessForbidden(err)
	}
	owners := inUse(report.classes, members)
	report.members, report.leftovers = members, leftovers(s, created, owners)
	report.leftoverObjects, err = o.leftoverObjects(ctx, s, owners)
	return report, err
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// members finds the Contexts of the classes in every namespace.
func (o *statusOptions) members(s *session) *client.ListOptions {
	return (&scope{name: o.name, allNamespaces: true}).listOptions(s, true)
}

func (o *statusOptions) asksForContexts(s *session) bool { return o.several() || s.namespaceGiven() }

func (o *statusOptions) write(s *session, w io.Writer, report statusReport) error {
	tenant, classes, contexts := report.tenant, report.classes, report.contexts
	if isStructured(o.output) {
		return s.writeObjects(w, o.output, append(asObjects(classes), asObjects(contexts)...),
			o.name != "" && !o.several() && (tenant || !s.namespaceGiven()))
	}
	for i, class := range classes {
		members := slices.DeleteFunc(slices.Clone(report.members), func(c *v1alpha1.Context) bool {
			return c.Name != class.Name
		})
		s.writeClass(w, class, members, o.output == formatWide)
		if len(contexts) == 0 {
			writeChecks(w, "  ", members, o.output == formatWide)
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
