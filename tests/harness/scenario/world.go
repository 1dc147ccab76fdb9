// Package scenario drives the operator on a real cluster the way its users do, for tests.
package scenario

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// ProxyImage is the one that the operator gets. The stand-in node only plays it.
const ProxyImage = "registry.test/stagger-proxy:1"

// World is a cluster with a stand-in node and Stagger's CRDs and RBAC.
type World struct {
	*testcluster.Cluster
	// Client is an admin's.
	Client client.WithWatch
	// Channels is the operator's --channels folder.
	Channels string
	// OperatorKubeconfig has the rights that the operator ships with.
	OperatorKubeconfig string
	Observer           *Observer
	// DefaultFirstSoak keeps SetClass from turning the implicit canary off.
	DefaultFirstSoak bool

	operator *testcluster.Process
	probe    *operatorProbe
	cancel   context.CancelFunc
	// caseNames has the test that uses each class, since two that shared one would fail at random.
	caseNames sync.Map
}

// Start gives a World in which no operator runs yet.
func Start(ctx context.Context) (*World, error) { return StartOn(ctx, testcluster.Options{Node: true}) }

// StartOn is Start on another kind of cluster.
func StartOn(ctx context.Context, options testcluster.Options) (_ *World, err error) {
	log.SetLogger(logr.Discard())
	cluster, err := testcluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w := &World{Cluster: cluster, Channels: filepath.Join(cluster.Dir, "channels"), cancel: cancel}
	defer func() {
		if err != nil {
			w.Stop()
		}
	}()
	scheme := runtime.NewScheme()
	err = errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme),
		v1alpha1.AddToScheme(scheme), os.Mkdir(w.Channels, 0o755))
	if err != nil {
		return nil, err
	}
	w.OperatorKubeconfig, err = cluster.InstallStagger(ctx)
	if err != nil {
		return nil, err
	}
	w.Client, err = client.NewWithWatch(cluster.Config, client.Options{Scheme: scheme, FieldOwner: "test"})
	if err != nil {
		return nil, err
	}
	w.probe = &operatorProbe{admin: w.Client}
	w.Observer, err = Observe(lifetime, w.Client)
	return w, err
}

// Stop ends the operator and the cluster.
func (w *World) Stop() {
	w.cancel()
	w.KillOperator()
	w.Cluster.Stop()
}

// OperatorLog is the path of what the operator has printed.
func (w *World) OperatorLog() string { return filepath.Join(w.Dir, "operator.log") }

// StartOperator builds and runs the operator. It serves its metrics openly, because the reviews of
// Sync's token would count among its requests. The given flags win.
func (w *World) StartOperator(ctx context.Context, flags ...string) error {
	binary, err := testcluster.BuildOperator(ctx)
	if err != nil {
		return err
	}
	return w.RunOperator(binary, append([]string{"--metrics-secure=false", "--proxy-image=" + ProxyImage}, flags...)...)
}

// OperatorPid is the process ID of the operator that runs.
func (w *World) OperatorPid() int { return w.operator.Pid() }

// RunOperator runs a program that is built already, and passes only flags that every release has.
// So for Sync to read the metrics of today's operator, add --metrics-secure=false. The operator
// takes no lease, which the next one would have to wait out after a kill.
func (w *World) RunOperator(binary string, flags ...string) error {
	metricsFlag, err := w.MetricsFlag()
	if err != nil {
		return err
	}
	w.operator, err = testcluster.StartProcess(w.OperatorLog(), binary, append([]string{
		"--kubeconfig", w.OperatorKubeconfig, "--channels", w.Channels, metricsFlag, "--health-probe-bind-address", "0",
		"--leader-elect=false",
	}, flags...)...)
	return err
}

// KillOperator gives it no time to finish anything.
func (w *World) KillOperator() {
	if w.operator != nil {
		w.operator.Kill()
		w.operator = nil
	}
}

// parallelCases is for tests that mostly wait, so it need not follow the number of cores.
const parallelCases = "8"

// MainWithoutOperator is Main for tests that need only the cluster.
func MainWithoutOperator(m *testing.M, world **World) int {
	return Main(m, func(started *World) error {
		*world = started
		return nil
	})
}

// Main runs a package's tests in one World, which it hands to prepare first.
func Main(m *testing.M, prepare func(*World) error) int {
	if err := flag.Set("test.parallel", parallelCases); err != nil {
		panic(err)
	}
	flag.Parse()
	world, err := Start(context.Background())
	if err == nil {
		defer world.Stop()
		err = prepare(world)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting the cluster:", err)
		return 1
	}
	code := m.Run()
	// The operator outlives all of these, so no test would notice.
	logged, _ := os.ReadFile(world.OperatorLog()) // there is none for an operator inside the test
	fault := regexp.MustCompile(`(?s)(DATA RACE|Observed a panic|no end after).{0,1000}`).Find(logged)
	if fault != nil {
		fmt.Fprintf(os.Stderr, "the operator logged: %s\n", fault)
		return 1
	}
	return code
}
