package contexts

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/refusal"
)

// proxyLogLines is more than a proxy needs to repeat all its refusals several times.
const proxyLogLines = 2000

// readProxyLogs gives an error only if the pass itself was cut short. A node that does not answer is a Problem.
func (p *pass) readProxyLogs(pass context.Context, pods []inventory.Pod) (*checks.ProxyLogs, error) {
	ctx, cancel := context.WithTimeout(pass, checkPatience)
	defer cancel()
	var logs [][]byte
	for _, pod := range pods {
		log, err := p.Logs.Pods(pod.Workload.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
			Container: inventory.ProxyContainer,
			TailLines: new(int64(proxyLogLines)), LimitBytes: new(int64(readBytes)),
		}).DoRaw(ctx)
		switch {
		case pass.Err() != nil:
			return nil, pass.Err()
		case err != nil:
			return &checks.ProxyLogs{Problem: describeCheckError(err)}, nil
		}
		logs = append(logs, log)
	}
	return &checks.ProxyLogs{Refused: refusal.Standing(logs...)}, nil
}
