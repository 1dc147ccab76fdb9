package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

type logsOptions struct {
	scope
	follow, previous, failed bool
}

func newLogsCommand(s *session) *cobra.Command {
	var o logsOptions
	cmd := &cobra.Command{
		Use:   "logs [CONTEXT]",
		Short: "Print the log of a namespace's controller",
		Long: `Print the log of every container of a namespace's controller, wherever that runs.

A tenant must be among the class's logReaders.`,
		Example: `  kubectl stagger logs -n team-a -f
  kubectl stagger logs -n team-a --failed`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.open(s, cmd, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), s)
		},
	}
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "Go on printing until the pods end")
	cmd.Flags().BoolVarP(&o.previous, "previous", "p", false, "Print each container's run before its last restart")
	cmd.Flags().BoolVar(&o.failed, "failed", false,
		"Print the last lines of the pod that failed last, even if a rollback has deleted it")
	cmd.MarkFlagsMutuallyExclusive("follow", "previous", "failed")
	return cmd
}

func (o *logsOptions) run(ctx context.Context, s *session) error {
	contexts, err := o.contexts(ctx, s)
	switch {
	case err != nil:
		return err
	case len(contexts) == 0:
		return fmt.Errorf("no Context found in %s", o.where(s))
	case len(contexts) > 1:
		return fmt.Errorf("namespace %s has several Contexts; name one of %s", s.namespace, namesOf(contexts))
	}
	logs, err := o.find(ctx, s, contexts[0])
	if err != nil {
		return err
	}
	out, failures := &logPrinter{out: s.Out, prefixed: len(logs) > 1}, make([]error, len(logs))
	var streams sync.WaitGroup
	for i, log := range logs {
		streams.Go(func() {
			stream, err := log.Open(ctx)
			if err == nil {
				err = errors.Join(out.print(log.Name, stream), stream.Close())
			}
			failures[i] = err
		})
		if !o.follow {
			streams.Wait() // Logs that end are easier to read one after the other.
		}
	}
	streams.Wait()
	return errors.Join(failures...)
}

func (o *logsOptions) find(ctx context.Context, s *session, c *v1alpha1.Context) ([]inspect.Log, error) {
	finder := inspect.Logs{Client: s.client, Pods: s.pods}
	if !o.failed {
		return finder.OfPods(ctx, c, corev1.PodLogOptions{Follow: o.follow, Previous: o.previous})
	}
	logs, pod, err := finder.Failed(ctx, c)
	if err == nil {
		s.tell("The last lines of %s:", pod)
	}
	return logs, err
}

// logPrinter writes whole lines from several logs. A controller logs what tenants have written, so
// control characters other than tabs are escaped, and colours are left out.
type logPrinter struct {
	mu       sync.Mutex
	out      io.Writer
	prefixed bool
}

func (p *logPrinter) print(source string, log io.Reader) error {
	prefix := ""
	if p.prefixed {
		prefix = "[" + plain(source) + "] "
	}
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			cells := strings.Split(inspect.WithoutColours(strings.TrimRight(line, "\r\n")), "\t")
			for i, cell := range cells {
				cells[i] = plain(cell)
			}
			p.mu.Lock()
			// Nothing can be done about a terminal that fails.
			_, _ = fmt.Fprintln(p.out, prefix+strings.Join(cells, "\t"))
			p.mu.Unlock()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
