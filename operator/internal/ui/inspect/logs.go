package inspect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// Log is the log of one container.
type Log struct {
	Name string
	Open func(context.Context) (io.ReadCloser, error)
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;:]*m`)

// WithoutColours removes the codes with which a program colours its log on a terminal.
func WithoutColours(text string) string { return colourCode.ReplaceAllString(text, "") }

// Logs finds the logs of a Context's controller.
type Logs struct {
	Client client.Reader
	Pods   corev1client.PodsGetter
}

// Failed gives the last lines that Stagger kept of the pod that failed last, and says which pod that was.
func (l Logs) Failed(ctx context.Context, c *v1alpha1.Context) (logs []Log, pod string, _ error) {
	if err := checkHasController(c); err != nil {
		return nil, "", err
	}
	var kept corev1.Secret
	err := l.Client.Get(ctx, client.ObjectKey{Namespace: c.Status.ControllerNamespace, Name: v1alpha1.FailedLogSecret},
		&kept)
	if apierrors.IsNotFound(err) {
		return nil, "", fmt.Errorf("no log of a failed pod is kept for %s; Stagger keeps one only if the pod has "+
			"run, and each copy has a namespace of its own", explain.NameOf(c))
	}
	for _, container := range slices.Sorted(maps.Keys(kept.Data)) {
		logs = append(logs, Log{container, func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(kept.Data[container])), nil
		}})
	}
	return logs, kept.Annotations[v1alpha1.FailedLogAnnotation], withCure(err, c)
}

// OfPods gives the log of each container that has one. It fills in the container of the options.
func (l Logs) OfPods(ctx context.Context, c *v1alpha1.Context, options corev1.PodLogOptions) (logs []Log, _ error) {
	if err := checkHasController(c); err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err := l.Client.List(ctx, &pods, client.InNamespace(c.Status.ControllerNamespace),
		client.MatchingLabels{v1alpha1.ContextLabel: c.Name, v1alpha1.NamespaceLabel: c.Namespace})
	if err != nil {
		return nil, withCure(err, c)
	}
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			// The kubelet would give an error for any other.
			if container.LastTerminationState.Terminated != nil ||
				(!options.Previous && container.State.Waiting == nil) {
				options.Container = container.Name
				request := l.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &options)
				logs = append(logs, Log{
					pod.Name + "/" + container.Name,
					func(ctx context.Context) (io.ReadCloser, error) {
						stream, err := request.Stream(ctx)
						return stream, withCure(err, c)
					},
				})
			}
		}
	}
	switch name := explain.NameOf(c); {
	case len(pods.Items) == 0:
		return nil, fmt.Errorf("%s has no pod, and its phase is %s; kubectl stagger explain says why, "+
			"and logs --failed prints the log of a pod that failed", name, c.Status.Phase)
	case len(logs) == 0 && options.Previous:
		return nil, fmt.Errorf(
			"no container of %s has restarted; logs --failed prints the log of a pod that was rolled back", name)
	case len(logs) == 0:
		return nil, fmt.Errorf("no container of %s has started; kubectl stagger explain says why", name)
	}
	return logs, nil
}

func checkHasController(c *v1alpha1.Context) error {
	if c.Status.ControllerNamespace == "" {
		return fmt.Errorf("%s has no controller yet; kubectl stagger explain says why", explain.NameOf(c))
	}
	return nil
}

func withCure(err error, c *v1alpha1.Context) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nAsk an admin to add you to the logReaders of class %s. "+
			"That needs a namespace for each copy of the controller", err, c.Name)
	}
	return err
}
