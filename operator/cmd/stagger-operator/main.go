// Command stagger-operator runs one copy of a controller per namespace.
package main

import (
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/stagger-operator/stagger/operator/internal/app"
	"github.com/stagger-operator/stagger/operator/internal/buildinfo"
)

// defaultStartRate is what Kubernetes' scheduler sends by default, so that any more pods would only wait there.
const defaultStartRate = 50

// wallClock is replaced only in the fault test's build.
var wallClock clock.WithDelayedExecution = clock.RealClock{}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stagger-operator:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var (
		options = app.Options{Clock: wallClock}
		serving manager.Options
		level   slog.Level
	)
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	// Libraries put flags of their own on the global set.
	flags := flag.NewFlagSet("stagger-operator", flag.ExitOnError)
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "",
		"kubeconfig `file`; absent: as kubectl finds it, or the pod's ServiceAccount")
	flags.StringVar(&options.ChannelsDir, "channels", "",
		"`folder` of channels and packages, for classes without a source URL")
	flags.StringVar(&options.Namespace, "namespace", "stagger-system",
		"the operator's own namespace, which holds its records")
	flags.StringVar(&options.ClusterName, "cluster-name", "",
		"the name that a window's appliesTo.clusters is matched against")
	flags.StringVar(&options.ProxyImage, "proxy-image", "",
		"`image` of stagger-proxy, the sidecar that confines a cluster-wide controller")
	flags.IntVar(&options.Workers, "workers", 16, "how many Contexts are reconciled at once")
	flags.Float64Var(&options.StartRate, "start-rate", defaultStartRate,
		"how many new or stopped Contexts start in a second")
	flags.BoolVar(&serving.LeaderElection, "leader-elect", true,
		"act only while holding a lease, so that a second process stands by")
	flags.StringVar(&serving.Metrics.BindAddress, "metrics-bind-address", ":8080",
		"`address` of /metrics; 0 turns it off")
	flags.BoolVar(&serving.Metrics.SecureServing, "metrics-secure", true,
		"serve /metrics over HTTPS, and only to a token that may get it")
	flags.StringVar(&serving.Metrics.CertDir, "metrics-cert-dir", "",
		"`folder` with tls.crt and tls.key for --metrics-secure; absent: a self-signed certificate")
	flags.StringVar(&serving.HealthProbeBindAddress, "health-probe-bind-address", ":8081",
		"`address` of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&serving.PprofBindAddress, "pprof-bind-address", "0", "`address` of Go's profiler; 0 turns it off")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	version := flags.Bool("version", false, "print the build and exit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case *version:
		fmt.Println("stagger-operator", buildinfo.String())
		return nil
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case options.Workers < 1 || options.StartRate <= 0:
		return errors.New("--workers and --start-rate must be above zero")
	case serving.Metrics.CertDir != "" && !serving.Metrics.SecureServing:
		return errors.New("--metrics-cert-dir has no effect with --metrics-secure=false; remove one of them")
	case serving.Metrics.CertDir != "":
		// The library would quietly use a self-signed certificate.
		_, err := tls.LoadX509KeyPair(filepath.Join(serving.Metrics.CertDir, "tls.crt"),
			filepath.Join(serving.Metrics.CertDir, "tls.key"))
		if err != nil {
			return fmt.Errorf("--metrics-cert-dir: %w", err)
		}
	}

	ctx := signals.SetupSignalHandler()
	if err := tuneMemory(ctx); err != nil {
		return err
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, nil).ClientConfig()
	if err != nil {
		return err
	}
	mgr, err := app.NewManager(config, serving, options)
	if err != nil {
		return err
	}
	logger.Info("Starting", "build", buildinfo.String())
	return mgr.Start(ctx)
}
