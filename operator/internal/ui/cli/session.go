package cli

import (
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// session is what the commands share: the terminal, the clock and, once connected, the cluster.
type session struct {
	genericiooptions.IOStreams
	config *genericclioptions.ConfigFlags
	now    func() time.Time
	// interactive is true if a person can see a question and answer it.
	interactive bool

	client    client.WithWatch
	pods      corev1client.PodsGetter
	apis      discovery.DiscoveryInterface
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
	s.namespace, _, err = s.config.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}
	s.classes = map[string]*v1alpha1.ControllerClass{}
	scheme := runtime.NewScheme()
	err = errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	s.pods, err = corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	s.apis, err = discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	s.client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	return err
}

// namespaceGiven tells -n from the kubeconfig's namespace.
func (s *session) namespaceGiven() bool { return *s.config.Namespace != "" }

// refuseNamespace is for what is not about one namespace. Ignoring -n there would do more than was asked.
func (s *session) refuseNamespace(what, instead string) error {
	if s.namespaceGiven() {
		return fmt.Errorf("-n does not narrow %s; %s", what, instead)
	}
	return nil
}
