package app

import (
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/lease"
)

// NewManager gives a manager that runs the operator. base says how it serves and elects a leader.
func NewManager(config *rest.Config, base manager.Options, options Options) (manager.Manager, error) {
	config = rest.CopyConfig(config)
	// The API server's own priority and fairness paces the operator.
	config.QPS, config.UserAgent = -1, apply.FieldManager

	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), eventsv1.AddToScheme(scheme),
		admissionv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), batchv1.AddToScheme(scheme),
		apiextensionsv1.AddToScheme(scheme), metav1.AddMetaToScheme(scheme), v1alpha1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	base.Scheme = scheme
	base.LeaderElectionID = lease.Name
	base.LeaderElectionNamespace = options.Namespace
	base.LeaderElectionReleaseOnCancel = true
	if base.Metrics.SecureServing {
		base.Metrics.FilterProvider = authorizeMetrics
	}
	if base.LeaderElection {
		lease.Guard(config, &base)
	}
	mgr, err := manager.New(config, base)
	if err != nil {
		return nil, err
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping), setup(mgr, options))
}
