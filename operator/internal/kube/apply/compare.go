package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Matches reports whether an object exists, and applying the request would change none of its
// values apart from a workload's replicas.
func (a *Applier) Matches(ctx context.Context, request Request) (bool, error) {
	current, err := a.readWithManagers(ctx, request.Entry.Ref)
	if err != nil {
		return false, ignoreMissing(err)
	}
	if scale := reduce(request.Entry.GVK(), current).Scale; scale != nil {
		request.Replicas = &scale.Replicas
	}
	request.DryRun = true
	result, err := a.updateAmongOthers(ctx, request, current)
	// A dry run that is refused shows no match, and trying it again would not help.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		uncallableWebhook(err) != "" {
		return false, nil
	}
	return result.Unchanged, err
}
