// Command gadget-controller is a fixture of the end-to-end tests. It has the traits that let a broken
// release of a controller such as cert-manager look healthy: it is Ready without being the leader, it
// leaves finished work alone, and one webhook serves all of its copies.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var (
	webhookCerts   = flag.String("webhook-certs", "", "serve only the webhook, with the certificate in this folder")
	group          = flag.String("group", "", "the API group of the Gadgets")
	namespace      = flag.String("namespace", "", "the namespace to serve")
	leaseNamespace = flag.String("leader-election-namespace", "", "the namespace of the Lease")
)

func main() {
	flag.Parse()
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gadget-controller:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx := signals.SetupSignalHandler()
	if *webhookCerts != "" {
		return serveWebhook(ctx, *webhookCerts)
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := manager.New(restConfig, manager.Options{
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics:                       metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress:        ":8081",
		LeaderElection:                true,
		LeaderElectionID:              "gadget-controller",
		LeaderElectionNamespace:       *leaseNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := addReconciler(mgr, schema.GroupVersionKind{Group: *group, Version: "v1", Kind: "Gadget"}); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
