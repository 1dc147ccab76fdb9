package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// scope is what a command is about: some Contexts, a class, or whole Namespaces.
type scope struct {
	name           string
	allNamespaces  bool
	all            bool
	selector       string
	class          string
	wholeNamespace bool
}

func (sc *scope) addListFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&sc.allNamespaces, "all-namespaces", "A", false, "Take Contexts from every namespace")
	cmd.Flags().StringVarP(&sc.selector, "selector", "l", "", "Take the objects with these labels, as key=value")
}

func (sc *scope) addEditFlags(cmd *cobra.Command) {
	sc.addListFlags(cmd)
	cmd.Flags().BoolVar(&sc.all, "all", false, "Take every Context of the namespace")
}

func (sc *scope) addClassFlag(s *session, cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&sc.class, "class", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("class", s.completeClasses)
}

// open takes the Context's name, if there is one, and connects.
func (sc *scope) open(s *session, cmd *cobra.Command, args []string) error {
	if err := refuseEmpty(cmd, "class", "selector"); err != nil {
		return err
	}
	if len(args) > 0 {
		sc.name = args[0]
		if sc.name == "" {
			return errors.New("the name is empty")
		}
	}
	switch {
	case sc.class != "" && (sc.name != "" || sc.several() || sc.wholeNamespace):
		return errors.New("--class takes the whole class; to take some of its Contexts, give its name without --class")
	case sc.wholeNamespace && (sc.name != "" || sc.all):
		return errors.New("--whole-namespace takes the Namespace itself, not Contexts; choose it with -n, -l or -A")
	}
	if err := sc.checkNamespace(s); err != nil {
		return err
	}
	if _, err := labels.Parse(sc.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	return s.connect()
}

func (sc *scope) checkNamespace(s *session) error {
	switch {
	case sc.class != "":
		return s.refuseNamespace("--class, which takes every namespace",
			"for one namespace, give the name without --class")
	case sc.allNamespaces:
		return s.refuseNamespace("-A", "give only one of them")
	case sc.wholeNamespace && sc.selector != "":
		return s.refuseNamespace("--whole-namespace -l, which selects Namespaces", "give only one of -n and -l")
	}
	return nil
}

func (sc *scope) several() bool { return sc.all || sc.allNamespaces || sc.selector != "" }

func (sc *scope) where(s *session) string {
	if sc.allNamespaces {
		return "any namespace"
	}
	return "namespace " + s.namespace
}

func (sc *scope) listOptions(s *session, namespaced bool) *client.ListOptions {
	options := &client.ListOptions{}
	options.LabelSelector, _ = labels.Parse(sc.selector)
	if namespaced && !sc.allNamespaces {
		options.Namespace = s.namespace
	}
	if sc.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", sc.name)
	}
	return options
}

// contexts returns the Contexts that match. Finding none is an error only if one was asked for by name.
func (sc *scope) contexts(ctx context.Context, s *session) ([]*v1alpha1.Context, error) {
	if sc.name != "" && !sc.several() {
		var c v1alpha1.Context
		if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: sc.name}, &c); err != nil {
			return nil, fmt.Errorf("in namespace %s: %w", s.namespace, err)
		}
		return []*v1alpha1.Context{&c}, nil
	}
	return s.listContexts(ctx, sc.listOptions(s, true))
}

func (s *session) listContexts(ctx context.Context, options *client.ListOptions) ([]*v1alpha1.Context, error) {
	var list v1alpha1.ContextList
	err := s.client.List(ctx, &list, options)
	return pointers(list.Items), err
}

// targets returns what to edit: at least one object, and only one unless more were asked for.
func (sc *scope) targets(ctx context.Context, s *session) ([]client.Object, error) {
	switch {
	case sc.class != "":
		class := &v1alpha1.ControllerClass{}
		return []client.Object{class}, s.client.Get(ctx, client.ObjectKey{Name: sc.class}, class)
	case sc.wholeNamespace && !sc.several():
		namespace := &corev1.Namespace{}
		return []client.Object{namespace}, s.client.Get(ctx, client.ObjectKey{Name: s.namespace}, namespace)
	case sc.wholeNamespace:
		var list corev1.NamespaceList
		if err := s.client.List(ctx, &list, sc.listOptions(s, false)); err != nil {
			return nil, err
		}
		if len(list.Items) == 0 {
			return nil, errors.New("no Namespace matches")
		}
		return asObjects(pointers(list.Items)), nil
	}
	contexts, err := sc.contexts(ctx, s)
	switch {
	case err != nil:
		return nil, err
	case len(contexts) == 0:
		return nil, fmt.Errorf("no Context found in %s", sc.where(s))
	case len(contexts) > 1 && !sc.several():
		var names []string
		for _, c := range contexts {
			names = append(names, c.Name)
		}
		return nil, fmt.Errorf("namespace %s has several Contexts; name one of %s, or add --all",
			s.namespace, strings.Join(names, ", "))
	}
	return asObjects(contexts), nil
}

// affected returns a query that finds at least the Contexts that an edit of the targets reaches,
// and a test for those that it does.
func (sc *scope) affected(s *session, targets []client.Object) (*client.ListOptions, func(*v1alpha1.Context) bool) {
	keys := map[client.ObjectKey]bool{}
	for _, target := range targets {
		keys[client.ObjectKeyFromObject(target)] = true
	}
	switch {
	case sc.class != "":
		return (&scope{name: sc.class, allNamespaces: true}).listOptions(s, true), func(*v1alpha1.Context) bool {
			return true
		}
	case sc.wholeNamespace:
		return (&scope{allNamespaces: sc.several()}).listOptions(s, true), func(c *v1alpha1.Context) bool {
			return keys[client.ObjectKey{Name: c.Namespace}]
		}
	}
	return sc.listOptions(s, true), func(c *v1alpha1.Context) bool { return keys[client.ObjectKeyFromObject(c)] }
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func asObjects[T client.Object](items []T) []client.Object {
	all := make([]client.Object, len(items))
	for i, item := range items {
		all[i] = item
	}
	return all
}
