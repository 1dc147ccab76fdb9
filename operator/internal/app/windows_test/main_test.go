// Package windows_test runs the operator in the test's process, under the RBAC that it ships with.
// Tests that move its clock or restart it run one at a time. The others share one on the real clock.
package windows_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stagger-operator/stagger/operator/internal/app"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var (
	world  *scenario.World
	plugin string
	// stopOperator returns once the operator has made its last request.
	stopOperator = func() error { return nil }
)

func TestMain(m *testing.M) {
	os.Exit(scenario.Main(m, func(w *scenario.World) (err error) {
		world = w
		plugin, err = testcluster.Build(context.Background(), "./operator/cmd/kubectl-stagger")
		return errors.Join(err, restartOperator(app.Options{}))
	}))
}

func restartOperator(options app.Options) error {
	if err := errors.Join(stopOperator(), world.ExpectOperatorInProcess()); err != nil {
		return err
	}
	options.Namespace, options.ChannelsDir = testcluster.OperatorNamespace, world.Channels
	if options.Workers == 0 {
		options.Workers = 8
	}
	if options.StartRate == 0 {
		options.StartRate = 100
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", world.OperatorKubeconfig)
	if err != nil {
		return err
	}
	base := manager.Options{Controller: config.Controller{SkipNameValidation: new(true)}, Logger: passes.logger()}
	base.Metrics.BindAddress = "0"
	mgr, err := app.NewManager(restConfig, base, options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	stopOperator = func() error {
		stopOperator = func() error { return nil }
		cancel()
		return <-ended
	}
	return nil
}

func parallel(t *testing.T, name string) *scenario.Case {
	t.Parallel()
	return world.Case(t, name)
}

// alone gives a test an operator of its own, whose clock starts at the given time.
func alone(t *testing.T, name string, start time.Time, options app.Options) (*scenario.Case, *movableClock) {
	c, clock := world.Case(t, name), newMovableClock(start)
	options.Clock = clock
	c.Must(restartOperator(options))
	t.Cleanup(func() {
		// Paused, its Contexts take no part in what later tests count.
		_, err := world.Kubectl(context.Background(), fmt.Sprintf(
			`{"apiVersion": "stagger.dev/v1alpha1", "kind": "ControllerClass", "metadata": {"name": %q}, `+
				`"spec": {"paused": true}}`, name),
			"apply", "--server-side", "--field-manager=cleanup", "-f", "-")
		c.Must(err)
		_, err = world.Kubectl(context.Background(), "", "delete", "clusterreconcilewindows", "--all")
		c.Must(errors.Join(err, restartOperator(app.Options{})))
	})
	return c, clock
}
