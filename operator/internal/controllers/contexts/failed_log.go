package contexts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

const (
	keptLines = 100
	// A kubelet cuts a log at its end, so more is read than is kept of each container.
	readBytes, keptBytes = 1 << 20, 32 << 10
	// logPatience is how long a node that does not answer can delay a rollback.
	logPatience = 5 * time.Second
)

// keepFailedLog never fails, because a rollback matters more than a log. The lines go into a Secret,
// which the class's logReaders may get, since anything may be in them.
func (p *pass) keepFailedLog(ctx context.Context, keep action.KeepFailedLog) (kept bool) {
	secret := p.failedLog()
	err := p.dropFailedLog(ctx)
	if err == nil && keep.Pod != nil {
		secret.Data, err = p.lastLines(ctx, keep.Pod.Workload.Namespace, keep.Pod.Name)
	}
	if len(secret.Data) > 0 {
		secret.Annotations = map[string]string{v1alpha1.FailedLogAnnotation: fmt.Sprintf(
			"pod %s of version %s, which failed at %s",
			keep.Pod.Name, keep.Version, p.Clock.Now().UTC().Format(time.RFC3339))}
		err = p.Client.Create(ctx, secret)
	}
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot keep the log of the failed pod")
	}
	return err == nil && len(secret.Data) > 0
}

func (p *pass) failedLog() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.observed.ControllerNamespace, Name: v1alpha1.FailedLogSecret},
	}
}

func (p *pass) dropFailedLog(ctx context.Context) error {
	return client.IgnoreNotFound(p.Client.Delete(ctx, p.failedLog()))
}

// dropOwnFailedLog is for a Context that goes. It leaves alone a namespace that was never this tenant's.
func (p *pass) dropOwnFailedLog(ctx context.Context) error {
	seen := p.observed
	if seen.Class == nil || !policy.NamespacePerCopy(seen.Class) || seen.OwnNamespace == nil ||
		(seen.Record == nil && !namespaces.BelongsTo(seen.OwnNamespace, seen.Namespace)) {
		return nil
	}
	if err := p.dropFailedLog(ctx); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// lastLines gives, by container, the end of the run that failed. It goes on after an error.
func (p *pass) lastLines(ctx context.Context, namespace, name string) (_ map[string][]byte, failure error) {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	pod, err := p.Logs.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	lines := map[string][]byte{}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		endedBefore := container.LastTerminationState.Terminated != nil
		if container.State.Waiting != nil && !endedBefore {
			continue // it has never run
		}
		text, err := p.Logs.Pods(namespace).GetLogs(name, &corev1.PodLogOptions{
			Container: container.Name, Previous: endedBefore && container.State.Running != nil,
			TailLines: new(int64(keptLines)), LimitBytes: new(int64(readBytes)),
		}).DoRaw(ctx)
		if err != nil {
			failure = err
		} else if len(text) > 0 {
			lines[container.Name] = text[max(0, len(text)-keptBytes):]
		}
	}
	return lines, failure
}
