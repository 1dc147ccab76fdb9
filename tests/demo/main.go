// Command demo starts a local cluster and shows Stagger at work, checking all that it shows.
// In a terminal it then leaves the cluster up until Ctrl-C. With --empty it only starts the cluster
// and the operator, for docs/getting-started.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func main() {
	empty := flag.Bool("empty", false, "show nothing, and leave a cluster with only the operator up until Ctrl-C")
	flag.Parse()
	if err := run(*empty); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(empty bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Println("Building Stagger and starting a local cluster. The first run takes a few minutes.")
	cluster, err := testcluster.Start(ctx, testcluster.Options{Node: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()

	channels := filepath.Join(cluster.Dir, "channels")
	operator, err := startOperator(ctx, cluster, channels)
	if err != nil {
		return err
	}
	defer operator.Kill()
	pluginDir, err := installPlugin(ctx)
	if err != nil {
		return err
	}

	s := &stage{ctx: ctx, cluster: cluster}
	if !empty {
		repository := chartrepo.Start()
		defer repository.Close()
		tell(s, repository)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	if s.err != nil {
		return fmt.Errorf("%w\n\nThe end of the operator's log:\n%s", s.err, operator.LogTail())
	}
	interactive := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	if !interactive && !empty {
		fmt.Println("\nAll of that was checked. Stopping the cluster.")
		return nil
	}

	fmt.Printf(`
The cluster stays up until you press Ctrl-C. In another terminal:

  export KUBECONFIG=%s PATH=%s:%s:"$PATH"
  kubectl get stagger -A
  kubectl stagger --help

The channels are in %s; edits there need no restart.
`, quote(cluster.Kubeconfig), quote(pluginDir), quote(filepath.Dir(cluster.KubectlPath)), channels)
	<-ctx.Done()
	fmt.Println("\nStopping the cluster.")
	return nil
}

// startOperator gives the operator a copy of the channels, which the reader may edit.
func startOperator(ctx context.Context, cluster *testcluster.Cluster, channels string) (*testcluster.Process, error) {
	if err := os.CopyFS(channels, os.DirFS(filepath.Join(testcluster.RepoRoot(), "channels"))); err != nil {
		return nil, err
	}
	binary, err := testcluster.BuildOperator(ctx)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := cluster.InstallStagger(ctx)
	if err != nil {
		return nil, err
	}
	return testcluster.StartProcess(filepath.Join(cluster.Dir, "operator.log"), binary,
		"--kubeconfig", kubeconfig, "--channels", channels, "--namespace", testcluster.OperatorNamespace,
		"--proxy-image", "stagger.local/stagger-proxy:dev",
		"--metrics-bind-address=0", "--health-probe-bind-address=0")
}

// installPlugin puts kubectl-stagger on this process's PATH, where kubectl looks for it.
func installPlugin(ctx context.Context) (dir string, err error) {
	binary, err := testcluster.Build(ctx, "./operator/cmd/kubectl-stagger")
	if err != nil {
		return "", err
	}
	dir = filepath.Dir(binary)
	return dir, os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}
