package testcluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"

	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
)

// Kubectl runs kubectl as the administrator and returns its standard output.
// If it fails, the error holds its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.KubectlPath, args...)
	// Variables and not flags, because kubectl takes no flag before the name of a plugin.
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("kubectl-cache"), "KUBERC=off")
	cmd.Stdin = strings.NewReader(stdin)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// ServiceAccountKubeconfig writes a kubeconfig that acts as an existing ServiceAccount.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (path string, err error) {
	token, err := kubeconfig.Token(ctx, c.client, namespace, name, nil)
	if err != nil {
		return "", err
	}
	path = c.path(fmt.Sprintf("%s-%.8s.kubeconfig", name, rand.Text()))
	return path, kubeconfig.Write(path, c.Config, token, namespace)
}
