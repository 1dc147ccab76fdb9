package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// asObstacle turns an error that another try would only repeat into an Obstacle.
func asObstacle(ref inventory.Ref, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fmt.Errorf("%w: %s", ErrNamespaceEnding, ref.Namespace)
	case isUnserved(err):
		return &conditions.Obstacle{Reason: v1alpha1.ReasonObjectRefused, Message: fmt.Sprintf(
			"%s cannot be applied: the cluster does not serve %s in %s; install that API, or patch the object",
			ref, ref.Kind, ref.APIVersion)}
	// The API server answers a manifest that does not fit its schema with an internal error.
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err), apierrors.IsNotFound(err),
		apierrors.IsRequestEntityTooLargeError(err),
		strings.Contains(err.Error(), "failed to create typed patch object"):
		return &conditions.Obstacle{Reason: v1alpha1.ReasonObjectRefused, Message: conditions.Shorten(
			fmt.Sprintf("the API server refuses %s: %s", ref, describe(ref, err)), conditions.MaxMessage) +
			"; correct the package, the values or the policy that refuses it"}
	}
	return err
}

// describe leaves out what the API server quotes of a Secret.
func describe(ref inventory.Ref, err error) string {
	if ref.Kind != "Secret" || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return err.Error()
	}
	var fields []string
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		for _, cause := range status.Status().Details.Causes {
			fields = append(fields, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		}
	}
	if len(fields) == 0 {
		return "it does not fit the schema of a Secret"
	}
	return "invalid " + strings.Join(fields, ", ")
}

// isImmutable recognises the ways in which Kubernetes words a change that needs a new object.
func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "denied request") &&
		!strings.Contains(err.Error(), "denied the request") &&
		slices.ContainsFunc(
			[]string{
				"immutable",
				"cannot change roleRef",
				"updates to statefulset spec for fields other than",
				"may not change once set",
				"updates to parameters are forbidden",
				"updates to provisioner are forbidden",
				"updates to reclaimPolicy are forbidden",
				"may not be changed in an update",
			},
			func(words string) bool { return strings.Contains(err.Error(), words) })
}
