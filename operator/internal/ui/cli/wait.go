package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/follow"
)

// maxNamed bounds how many Contexts a message goes into.
const maxNamed = 10

type waiting struct {
	wait    bool
	timeout days
}

func (w *waiting) addFlags(cmd *cobra.Command, usage string) {
	w.timeout = days(5 * time.Minute)
	cmd.Flags().BoolVar(&w.wait, "wait", false, usage)
	cmd.Flags().Var(&w.timeout, "timeout", "How long --wait waits; 0 is for ever")
}

// until waits for every Context that an edit of the targets reaches.
func (w *waiting) until(
	ctx context.Context,
	s *session,
	sc *scope,
	targets []client.Object,
	state string,
	reachedState func(*v1alpha1.Context) (bool, error),
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, time.Duration(w.timeout))
		defer cancel()
	}
	queries, affected := sc.affected(s, targets)
	watches := follow.NewGroup(s.client)
	contexts, err := follow.Start[v1alpha1.Context](ctx, watches, &v1alpha1.ContextList{}, queries...)
	if err != nil {
		return fmt.Errorf("cannot wait; the change itself stays: %w", err)
	}
	var behind []string
	err = s.onEachChange(ctx, watches, func() (bool, time.Time, error) {
		behind = nil
		for _, c := range contexts.All() {
			if !affected(c) {
				continue
			}
			done, err := reachedState(c)
			if err != nil {
				return false, time.Time{}, err
			}
			if !done {
				behind = append(behind, explain.NameOf(c)+": "+progressOf(c))
			}
		}
		return len(behind) == 0, time.Time{}, nil
	})
	if broken := watches.Err(); broken != nil && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf(
			"timed out, and it is not known whether it is %s, because the watch is broken; the change itself stays: %w",
			state, broken)
	} else if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out with %d not yet %s; the change itself stays\n%s",
			len(behind), state, strings.Join(behind[:min(len(behind), maxNamed)], "\n"))
	}
	return err
}

func progressOf(c *v1alpha1.Context) string {
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return plain(ready.Message)
	}
	return "the operator has written no status"
}
