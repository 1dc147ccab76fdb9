package edit

import (
	"context"
	"errors"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Pin sets a Context's version to an exact one or a range.
func (e Editor) Pin(ctx context.Context, c *v1alpha1.Context, version string) error {
	if strings.TrimSpace(version) == "" {
		return errors.New("the version is empty: give one such as 1.2.3 or ~1.2, or use unpin")
	}
	if _, err := channel.ParseRange(version); err != nil {
		return err
	}
	return e.setVersion(ctx, c, version)
}

// Unpin lets a Context follow its channel.
func (e Editor) Unpin(ctx context.Context, c *v1alpha1.Context) error {
	return e.setVersion(ctx, c, "")
}

func (e Editor) setVersion(ctx context.Context, c *v1alpha1.Context, version string) error {
	c.Spec.Version = version
	return e.merge(ctx, c, map[string]any{"spec": map[string]any{"version": orNull(version)}})
}

// Retry asks a Context to try a failed version again, or a ControllerClass to lift its halts.
func (e Editor) Retry(ctx context.Context, object client.Object, now time.Time) error {
	key := v1alpha1.ReconcileAnnotation
	if _, isClass := object.(*v1alpha1.ControllerClass); isClass {
		key = v1alpha1.RetryAnnotation
	}
	return e.annotate(ctx, object, map[string]string{key: now.UTC().Format(time.RFC3339Nano)})
}
