package example

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Options configures Run.
type Options struct {
	// Namespace is the only one that the controller reads or writes.
	Namespace string
	// Version goes into the status of each Widget.
	Version string
	// ProbeAddress serves /healthz and /readyz; "0" turns them off.
	ProbeAddress string
	// MetricsAddress serves /metrics; empty or "0" turns that off.
	MetricsAddress string
	// Workers is how many Widgets are reconciled at once.
	Workers int
}

// Run reconciles Widgets until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if options.Namespace == "" {
		return errors.New("--namespace is required: each copy of this controller serves one namespace")
	}
	scheme := runtime.NewScheme()
	AddToScheme(scheme)
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	// There is no leader election, because Stagger never runs two copies for one namespace.
	mgr, err := manager.New(config, manager.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultNamespaces: map[string]cache.Config{options.Namespace: {}}},
		Metrics:                metrics.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
		HealthProbeBindAddress: options.ProbeAddress,
	})
	if err != nil {
		return err
	}
	if err := addProbes(mgr); err != nil {
		return err
	}
	err = builder.ControllerManagedBy(mgr).
		For(&Widget{}).
		Owns(&corev1.ConfigMap{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: options.Workers}).
		Complete(newReconciler(mgr.GetClient(), options.Version))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// addProbes makes "ready" mean that the controller can read its namespace, so a missing
// CRD or Role shows on the pod.
func addProbes(mgr manager.Manager) error {
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.AddReadyzCheck("caches", func(request *http.Request) error {
		for _, kind := range []client.Object{&Widget{}, &corev1.ConfigMap{}} {
			informer, err := mgr.GetCache().GetInformer(request.Context(), kind, cache.BlockUntilSynced(false))
			if err != nil {
				return err
			}
			if !informer.HasSynced() {
				return fmt.Errorf("%T is not listed yet", kind)
			}
		}
		return nil
	})
}
