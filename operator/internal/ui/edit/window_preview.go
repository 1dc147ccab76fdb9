package edit

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// previewCreation says what a new window does to the Contexts, and refuses one for a class that does not exist.
func (e Editor) previewCreation(
	ctx context.Context, key client.ObjectKey, spec v1alpha1.ReconcileWindowSpec, now time.Time,
) (p Preview, _ error) {
	contexts, err := e.listContexts(ctx, client.InNamespace(key.Namespace))
	if err != nil {
		p.warn("It is not known which controllers it stops: %v", err)
		return p, nil
	}
	spec = *spec.DeepCopy()
	if filters := spec.AppliesTo; filters != nil {
		if err := e.checkClassNames(ctx, filters.Contexts, contexts); err != nil && !e.Force {
			return p, err
		} else if err != nil {
			p.warn("Check the names: %v.", err)
		}
		if len(filters.Clusters) > 0 {
			filters.Clusters = nil
			p.tell("Only the operator knows this cluster's name. The following holds if it is among those named.")
		}
	}
	object := windowObject(key, spec)
	object.SetCreationTimestamp(metav1.NewTime(now))
	window, reach := gateWindow(object), map[client.ObjectKey]bool{}
	all := predict(contexts, e.known(ctx, key.Namespace), func(in *gate.Input) {
		reach[client.ObjectKeyFromObject(in.Context)] = gate.Reaches(window, *in)
		switch object := object.(type) {
		case *v1alpha1.ReconcileWindow:
			in.Windows = append(slices.Clip(in.Windows), *object)
		case *v1alpha1.ClusterReconcileWindow:
			in.ClusterWindows = append(slices.Clip(in.ClusterWindows), *object)
		}
	}, now)

	isReached := func(one prediction) bool { return reach[client.ObjectKeyFromObject(one.context)] }
	reached := all.where(isReached)
	if len(reached) > 0 {
		p.tell("It reaches %s.", reached.counted("Context"))
	} else {
		p.Caveat = "but it reaches no Context"
		p.warn("It reaches no Context as things stand.")
	}
	void := all.where(func(one prediction) bool {
		// Without a class, the gate lets a tenant do everything.
		return !isReached(one) && gate.Reaches(window, gate.Input{Context: one.context, Namespace: one.known.Namespace})
	})
	if len(void) > 0 {
		p.warn("It has no effect on %s, because the class's tenantMay does not include Schedule.",
			void.counted("Context"))
	}
	p.tellOfStopsAndStarts(reached, false)
	if len(spec.Objects) > 0 {
		p.warnOfRefusedObjects(reached)
	}
	return p, nil
}

// warnOfRefusedObjects is for a window that selects single objects, which stalls a Context that cannot honour it.
func (p *Preview) warnOfRefusedObjects(reached predictions) {
	refused := reached.where(func(one prediction) bool { return one.before.Problem == nil && one.after.Problem != nil })
	if len(refused) > 0 {
		p.Caveat = "but that stalls " + explain.Count(len(refused), "Context")
		p.warn("This stalls %s: %s", refused.counted("Context"), refused[0].after.Problem.Message)
	} else if len(reached) > 0 {
		p.tell("Only the operator knows whether it can hold those objects. The window's status will say so.")
	}
}

func (e Editor) previewDeletion(ctx context.Context, object client.Object, now time.Time) (p Preview) {
	key, kind := client.ObjectKeyFromObject(object), v1alpha1.KindReconcileWindow
	if key.Namespace == "" {
		kind = v1alpha1.KindClusterReconcileWindow
	}
	p.Of = fmt.Sprintf("%s/%d", object.GetUID(), object.GetGeneration())
	window := gateWindow(object)
	if gate.Describe(window, now).Active {
		p.tell("It is active now.")
	}
	contexts, err := e.listContexts(ctx, client.InNamespace(key.Namespace))
	if err != nil {
		p.warn("It is not known which controllers it stops or starts: %v", err)
		return p
	}
	reach := map[client.ObjectKey]bool{}
	all := predict(contexts, e.known(ctx, key.Namespace), func(in *gate.Input) {
		before := len(in.ClusterWindows)
		if key.Namespace == "" {
			in.ClusterWindows = slices.DeleteFunc(slices.Clone(in.ClusterWindows),
				func(w v1alpha1.ClusterReconcileWindow) bool { return w.Name == key.Name })
		} else {
			in.Windows = slices.DeleteFunc(slices.Clone(in.Windows),
				func(w v1alpha1.ReconcileWindow) bool { return w.Name == key.Name })
		}
		reach[client.ObjectKeyFromObject(in.Context)] = len(in.ClusterWindows) < before ||
			key.Namespace != "" && gate.Reaches(window, *in)
	}, now)
	reached := all.where(func(one prediction) bool { return reach[client.ObjectKeyFromObject(one.context)] })
	if len(reached) > 0 {
		p.tell("It reaches %s.", reached.counted("Context"))
	} else {
		p.tell("It reaches no Context.")
	}
	p.tellOfStopsAndStarts(reached, false)

	referrers := explain.Referrers(contexts, kind, key)
	if len(referrers) > 0 {
		p.Caveat = "but that stalls " + explain.Count(len(referrers), "Context")
	}
	for _, c := range referrers[:min(len(referrers), maxNamed)] {
		p.warn("%s refers to it, and stalls until that is removed from its spec.windowRefs.", explain.NameOf(c))
	}
	if len(referrers) > maxNamed {
		p.warn("So do %d more Contexts.", len(referrers)-maxNamed)
	}
	return p
}

func gateWindow(object client.Object) *gate.WindowObject {
	if w, isNamespaced := object.(*v1alpha1.ReconcileWindow); isNamespaced {
		return gate.Namespaced(w)
	}
	w, _ := object.(*v1alpha1.ClusterReconcileWindow)
	return gate.ClusterScoped(w)
}

// checkClassNames finds a mistyped name. For a tenant, the classes are those of the namespace's Contexts.
func (e Editor) checkClassNames(ctx context.Context, globs []string, contexts []*v1alpha1.Context) error {
	var classes v1alpha1.ControllerClassList
	_ = e.Client.List(ctx, &classes) // A tenant may not list them.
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
