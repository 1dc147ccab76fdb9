package cli

import (
	"context"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// createdNamespaces lists those that Stagger has created. It gives none to a user who may not list namespaces.
func (o *statusOptions) createdNamespaces(ctx context.Context, s *session) ([]corev1.Namespace, error) {
	var selector client.ListOption = client.HasLabels{v1alpha1.ForClassLabel}
	if o.name != "" {
		selector = client.MatchingLabels{v1alpha1.ForClassLabel: o.name}
	}
	var created corev1.NamespaceList
	err := s.client.List(ctx, &created, selector)
	return created.Items, unlessForbidden(err)
}

// leftovers picks the namespaces that were created for a Context or a class that is gone.
func leftovers(s *session, created []corev1.Namespace, classes []*v1alpha1.ControllerClass, contexts []*v1alpha1.Context) []corev1.Namespace {
	inUse := map[client.ObjectKey]bool{}
	for _, object := range append(asObjects(classes), asObjects(contexts)...) {
		inUse[client.ObjectKeyFromObject(object)] = true
	}
	return slices.DeleteFunc(created, func(namespace corev1.Namespace) bool {
		owner := client.ObjectKey{Namespace: namespace.Labels[v1alpha1.ForTenantLabel], Name: namespace.Labels[v1alpha1.ForClassLabel]}
		return inUse[owner] || s.namespaceGiven() && owner.Namespace != s.namespace || namespace.DeletionTimestamp != nil
	})
}

func writeLeftovers(w io.Writer, report statusReport) {
	if len(report.leftovers) == 0 {
		return
	}
	if len(report.classes)+len(report.contexts) > 0 {
		writeLine(w, "")
	}
	writeLine(w, "Namespaces that are left over. They may hold keys; delete them once nobody needs those:")
	rows := [][]string{{"NAMESPACE", "CLASS", "TENANT"}}
	for _, namespace := range report.leftovers {
		rows = append(rows, filled([]string{namespace.Name, namespace.Labels[v1alpha1.ForClassLabel], namespace.Labels[v1alpha1.ForTenantLabel]}))
	}
	writeTable(w, "  ", rows)
}
