package cli

import (
	"cmp"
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
	// missed has the errors of some of several namespaces. The command goes on with the others, and then fails.
	missed error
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
	case sc.class != "" && (sc.name != "" || sc.selects() || sc.wholeNamespace):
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

// selects reports whether a flag asks for more than one object of a namespace, or for every namespace.
func (sc *scope) selects() bool { return sc.all || sc.allNamespaces || sc.selector != "" }

func (sc *scope) spansNamespaces(s *session) bool { return sc.allNamespaces || len(s.given.names) > 1 }

func (sc *scope) several(s *session) bool { return sc.selects() || sc.spansNamespaces(s) }

// namespaces has the empty name for all.
func (sc *scope) namespaces(s *session) []string {
	if sc.allNamespaces {
		return []string{""}
	}
	return s.namespaces()
}

func (sc *scope) where(s *session) string { return describeNamespaces(sc.namespaces(s)...) }

func describeNamespaces(names ...string) string {
	switch {
	case names[0] == "":
		return "any namespace"
	case len(names) == 1:
		return "namespace " + names[0]
	}
	return "the namespaces " + strings.Join(names, ", ")
}

func (sc *scope) listOptions(namespace string) *client.ListOptions {
	options := &client.ListOptions{Namespace: namespace}
	options.LabelSelector, _ = labels.Parse(sc.selector)
	if sc.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", sc.name)
	}
	return options
}

// queries together find the Contexts that match. There is one for each namespace, which is all that RBAC may allow.
func (sc *scope) queries(s *session) (queries []client.ListOption) {
	for _, namespace := range sc.namespaces(s) {
		queries = append(queries, sc.listOptions(namespace))
	}
	return queries
}

// inEachNamespace fails only if every namespace does, and otherwise keeps the errors in missed.
func inEachNamespace[T any](sc *scope, s *session, read func(namespace string) ([]T, error)) (all []T, _ error) {
	var errs []error
	for _, namespace := range sc.namespaces(s) {
		if found, err := read(namespace); err != nil {
			errs = append(errs, err)
		} else {
			all = append(all, found...)
		}
	}
	if len(errs) == len(sc.namespaces(s)) {
		return nil, errors.Join(errs...)
	}
	sc.missed = errors.Join(errs...)
	return all, nil
}

// contexts returns the Contexts that match. Finding none is an error only if one was asked for by name.
func (sc *scope) contexts(ctx context.Context, s *session) ([]*v1alpha1.Context, error) {
	return inEachNamespace(sc, s, func(namespace string) ([]*v1alpha1.Context, error) {
		return sc.contextsIn(ctx, s, namespace)
	})
}

func (sc *scope) contextsIn(ctx context.Context, s *session, namespace string) ([]*v1alpha1.Context, error) {
	if sc.name != "" && !sc.selects() {
		var c v1alpha1.Context
		if err := s.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: sc.name}, &c); err != nil {
			return nil, fmt.Errorf("in namespace %s: %w", namespace, err)
		}
		return []*v1alpha1.Context{&c}, nil
	}
	return s.listContexts(ctx, sc.listOptions(namespace))
}

func (s *session) listContexts(ctx context.Context, options *client.ListOptions) ([]*v1alpha1.Context, error) {
	var list v1alpha1.ContextList
	err := s.client.List(ctx, &list, options)
	return pointers(list.Items), err
}

// targets returns what to edit: at least one object, and only one in a namespace unless more were asked for.
func (sc *scope) targets(ctx context.Context, s *session) ([]client.Object, error) {
	switch {
	case sc.class != "":
		class := &v1alpha1.ControllerClass{}
		return []client.Object{class}, s.client.Get(ctx, client.ObjectKey{Name: sc.class}, class)
	case sc.wholeNamespace && !sc.selects():
		return inEachNamespace(sc, s, func(name string) ([]client.Object, error) {
			namespace := &corev1.Namespace{}
			return []client.Object{namespace}, s.client.Get(ctx, client.ObjectKey{Name: name}, namespace)
		})
	case sc.wholeNamespace:
		var list corev1.NamespaceList
		if err := s.client.List(ctx, &list, sc.listOptions("")); err != nil {
			return nil, err
		}
		if len(list.Items) == 0 {
			return nil, errors.New("no Namespace matches")
		}
		return asObjects(pointers(list.Items)), nil
	}
	var ambiguous error
	contexts, err := inEachNamespace(sc, s, func(namespace string) ([]*v1alpha1.Context, error) {
		found, err := sc.contextsIn(ctx, s, namespace)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("no Context found in %s", describeNamespaces(namespace))
		} else if len(found) > 1 && !sc.selects() {
			ambiguous = fmt.Errorf("namespace %s has several Contexts; name one of %s, or add --all",
				namespace, namesOf(found))
		}
		return found, err
	})
	return asObjects(contexts), cmp.Or(ambiguous, err)
}

func namesOf(contexts []*v1alpha1.Context) string {
	var names []string
	for _, c := range contexts {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// affected returns queries that find at least the Contexts that an edit of the targets reaches,
// and a test for those that it does.
func (sc *scope) affected(s *session, targets []client.Object) ([]client.ListOption, func(*v1alpha1.Context) bool) {
	keys := map[client.ObjectKey]bool{}
	for _, target := range targets {
		keys[client.ObjectKeyFromObject(target)] = true
	}
	switch {
	case sc.class != "":
		return (&scope{name: sc.class, allNamespaces: true}).queries(s), func(*v1alpha1.Context) bool { return true }
	case sc.wholeNamespace:
		return (&scope{allNamespaces: sc.selects()}).queries(s), func(c *v1alpha1.Context) bool {
			return keys[client.ObjectKey{Name: c.Namespace}]
		}
	}
	return sc.queries(s), func(c *v1alpha1.Context) bool { return keys[client.ObjectKeyFromObject(c)] }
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
