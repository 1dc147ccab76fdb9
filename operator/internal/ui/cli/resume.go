package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// maxNamed bounds how many Contexts a message goes into.
const maxNamed = 10

func newResumeCommand(s *session) *cobra.Command {
	var o pauseOptions
	cmd := &cobra.Command{
		Use:   "resume [CONTEXT]",
		Short: "End a pause and a suspension, and tell what else still stops the controller",
		Example: `  kubectl stagger resume example -n team-a --wait

  # Run for an hour during a window that has manualSync: true
  kubectl stagger resume example -n team-a --for 1h`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hotfix := cmd.Flags().Changed("for")
			if hotfix && (o.class != "" || o.wholeNamespace) {
				return errors.New("--for opens the windows of Contexts; name them instead of --class or --whole-namespace")
			}
			if err := o.open(s, cmd, args); err != nil {
				return err
			}
			return o.resume(cmd.Context(), s, hotfix)
		},
	}
	o.addFlags(s, cmd, "Also open windows that have manualSync for this long; 0 ends that", "Wait until the controller runs")
	return cmd
}

func (o *pauseOptions) resume(ctx context.Context, s *session, hotfix bool) error {
	targets, err := o.targets(ctx, s)
	if err != nil {
		return err
	}
	until, done := o.length.after(s.now()), "resumed"
	if !until.IsZero() {
		done += ", past manualSync windows until " + stamp(until)
	}
	err = o.each(s, &o.scope, targets, done, func(target client.Object) error {
		if c, isContext := target.(*v1alpha1.Context); isContext && hotfix {
			s.warnIfIgnored(ctx, c, v1alpha1.PermissionSchedule)
			return o.editor(s).RunUntil(ctx, c, until)
		}
		return o.editor(s).Resume(ctx, target)
	})
	if err != nil {
		return err
	}
	blocked, err := o.warnOfObstacles(ctx, s, targets)
	switch {
	case err != nil || !o.wait || o.isDryRun():
		return err
	case blocked > 0:
		return errors.New("not waiting, because something else still holds the controller")
	}
	return o.until(ctx, s, &o.scope, targets, "running", isRunning)
}

func isRunning(c *v1alpha1.Context) (bool, error) {
	is := func(kind string) bool { return meta.IsStatusConditionTrue(c.Status.Conditions, kind) }
	switch {
	case c.Status.ObservedGeneration < c.Generation, is(v1alpha1.ConditionPaused), is(v1alpha1.ConditionSuspended):
		return false, nil
	case is(v1alpha1.ConditionStalled):
		return false, fmt.Errorf("%s is stalled: %s", placeOf(c), meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionStalled).Message)
	}
	return is(v1alpha1.ConditionReady), nil
}

// warnOfObstacles returns how many of the Contexts are still held. It takes the edited objects as
// they were returned, so that it is right for a dry run too.
func (o *pauseOptions) warnOfObstacles(ctx context.Context, s *session, targets []client.Object) (blocked int, err error) {
	var contexts []*v1alpha1.Context
	namespaces := map[string]metav1.Object{}
	for _, target := range targets {
		switch target := target.(type) {
		case *v1alpha1.Context:
			contexts = append(contexts, target)
		case *corev1.Namespace:
			namespaces[target.Name] = target
		case *v1alpha1.ControllerClass:
			s.classes = map[string]*v1alpha1.ControllerClass{target.Name: target}
		}
	}
	if contexts == nil {
		query, reached := o.affected(s, targets)
		if contexts, err = s.listContexts(ctx, query); err != nil {
			return 0, fmt.Errorf("cannot tell whether something else stops the controllers: %w", err)
		}
		contexts = slices.DeleteFunc(contexts, func(c *v1alpha1.Context) bool { return !reached(c) })
	}
	for _, c := range contexts {
		if _, asked := namespaces[c.Namespace]; !asked {
			namespaces[c.Namespace] = s.readableNamespace(ctx, c.Namespace)
		}
		obstacles := explain.Obstacles(c, s.readableClass(ctx, c.Name), namespaces[c.Namespace], s.now())
		if len(obstacles) == 0 {
			continue
		}
		if blocked++; blocked <= maxNamed {
			for _, obstacle := range obstacles {
				s.warn("%s is still held: %s", placeOf(c), obstacle)
			}
		}
	}
	if blocked > maxNamed {
		s.warn("%d more Contexts are still held; see kubectl stagger status -A", blocked-maxNamed)
	}
	return blocked, nil
}

func (s *session) readableNamespace(ctx context.Context, name string) metav1.Object {
	var namespace corev1.Namespace
	if s.client.Get(ctx, client.ObjectKey{Name: name}, &namespace) != nil {
		return nil
	}
	return &namespace
}
