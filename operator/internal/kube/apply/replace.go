package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

var serviceKind = schema.GroupKind{Kind: "Service"}

// replaceable lists, by API group, the kinds that Stagger deletes and creates again when a version
// changes an immutable field. The manual has the same list.
var replaceable = map[string][]string{
	"":                          {"ConfigMap", "Secret", "Service"},
	"apps":                      {"DaemonSet", "Deployment", "StatefulSet"},
	"batch":                     {"Job"},
	"networking.k8s.io":         {"IngressClass"},
	"node.k8s.io":               {"RuntimeClass"},
	"rbac.authorization.k8s.io": {"ClusterRoleBinding", "RoleBinding"},
	"scheduling.k8s.io":         {"PriorityClass"},
	"storage.k8s.io":            {"CSIDriver", "StorageClass"},
}

// replacementObstacle says what deleting an object would lose for good, or "" if it would lose nothing.
func (a *Applier) replacementObstacle(ctx context.Context, request Request) (string, error) {
	ref := request.Entry.Ref
	if !slices.Contains(replaceable[ref.GVK().Group], ref.Kind) {
		return "an object of this kind may hold data", nil
	}
	live, err := a.Read(ctx, ref)
	if err != nil {
		return "", staleIfMissing(err)
	}
	if inventory.AsksToBeKept(live.GetAnnotations()) {
		return "it is annotated " + inventory.ResourcePolicyAnnotation + ": keep", nil
	}
	text := func(path ...string) string {
		content, _, _ := unstructured.NestedString(live.Object, path...)
		return content
	}
	switch ref.Kind {
	case "ConfigMap", "Secret":
		if key := foreignKey(live, request.Manifest); key != "" {
			return fmt.Sprintf("somebody else has filled its key %q", key), nil
		}
	case "Service":
		if text("spec", "type") == string(corev1.ServiceTypeLoadBalancer) ||
			text("spec", "type") == string(corev1.ServiceTypeNodePort) {
			return "it would lose its external address or node ports", nil
		}
	case "StatefulSet":
		if text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" {
			return "its retention policy would delete its claims", nil
		}
	}
	return "", nil
}

// foreignKey gives a key of a ConfigMap or Secret whose content neither came from Stagger nor is in the manifest.
func foreignKey(live, manifest *unstructured.Unstructured) string {
	own := ownFields(live)
	for _, field := range []string{"data", "binaryData"} {
		data, _, _ := unstructured.NestedStringMap(live.Object, field)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			shipped, _, _ := unstructured.NestedString(manifest.Object, field, key)
			if data[key] != "" && data[key] != shipped && !own.Has(fieldpath.MakePathOrDie(field, key)) {
				return key
			}
		}
	}
	return ""
}

func immutableObstacle(ref inventory.Ref, err error, obstacle string) *conditions.Obstacle {
	const longestCause = conditions.MaxMessage / 2
	return &conditions.Obstacle{Reason: v1alpha1.ReasonObjectRefused, Message: fmt.Sprintf(
		"%s cannot be changed in place (%s), and Stagger does not replace it, because %s; "+
			"keep that field as it is with a patch, or save what the object holds and delete it yourself",
		ref, conditions.Shorten(describe(ref, err), longestCause), obstacle)}
}

// replace deletes an object and creates it again, once it is known that the new one will be accepted.
// For an object that somebody else is deleting, it only waits and creates.
func (a *Applier) replace(ctx context.Context, request Request, live *inventory.Live) (Result, error) {
	if !live.Terminating {
		// A create is validated before its name is found to be taken.
		if err := a.client.Create(ctx, manifestOf(request), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
			return Result{}, asObstacle(live.Ref, err)
		}
		if request.DryRun {
			return Result{Live: live}, nil
		}
	}
	// What the object owns must outlive it, except for the pods of a workload.
	propagation := metav1.DeletePropagationOrphan
	if group := live.GVK().Group; (group == "apps" || group == "batch") && !live.Terminating {
		propagation = metav1.DeletePropagationBackground
		_, err := a.keepDependents(ctx, Removal{Owner: request.Ownership.Owner}, []*inventory.Live{live})
		if err != nil {
			return Result{}, err
		}
	}
	if err := a.delete(ctx, request.Entry, live, propagation); err != nil {
		return Result{}, err
	}
	result, err := a.create(ctx, request)
	if apierrors.IsConflict(err) && !live.Terminating && propagation == metav1.DeletePropagationOrphan {
		// The garbage collector needs a moment, in which no pod should start with the old object.
		const interval, patience = 50 * time.Millisecond, 3 * time.Second
		// err says what came of it.
		_ = wait.PollUntilContextTimeout(ctx, interval, patience, false, func(context.Context) (bool, error) {
			result, err = a.create(ctx, request)
			return !apierrors.IsConflict(err), nil
		})
	}
	if apierrors.IsConflict(err) {
		return Result{}, ErrEnding
	}
	return result, err
}
