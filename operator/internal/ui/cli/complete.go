package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func (s *session) completeContexts(
	cmd *cobra.Command, args []string, prefix string,
) ([]string, cobra.ShellCompDirective) {
	return s.completeNames(cmd, args, prefix, v1alpha1.GroupVersion.WithKind(v1alpha1.KindContext))
}

func (s *session) completeClasses(
	cmd *cobra.Command, args []string, prefix string,
) ([]string, cobra.ShellCompDirective) {
	return s.completeNames(cmd, args, prefix, v1alpha1.GroupVersion.WithKind("ControllerClass"))
}

func (s *session) completeNamespaces(
	cmd *cobra.Command, _ []string, prefix string,
) ([]string, cobra.ShellCompDirective) {
	return s.completeNames(cmd, nil, prefix, schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
}

// completeNames completes the first argument. It offers nothing where the cluster does not answer.
func (s *session) completeNames(
	cmd *cobra.Command, args []string, prefix string, kind schema.GroupVersionKind,
) ([]string, cobra.ShellCompDirective) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	var names []string
	if len(args) == 0 && s.connect() == nil &&
		s.client.List(cmd.Context(), &list, client.InNamespace(s.namespace)) == nil {
		for _, item := range list.Items {
			if strings.HasPrefix(item.Name, prefix) {
				names = append(names, item.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completePin completes the Context's name, and after it the versions that its status offers.
func (s *session) completePin(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return s.completeContexts(cmd, args, prefix)
	}
	var c v1alpha1.Context
	if s.connect() != nil ||
		s.client.Get(cmd.Context(), client.ObjectKey{Namespace: s.namespace, Name: args[0]}, &c) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	versions := slices.DeleteFunc(c.Status.AvailableVersions, func(version string) bool {
		return !strings.HasPrefix(version, prefix)
	})
	return versions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
