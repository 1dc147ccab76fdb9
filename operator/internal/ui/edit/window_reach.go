package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// previewReach says which Contexts a new window reaches, and refuses one for a class that does not exist.
func (e Editor) previewReach(
	ctx context.Context, key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec,
) (p Preview, _ error) {
	contexts, err := e.listContexts(ctx, client.InNamespace(key.Namespace))
	if err != nil || spec.AppliesTo == nil {
		return p, nil //nolint:nilerr // Whoever may not list Contexts learns the reach from the window's status.
	}
	if err := e.checkClassNames(ctx, spec.AppliesTo.Contexts, contexts); err != nil && !e.Force {
		return p, err
	} else if err != nil {
		p.warn("Check the names: %v.", err)
	}
	// Only the operator knows the cluster's name.
	spec = *spec.DeepCopy()
	condition := ""
	if len(spec.AppliesTo.Clusters) > 0 {
		spec.AppliesTo.Clusters, condition = nil, "If this cluster is among those named, or has no name, it"
	}
	window := gate.Namespaced(&v1alpha1.ReconcileWindow{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec:       spec,
	})
	var namespaces map[string]metav1.Object
	if key.Namespace == "" {
		window = gate.ClusterScoped(&v1alpha1.ClusterReconcileWindow{
			ObjectMeta: metav1.ObjectMeta{Name: key.Name},
			Spec:       spec,
		})
		namespaces = e.readableNamespaces(ctx)
	}
	var reached []string
	for _, c := range contexts {
		if gate.Reaches(window,
			gate.Input{Context: c, Namespace: namespaces[c.Namespace], Class: e.readableClass(ctx, c.Name)}) {
			reached = append(reached, c.Namespace+"/"+c.Name)
		}
	}
	if len(reached) == 0 {
		p.Caveat = "but it reaches no Context"
		p.warn(
			"It reaches no Context as things stand: none matches, or the class's tenantMay does not include Schedule.")
	} else {
		p.tell("%s reaches %s: %s.", cmp.Or(condition, "It"),
			explain.Count(len(reached), "Context"), policy.Some(reached))
	}
	return p, nil
}

// checkClassNames finds a mistyped name. For a tenant, the classes are those of the namespace's Contexts.
func (e Editor) checkClassNames(ctx context.Context, globs []string, contexts []*v1alpha1.Context) error {
	var classes v1alpha1.ControllerClassList
	_ = e.Client.List(ctx, &classes) // see above
	var names []string
	for _, class := range classes.Items {
		names = append(names, class.Name)
	}
	for _, c := range contexts {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for _, glob := range globs {
		matches := func(name string) bool {
			matched, _ := match.Globs([]string{glob}, name) // An unreadable glob has been refused already.
			return matched
		}
		if len(names) > 0 && !slices.ContainsFunc(names, matches) {
			return fmt.Errorf("no class or Context is named %.64q; the names are: %s", glob, policy.Some(names))
		}
	}
	return nil
}
