package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

// session is what the commands share: the terminal, the clock and, once connected, the cluster.
type session struct {
	genericiooptions.IOStreams
	config *genericclioptions.ConfigFlags
	now    func() time.Time
	// interactive is true if a person can see a question and answer it.
	interactive bool

	given namespaceFlag

	client   client.WithWatch
	pods     corev1client.PodsGetter
	apis     discovery.DiscoveryInterface
	operator inspect.Operator
	// namespace is the first that was given, or else the kubeconfig's.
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
	err = errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme),
		coordinationv1.AddToScheme(scheme))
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
	s.operator.Client = s.client
	return err
}

// namespaceGiven tells -n from the kubeconfig's namespace.
func (s *session) namespaceGiven() bool { return len(s.given.names) > 0 }

// namespaces are those that were given, or else the kubeconfig's.
func (s *session) namespaces() []string {
	if s.namespaceGiven() {
		return s.given.names
	}
	return []string{s.namespace}
}

// checkNamespaces keeps a command that is about one namespace from quietly taking the first of several. The
// commands that can take several are the dashboard and those that have -A.
func checkNamespaces(cmd *cobra.Command) error {
	takesSeveral := cmd.Flags().Lookup("all-namespaces") != nil || cmd.Name() == "ui"
	if !takesSeveral && strings.Contains(cmd.Flag("namespace").Value.String(), ",") {
		return fmt.Errorf("%s takes only one namespace", cmd.CommandPath())
	}
	return refuseEmpty(cmd, "namespace")
}

// refuseNamespace is for what is not about one namespace. Ignoring -n there would do more than was asked.
func (s *session) refuseNamespace(what, instead string) error {
	if s.namespaceGiven() {
		return fmt.Errorf("-n does not narrow %s; %s", what, instead)
	}
	return nil
}
