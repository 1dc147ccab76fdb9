// Package testcluster runs a real etcd, API server and controller manager for tests and the demo.
// It needs neither root nor Docker, and leaves nothing behind even if its caller is killed.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/stagger-operator/stagger/tests/harness/clustertools"
	"github.com/stagger-operator/stagger/tests/harness/process"
	"github.com/stagger-operator/stagger/tests/harness/standin"
)

// KeepVariable names the environment variable that, if set, keeps Cluster.Dir and its logs.
const KeepVariable = "STAGGER_KEEP_CLUSTER_DIR"

// Options chooses what runs beside the control plane.
type Options struct {
	// Node starts the stand-in node. Without it, pods stay Pending.
	Node bool
	// Lean is for thousands of workloads on a small machine. It does without RBAC, which reads every
	// binding for each request, and without the controllers that no pod needs, such as that of
	// Endpoints. It also spends memory to save processor time.
	Lean bool
}

// Cluster is a running cluster.
type Cluster struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of the same administrator's kubeconfig.
	Kubeconfig string
	// Dir holds the data and the logs, those of pods under pods/.
	Dir string
	// KubectlPath is the kubectl that matches the cluster.
	KubectlPath string
	// EtcdURL is for a watch that needs all kinds in one order, or must outlast the API server.
	EtcdURL string

	lean         bool
	apiServer    *Process
	runAPIServer func() (*Process, error)

	client   kubernetes.Interface
	cleanups []func()
	stopOnce sync.Once
}

// Start returns once the cluster serves. The context bounds only the start, which on a new
// machine includes installing the programs.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	tools, err := clustertools.Find(ctx, "kube-apiserver", "kube-controller-manager")
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		c := &Cluster{KubectlPath: tools["kubectl"], lean: options.Lean}
		err := c.start(ctx, tools, options)
		if err == nil {
			return c, nil
		}
		c.Stop()
		if !errors.Is(err, errPortTaken) || attempt == 3 {
			return nil, err
		}
	}
}

// Stop ends every process of the cluster and removes Dir.
func (c *Cluster) Stop() {
	c.stopOnce.Do(func() {
		for _, cleanup := range slices.Backward(c.cleanups) {
			cleanup()
		}
	})
}

func (c *Cluster) start(ctx context.Context, tools clustertools.Paths, options Options) error {
	if err := c.makeDir(); err != nil {
		return err
	}
	if err := c.startControlPlane(ctx, tools); err != nil {
		return err
	}
	if options.Node {
		return c.startNode(ctx)
	}
	return nil
}

func (c *Cluster) makeDir() error {
	const pattern = "stagger-cluster-"
	if os.Getenv(KeepVariable) != "" {
		dir, err := os.MkdirTemp("", pattern)
		c.Dir = dir
		fmt.Fprintln(os.Stderr, "keeping the cluster's logs in", dir)
		return err
	}
	dir, remove, err := process.TempDir(pattern)
	if err != nil {
		return err
	}
	c.Dir = dir
	c.cleanups = append(c.cleanups, remove)
	return nil
}

func (c *Cluster) startNode(ctx context.Context) error {
	controller, err := Build(ctx, "./examples/example-controller")
	if err != nil {
		return err
	}
	node, err := standin.Start(ctx, standin.Options{
		Config:            c.Config,
		Dir:               c.path("pods"),
		ExampleController: controller,
	})
	if err != nil {
		return fmt.Errorf("starting the stand-in node: %w", err)
	}
	c.cleanups = append(c.cleanups, node.Stop)
	return nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }
