package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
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
	cmd.Flags().BoolVar(&o.failed, "failed", false, "Print the last lines of the pod that failed last, even if a rollback has deleted it")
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
		var names []string
		for _, c := range contexts {
			names = append(names, c.Name)
		}
		return fmt.Errorf("namespace %s has several Contexts; name one of %s", s.namespace, strings.Join(names, ", "))
	case contexts[0].Status.ControllerNamespace == "":
		return fmt.Errorf("%s has no controller yet; kubectl stagger explain says why", placeOf(contexts[0]))
	}
	c, printLogs := contexts[0], o.printPods
	if o.failed {
		printLogs = printFailed
	}
	if err = printLogs(ctx, s, c); apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nAsk an admin to add you to the logReaders of class %s. That needs a namespace for each copy of the controller", err, c.Name)
	}
	return err
}

func printFailed(ctx context.Context, s *session, c *v1alpha1.Context) error {
	var kept corev1.Secret
	err := s.client.Get(ctx, client.ObjectKey{Namespace: c.Status.ControllerNamespace, Name: v1alpha1.FailedLogSecret}, &kept)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("no log of a failed pod is kept for %s; Stagger keeps one only if the pod has run, and each copy has a namespace of its own", placeOf(c))
	} else if err != nil {
		return err
	}
	s.tell("The last lines of %s:", kept.Annotations[v1alpha1.FailedLogAnnotation])
	out := &logPrinter{out: s.Out, prefixed: len(kept.Data) > 1}
	for _, container := range slices.Sorted(maps.Keys(kept.Data)) {
		err = errors.Join(err, out.print(container, bytes.NewReader(kept.Data[container])))
	}
	return err
}

func (o *logsOptions) printPods(ctx context.Context, s *session, c *v1alpha1.Context) error {
	var pods corev1.PodList
	err := s.client.List(ctx, &pods, client.InNamespace(c.Status.ControllerNamespace),
		client.MatchingLabels{v1alpha1.ContextLabel: c.Name, v1alpha1.NamespaceLabel: c.Namespace})
	if err != nil {
		return err
	}
	if len(pods.Items) == 0 {
		return fmt.Errorf("%s has no pod, and its phase is %s; kubectl stagger explain says why, and --failed prints the log of a pod that failed", placeOf(c), c.Status.Phase)
	}
	sources := o.logsIn(pods.Items)
	if len(sources) == 0 && o.previous {
		return fmt.Errorf("no container of %s has restarted; --failed prints the log of a pod that was rolled back", placeOf(c))
	} else if len(sources) == 0 {
		return fmt.Errorf("no container of %s has started; kubectl stagger explain says why", placeOf(c))
	}
	config, err := s.config.ToRESTConfig()
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	out, failures := &logPrinter{out: s.Out, prefixed: len(sources) > 1}, make([]error, len(sources))
	var streams sync.WaitGroup
	for i, source := range sources {
		streams.Go(func() {
			options := &corev1.PodLogOptions{Container: source.container, Follow: o.follow, Previous: o.previous}
			stream, err := core.Pods(c.Status.ControllerNamespace).GetLogs(source.pod, options).Stream(ctx)
			if err == nil {
				err = errors.Join(out.print(source.pod+"/"+source.container, stream), stream.Close())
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

type logSource struct{ pod, container string }

// logsIn leaves out the containers that have no such log, for which the kubelet would give an error.
func (o *logsOptions) logsIn(pods []corev1.Pod) (sources []logSource) {
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if container.LastTerminationState.Terminated != nil || (!o.previous && container.State.Waiting == nil) {
				sources = append(sources, logSource{pod.Name, container.Name})
			}
		}
	}
	return sources
}

// logPrinter writes whole lines from several logs. A controller logs what tenants have written, so
// control characters other than tabs are escaped.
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
			cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i, cell := range cells {
				cells[i] = plain(cell)
			}
			p.mu.Lock()
			_, _ = fmt.Fprintln(p.out, prefix+strings.Join(cells, "\t")) // Nothing can be done about a terminal that fails.
			p.mu.Unlock()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
