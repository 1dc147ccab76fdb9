package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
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

// RetryVersion asks a class to lift the halt of one version or id of settings, and to try it again.
func (e Editor) RetryVersion(ctx context.Context, class *v1alpha1.ControllerClass, subject string, now time.Time) error {
	subject, err := subjectOf(class, subject)
	if err != nil {
		return err
	}
	return e.annotate(ctx, class, map[string]string{v1alpha1.RetryAnnotation: rollout.RetryToken(now, subject)})
}

// subjectOf checks a version or an id of settings that somebody typed, and gives it as the class spells it.
func subjectOf(class *v1alpha1.ControllerClass, typed string) (string, error) {
	if typed == class.Status.Settings || slices.ContainsFunc(class.Status.Rollouts, func(r v1alpha1.RolloutStatus) bool { return r.Version == typed }) {
		return typed, nil
	}
	exact, err := channel.Canonical(typed)
	if err != nil {
		return "", fmt.Errorf("%q is neither an exact version nor an id that the class's status shows", typed)
	}
	return exact, nil
}

// Retry asks a Context to try a failed version again, or a ControllerClass to lift its newest halt.
func (e Editor) Retry(ctx context.Context, object client.Object, now time.Time) error {
	key := v1alpha1.ReconcileAnnotation
	if _, isClass := object.(*v1alpha1.ControllerClass); isClass {
		key = v1alpha1.RetryAnnotation
	}
	return e.annotate(ctx, object, map[string]string{key: now.UTC().Format(time.RFC3339Nano)})
}
