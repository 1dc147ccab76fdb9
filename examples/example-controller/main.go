// Command example-controller reconciles the Widgets of one namespace.
// The variable LOG_LEVEL is debug or info.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/stagger-operator/stagger/examples/example-controller/example"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "example-controller:", err)
		os.Exit(1)
	}
}

func run() error {
	var options example.Options
	flag.StringVar(&options.Namespace, "namespace", "", "the namespace to serve (required)")
	flag.StringVar(&options.Version, "controller-version", "dev", "the version to write into each Widget's status")
	flag.StringVar(&options.ProbeAddress, "health-probe-bind-address", "0",
		"where to serve /healthz and /readyz; 0 for nowhere")
	flag.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "where to serve /metrics; 0 for nowhere")
	flag.IntVar(&options.Workers, "workers", 1, "how many Widgets to reconcile at once")
	flag.Parse()

	var level slog.Level
	if err := level.UnmarshalText([]byte(cmp.Or(os.Getenv("LOG_LEVEL"), "info"))); err != nil {
		return fmt.Errorf("LOG_LEVEL must be debug or info: %w", err)
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	return example.Run(signals.SetupSignalHandler(), restConfig, options)
}
