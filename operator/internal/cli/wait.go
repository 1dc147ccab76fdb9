package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// pollInterval paces --wait and --watch. Listing again, unlike a watch, needs no further rights and
// no recovery, and a person does not notice a second.
const pollInterval = time.Second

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
func (w *waiting) until(ctx context.Context, s *session, sc *scope, targets []client.Object, state string, reachedState func(*v1alpha1.Context) (bool, error)) error {
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(w.timeout))
		defer cancel()
	}
	query, affected := sc.affected(s, targets)
	var behind []string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		contexts, err := s.listContexts(ctx, query)
		if err != nil {
			return false, err
		}
		behind = nil
		for _, c := range contexts {
			if !affected(c) {
				continue
			}
			done, err := reachedState(c)
			if err != nil {
				return false, err
			}
			if !done {
				behind = append(behind, placeOf(c)+": "+progressOf(c))
			}
		}
		return len(behind) == 0, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out with %d not yet %s; the change itself stays\n%s", len(behind), state, strings.Join(behind[:min(len(behind), maxNamed)], "\n"))
	}
	return err
}

func progressOf(c *v1alpha1.Context) string {
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return plain(ready.Message)
	}
	return "the operator has written no status"
}
