package cli

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// session is what the commands share: the terminal, the clock and, once connected, the cluster.
type session struct {
	genericiooptions.IOStreams
	config *genericclioptions.ConfigFlags
	now    func() time.Time

	client    client.WithWatch
	namespace string
	classes   map[string]*v1alpha1.ControllerClass
}

func (s *session) connect() error {
	config, err := s.config.ToRESTConfig()
	if err != nil {
		return err
	}
	// Requests go one at a time, and the default limit would make pause -A take minutes.
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(s.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	if s.namespace, _, err = s.config.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)); err != nil {
		return err
	}
	s.client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	return err
}

// namespaceGiven tells -n from the kubeconfig's namespace.
func (s *session) namespaceGiven() bool { return *s.config.Namespace != "" }

// readableClass returns nil if the class cannot be read, as is usual for a tenant.
func (s *session) readableClass(ctx context.Context, name string) *v1alpha1.ControllerClass {
	class, asked := s.classes[name]
	if asked {
		return class
	}
	if class = new(v1alpha1.ControllerClass); s.client.Get(ctx, client.ObjectKey{Name: name}, class) != nil {
		class = nil
	}
	if s.classes == nil {
		s.classes = map[string]*v1alpha1.ControllerClass{}
	}
	s.classes[name] = class
	return class
}
