package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/notify"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/follow"
)

func newNotifyCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "notify", Short: "Work with the notifications of a class", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newNotifyTestCommand(s))
	return cmd
}

func newNotifyTestCommand(s *session) *cobra.Command {
	timeout := days(time.Minute)
	cmd := &cobra.Command{
		Use:               "test CLASS",
		Short:             "Have the operator send one message to each receiver of a class, and say how that went",
		Example:           `  kubectl stagger notify test example`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.completeClasses,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := cmp.Or(s.refuseNamespace("a test of a class's receivers", "leave it out"), s.connect())
			if err != nil {
				return err
			}
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			if timeout > 0 {
				ctx, cancel = context.WithTimeout(ctx, time.Duration(timeout))
				defer cancel()
			}
			receivers, err := s.testReceivers(ctx, args[0])
			if errors.Is(err, context.DeadlineExceeded) {
				return errors.New("timed out waiting for the operator's answer; check that it runs")
			}
			failures := []error{err}
			for _, r := range receivers {
				if r.TestError != "" {
					failures = append(failures, fmt.Errorf("%s (%s): %s", r.Secret, r.Format, r.TestError))
				} else {
					s.say("%s (%s): sent", r.Secret, r.Format)
				}
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().Var(&timeout, "timeout", "How long to wait for the results; 0 is for ever")
	return cmd
}

// testReceivers leaves the sending to the operator, so that the test takes the way that real
// messages take, and so that the user needs no right to read the Secrets.
func (s *session) testReceivers(ctx context.Context, name string) (results []v1alpha1.ReceiverStatus, err error) {
	class := &v1alpha1.ControllerClass{}
	if err := s.client.Get(ctx, client.ObjectKey{Name: name}, class); err != nil {
		return nil, err
	}
	watches := follow.NewGroup(s.client)
	classes, err := follow.Start[v1alpha1.ControllerClass](ctx, watches, &v1alpha1.ControllerClassList{},
		client.MatchingFields{"metadata.name": name})
	if err != nil {
		return nil, err
	}
	awaitEach := func(done func(v1alpha1.ReceiverStatus) bool) error {
		return s.onEachChange(ctx, watches, func() (bool, time.Time, error) {
			found := classes.All()
			if len(found) == 0 {
				return false, time.Time{}, fmt.Errorf("class %s has been deleted", name)
			}
			ids := notify.Receivers(found[0])
			if len(ids) == 0 {
				return false, time.Time{}, fmt.Errorf("class %s has no receivers; add one to its spec.notifications",
					name)
			}
			results = found[0].Status.Notifications
			return slices.EqualFunc(ids, results, func(id record.ReceiverID, r v1alpha1.ReceiverStatus) bool {
				return id.Secret == r.Secret && id.Format == r.Format && done(r)
			}), time.Time{}, nil
		})
	}
	// A receiver gets no test that was asked for before the operator knew it.
	if err := awaitEach(func(v1alpha1.ReceiverStatus) bool { return true }); err != nil {
		return nil, err
	}
	token, err := edit.Editor{Client: s.client}.TestNotifications(ctx, class, s.now())
	if err != nil {
		return nil, err
	}
	if err := awaitEach(func(r v1alpha1.ReceiverStatus) bool { return r.LastHandledTest == token }); err != nil {
		return nil, err
	}
	return results, nil
}

// writeReceivers shows the receivers that have trouble.
func (s *session) writeReceivers(w io.Writer, class *v1alpha1.ControllerClass) {
	troubled := false
	for _, r := range class.Status.Notifications {
		if r.Error != "" {
			s.sayIn(w, red, "  Notifications to %s (%s) fail since %s, with %d waiting: %s", r.Secret, r.Format,
				stampOf(r.FailingSince), r.Waiting, r.Error)
		}
		if r.Note != "" {
			s.sayIn(w, yellow, "  Notifications to %s (%s): %s", r.Secret, r.Format, r.Note)
		}
		troubled = troubled || r.Error != "" || r.Note != ""
	}
	if troubled {
		writeLine(w, "    To try now: %s", command.NotifyTest(class.Name))
	}
}
