package standin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
	"github.com/stagger-operator/stagger/tests/harness/process"
)

type launched struct {
	*process.Process
	probeURL string // Empty without a readiness probe.
}

// launch starts the example controller as the container describes it.
func (n *Node) launch(ctx context.Context, pod *corev1.Pod, spec corev1.Container) (*launched, error) {
	env, err := environment(pod, spec)
	if err != nil {
		return nil, err
	}
	hostPorts, err := process.FreePorts(len(spec.Ports))
	if err != nil {
		return nil, err
	}
	probeURL, err := readinessURL(spec, hostPorts)
	if err != nil {
		return nil, err
	}
	token, err := kubeconfig.Token(ctx, n.client, pod.Namespace, pod.Spec.ServiceAccountName,
		&authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
	if err != nil {
		return nil, err
	}
	files := filepath.Join(n.options.Dir, pod.Namespace+"_"+pod.Name+"_"+spec.Name)
	if err := kubeconfig.Write(files+".kubeconfig", n.options.Config, token, pod.Namespace); err != nil {
		return nil, err
	}

	cmd := exec.Command(n.options.ExampleController, arguments(spec, env, hostPorts)...)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+files+".kubeconfig")
	p, err := process.Start(cmd, files+".log")
	if err != nil {
		return nil, err
	}
	return &launched{Process: p, probeURL: probeURL}, nil
}

func arguments(spec corev1.Container, env map[string]string, hostPorts []int) []string {
	args := slices.Clone(spec.Args)
	if len(spec.Command) > 0 {
		args = slices.Concat(spec.Command[1:], spec.Args)
	}
	for i, arg := range args {
		args[i] = expand(arg, env)
		for p, port := range spec.Ports {
			if before, found := strings.CutSuffix(args[i], fmt.Sprintf(":%d", port.ContainerPort)); found {
				args[i] = fmt.Sprintf("%s%s:%d", before[:strings.LastIndex(before, "=")+1], loopback, hostPorts[p])
				break
			}
		}
	}
	return args
}

func readinessURL(spec corev1.Container, hostPorts []int) (string, error) {
	if spec.ReadinessProbe == nil {
		return "", nil
	}
	get := spec.ReadinessProbe.HTTPGet
	if get == nil {
		return "", errors.New("the stand-in node runs only httpGet readiness probes")
	}
	for p, port := range spec.Ports {
		if get.Port.String() == port.Name || get.Port.IntVal == port.ContainerPort {
			return fmt.Sprintf("http://%s:%d/%s", loopback, hostPorts[p], strings.TrimPrefix(get.Path, "/")), nil
		}
	}
	return "", fmt.Errorf("the stand-in node needs the readiness probe's port %s among the container's ports",
		get.Port.String())
}
