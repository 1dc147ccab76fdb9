package contexts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/checks"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

// runProbe never fails, so that the rest of the pass goes on.
func (p *pass) runProbe(ctx context.Context, probe action.RunProbe) *checks.ProbeRun {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	run, manages := &checks.ProbeRun{}, situation.Manages(p.observed.Class, p.observed.Record)
	for _, written := range probe.Objects {
		live, err := p.probeObject(ctx, written, probe.Create)
		if err != nil {
			verb := map[bool]string{true: "created", false: "read"}[probe.Create]
			return &checks.ProbeRun{Problem: fmt.Sprintf("its %s cannot be %s: %s", written.GetKind(), verb,
				describeCheckError(err))}
		}
		run.Objects = append(run.Objects, checks.ReadProbeObject(written, live, manages, p.Clock.Now()))
	}
	return run
}

// probeObject gives nil for an object that is gone. It only ever creates, so it replaces nobody's object.
func (p *pass) probeObject(
	ctx context.Context, written *unstructured.Unstructured, create bool,
) (*unstructured.Unstructured, error) {
	// The API server would drop the namespace of a cluster-scoped kind that the class's check did not know.
	if namespaced, err := p.Client.IsObjectNamespaced(written); err != nil || !namespaced {
		return nil, cmp.Or(err, errors.New("the kind is not namespaced"))
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(written.GroupVersionKind())
	err := p.Client.Get(ctx, client.ObjectKeyFromObject(written), live)
	switch isOwn := live.GetLabels()[v1alpha1.ProbeLabel] == written.GetLabels()[v1alpha1.ProbeLabel]; {
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	case isOwn:
		return live, nil
	case !create:
		return nil, nil
	case err == nil:
		return nil, fmt.Errorf("the namespace has one called %s already; put ${PROBE} into the name", live.GetName())
	}
	live = written.DeepCopy()
	// Kubernetes then removes the object even if the Context and its record are deleted by force.
	if owner := p.observed.Context; owner.UID != "" {
		live.SetOwnerReferences([]metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Context", Name: owner.Name, UID: owner.UID,
		}})
	}
	return live, p.Client.Create(ctx, live, client.FieldValidation(metav1.FieldValidationStrict))
}

// removeProbe deletes the objects in the reverse order of their kinds, and names those that are still there.
func (p *pass) removeProbe(ctx context.Context, remove action.RemoveProbe) (left []string, failure error) {
	ofRun := func(object metav1.Object) bool {
		return strings.HasPrefix(object.GetLabels()[v1alpha1.ProbeLabel], remove.Run.Name)
	}
	for _, kind := range slices.Backward(remove.Run.Kinds) {
		stayed, err := p.deleteEach(ctx, kind.GroupVersionKind(), ofRun, client.HasLabels{v1alpha1.ProbeLabel})
		left, failure = append(left, stayed...), errors.Join(failure, err)
	}
	if (len(left) == 0 && failure == nil) || remove.Last {
		_, err := p.deleteEach(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), func(secret metav1.Object) bool {
			return strings.Contains(secret.GetName(), remove.Run.Name)
		})
		failure = errors.Join(failure, err)
	}
	// A deletion that keeps being refused must not keep the Context from its rollouts for ever.
	if failure != nil {
		logr.FromContextOrDiscard(ctx).Error(failure, "Cannot delete the objects of a probe")
		left = append(left, "those that cannot be deleted ("+describeCheckError(failure)+")")
	}
	return left, ctx.Err()
}

// deleteEach names every object that it has found, whether or not that is gone by now.
func (p *pass) deleteEach(
	ctx context.Context, kind schema.GroupVersionKind, matches func(metav1.Object) bool, filter ...client.ListOption,
) (left []string, failure error) {
	err := cache.EachMetadata(ctx, p.Client, kind, func(object *metav1.PartialObjectMetadata) bool {
		if !matches(object) || object.Namespace != p.owner.Namespace {
			return true
		}
		// Whether a deletion has finished shows in the next list.
		left = append(left, kind.Kind+" "+object.Name)
		if object.DeletionTimestamp == nil {
			err := p.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID},
				client.PropagationPolicy(metav1.DeletePropagationBackground))
			failure = errors.Join(failure, client.IgnoreNotFound(err))
		}
		return true
	}, append(filter, client.InNamespace(p.owner.Namespace))...)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		err = nil // the cluster has no such kind
	}
	return left, errors.Join(failure, err)
}
