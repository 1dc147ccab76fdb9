package cli

import (
	"context"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
	"github.com/stagger-operator/stagger/operator/internal/kube/kinds"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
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

// inUse has the key of each class and Context.
func inUse(classes []*v1alpha1.ControllerClass, contexts []*v1alpha1.Context) map[client.ObjectKey]bool {
	keys := map[client.ObjectKey]bool{}
	for _, object := range append(asObjects(classes), asObjects(contexts)...) {
		keys[client.ObjectKeyFromObject(object)] = true
	}
	return keys
}

// leftovers picks the namespaces that were created for a Context or a class that is gone.
func leftovers(s *session, created []corev1.Namespace, owners map[client.ObjectKey]bool) []corev1.Namespace {
	return slices.DeleteFunc(created, func(namespace corev1.Namespace) bool {
		owner := client.ObjectKey{
			Namespace: namespace.Labels[v1alpha1.ForTenantLabel],
			Name:      namespace.Labels[v1alpha1.ForClassLabel],
		}
		// A new tenant of the same name does not use a namespace that was kept for the old one.
		used := owners[owner] && namespace.Annotations[namespaces.KeptAnnotation] == ""
		return used || s.namespaceGiven() && owner.Namespace != s.namespace || namespace.DeletionTimestamp != nil
	})
}

// leftoverObjects finds what Stagger has kept instead of deleting it. It skips the kinds that the user may not list.
func (o *statusOptions) leftoverObjects(
	ctx context.Context, s *session, owners map[client.ObjectKey]bool,
) (found []*metav1.PartialObjectMetadata, err error) {
	searched := apply.DataKinds
	if o.everyKind {
		var unreadable []string
		searched, unreadable, err = kinds.Deletable(s.apis, false)
		if err != nil {
			return nil, err
		} else if len(unreadable) > 0 {
			s.tell("Not searched, because the API does not answer: %s", policy.Some(unreadable))
		}
	}
	var selector client.ListOption = client.HasLabels{v1alpha1.LeftOverLabel}
	if o.name != "" {
		selector = client.MatchingLabels{v1alpha1.LeftOverLabel: o.name}
	}
	for _, kind := range searched {
		err := cache.EachMetadata(ctx, s.client, kind, func(object *metav1.PartialObjectMetadata) bool {
			owner := client.ObjectKey{
				Namespace: object.Annotations[v1alpha1.LeftOverTenantAnnotation],
				Name:      object.Labels[v1alpha1.LeftOverLabel],
			}
			// What a controller has made itself may be in use again for as long as that controller runs.
			mayBeUsed := inventory.OwnerOf(object.Labels).Class == "" &&
				(owners[owner] || len(object.OwnerReferences) > 0)
			if !mayBeUsed && object.DeletionTimestamp == nil &&
				(!s.namespaceGiven() || owner.Namespace == s.namespace) {
				found = append(found, object)
			}
			return true
		}, selector)
		if err != nil && o.everyKind {
			s.tell("Not searched: %s (%v)", kind.GroupKind(), err)
		} else if unlessForbidden(err) != nil {
			return nil, err
		}
	}
	return found, nil
}

func writeLeftovers(w io.Writer, report statusReport) {
	written := len(report.classes) + len(report.contexts)
	section := func(title string, rows [][]string) {
		if len(rows) == 1 {
			return
		}
		written++
		if written > 1 {
			writeLine(w, "")
		}
		writeLine(w, "%s", title)
		writeTable(w, "  ", rows)
	}
	rows := [][]string{{"NAMESPACE", "CLASS", "TENANT", "KEPT BECAUSE"}}
	for _, namespace := range report.leftovers {
		rows = append(rows, filled([]string{
			namespace.Name, namespace.Labels[v1alpha1.ForClassLabel], namespace.Labels[v1alpha1.ForTenantLabel],
			namespace.Annotations[namespaces.KeptAnnotation],
		}))
	}
	section("Namespaces that are left over. They may hold keys; delete them once nobody needs those:", rows)
	rows = [][]string{{"KIND", "NAMESPACE", "NAME", "CLASS", "TENANT"}}
	for _, object := range report.leftoverObjects {
		rows = append(rows, filled([]string{
			object.Kind, object.Namespace, object.Name, object.Labels[v1alpha1.LeftOverLabel],
			object.Annotations[v1alpha1.LeftOverTenantAnnotation],
		}))
	}
	section("Objects that are left over. They may hold data; delete them once nobody needs that:", rows)
}
