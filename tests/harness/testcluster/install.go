package testcluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// OperatorNamespace is the namespace that config/rbac creates.
	OperatorNamespace = "stagger-system"

	operatorAccount = "stagger-operator"
)

// InstallStagger applies config/crd and config/rbac, waits until both are in force, and
// returns a kubeconfig with the rights that the operator ships with. It starts no operator.
func (c *Cluster) InstallStagger(ctx context.Context) (operatorKubeconfig string, err error) {
	config := filepath.Join(RepoRoot(), "config")
	if _, err := c.Kubectl(ctx, "", "apply", "--server-side",
		"-f", filepath.Join(config, "crd"), "-f", filepath.Join(config, "rbac")); err != nil {
		return "", err
	}
	if err := c.AwaitCRDs(ctx); err != nil {
		return "", err
	}
	for role, verb := range map[string]string{"view": "get", "edit": "create", "admin": "create"} {
		if err := c.awaitAggregation(ctx, role, verb); err != nil {
			return "", fmt.Errorf("waiting until ClusterRole %s may %s Contexts: %w", role, verb, err)
		}
	}
	return c.ServiceAccountKubeconfig(ctx, OperatorNamespace, operatorAccount)
}

// AwaitCRDs waits until every CRD in the cluster is established.
func (c *Cluster) AwaitCRDs(ctx context.Context) error {
	var lastErr error
	// kubectl wait fails, and does not wait, on a CRD that has no conditions yet.
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true,
		func(ctx context.Context) (bool, error) {
			_, lastErr = c.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all")
			return lastErr == nil, nil
		})
	if err != nil {
		return fmt.Errorf("%w: %w", err, lastErr)
	}
	return nil
}

func (c *Cluster) awaitAggregation(ctx context.Context, name, verb string) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true,
		func(ctx context.Context) (bool, error) {
			role, err := c.client.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return false, err
			}
			return slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, "stagger.dev") && slices.Contains(rule.Verbs, verb)
			}), nil
		})
}
