package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/pkg/suspend"
)

// Pin sets a Context's version to an exact one or a range. It refuses one that the Context cannot have.
func (e Editor) Pin(ctx context.Context, c *v1alpha1.Context, version string) error {
	if strings.TrimSpace(version) == "" {
		return errors.New("the version is empty: give one such as 1.2.3 or ~1.2, or use unpin")
	}
	wanted, err := channel.ParseRange(version)
	if err != nil {
		return err
	}
	if err := e.load(ctx, c); err != nil {
		return err
	}
	var p Preview
	switch why := explain.WhyNotPin(c, e.readableClass(ctx, c.Name), wanted); {
	case why != "" && !e.Force:
		return fmt.Errorf("%s cannot be pinned to %s: %s", explain.NameOf(c), version, why)
	case why != "":
		p.Caveat = "but that has no effect for now"
		p.warn("%s cannot have %s for now: %s", explain.NameOf(c), version, why)
	}
	return e.setVersion(ctx, c, version, p)
}

// Unpin lets a Context follow its channel.
func (e Editor) Unpin(ctx context.Context, c *v1alpha1.Context) error {
	if err := e.load(ctx, c); err != nil {
		return err
	}
	return e.setVersion(ctx, c, "", Preview{})
}

func (e Editor) setVersion(ctx context.Context, c *v1alpha1.Context, version string, p Preview) error {
	switch earlier := c.Spec.Version; {
	case earlier == "" && version == "":
		p.tell("There is no pin to remove from %s.", explain.NameOf(c))
	case earlier != "" && earlier != version:
		p.tell("This ends the pin of %s to %q.", explain.NameOf(c), earlier)
	}
	warnIfContextSuspended(&p, c)
	if err := e.confirm(p); err != nil {
		return err
	}
	c.Spec.Version = version
	return e.merge(ctx, c, map[string]any{"spec": map[string]any{"version": orNull(version)}})
}

// RetryVersion asks a class to lift the halt of one version or id of settings, and to try it again.
func (e Editor) RetryVersion(
	ctx context.Context, class *v1alpha1.ControllerClass, subject string, now time.Time,
) error {
	subject, err := subjectOf(class, subject)
	if err != nil {
		return err
	}
	if err := e.confirm(previewClassRetry(class, subject, now)); err != nil {
		return err
	}
	return e.annotate(ctx, class, map[string]string{v1alpha1.RetryAnnotation: rollout.RetryToken(now, subject)})
}

// subjectOf checks a version or an id of settings that somebody typed, and gives it as the class spells it.
func subjectOf(class *v1alpha1.ControllerClass, typed string) (string, error) {
	if typed == class.Status.Settings || explain.HaltOf(class, typed) != "" ||
		slices.ContainsFunc(class.Status.Rollouts, func(r v1alpha1.RolloutStatus) bool { return r.Version == typed }) {
		return typed, nil
	}
	exact, err := channel.Canonical(typed)
	if err != nil {
		return "", fmt.Errorf("%q is neither an exact version nor an id that the class's status shows", typed)
	}
	return exact, nil
}

// Retry asks a Context to try a failed version again, or a ControllerClass to lift its newest halt.
// It refuses a Context whose version is halted, which would only forget why it failed.
func (e Editor) Retry(ctx context.Context, object client.Object, now time.Time) error {
	if err := e.load(ctx, object); err != nil {
		return err
	}
	key, p := v1alpha1.ReconcileAnnotation, Preview{}
	switch object := object.(type) {
	case *v1alpha1.ControllerClass:
		key, p = v1alpha1.RetryAnnotation, previewClassRetry(object, "", now)
	case *v1alpha1.Context:
		if halted := explain.HaltedSubject(object); halted != "" {
			return fmt.Errorf("%s cannot retry, because %s is halted for the whole class; an admin lifts that with: %s",
				explain.NameOf(object), halted, command.Retry(object.Name, halted))
		}
		if object.Status.Phase != v1alpha1.PhaseStalled && !explain.HasFailed(object) {
			p.tell("Nothing has failed for %s, so this only has the operator look at it again.", explain.NameOf(object))
		}
		warnIfContextSuspended(&p, object)
	}
	if err := e.confirm(p); err != nil {
		return err
	}
	return e.annotate(ctx, object, map[string]string{key: now.UTC().Format(time.RFC3339Nano)})
}

func previewClassRetry(class *v1alpha1.ControllerClass, subject string, now time.Time) (p Preview) {
	if subject == "" && len(class.Status.Halts) > 0 {
		subject = class.Status.Halts[0].Version
	}
	if why := explain.HaltOf(class, subject); why != "" {
		p.tell("This lifts the halt of %s for the whole class. It halted because %s", subject, why)
	} else if !slices.ContainsFunc(explain.Rollouts(class, 0),
		func(r explain.Rollout) bool { return hasFailures(r) && (subject == "" || r.Version == subject) }) {
		p.Caveat = "but there is nothing to try again"
		p.warn("The status of class %s shows no halt and no failure of %s.", class.Name, cmp.Or(subject, "any version"))
	}
	warnIfSuspended(&p, class, now)
	return p
}

func hasFailures(r explain.Rollout) bool {
	return r.Health == explain.Bad ||
		slices.ContainsFunc(r.Waves, func(wave explain.Wave) bool { return wave.Failed > 0 })
}

func warnIfContextSuspended(p *Preview, c *v1alpha1.Context) {
	if meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionSuspended) {
		p.Caveat = "but it is suspended"
		p.warn("Nothing changes for %s until its suspension ends.", explain.NameOf(c))
	}
}

func warnIfSuspended(p *Preview, class *v1alpha1.ControllerClass, now time.Time) {
	if suspend.Read(class.Annotations, v1alpha1.SuspendAnnotation, now).Active {
		p.Caveat = "but the class is suspended"
		p.warn("Nothing moves until class %s is resumed, because it is suspended.", class.Name)
	}
}
