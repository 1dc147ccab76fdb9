package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// RetryVersion asks a class to lift the halt of one version or id of settings, and to try it again.
func (e Editor) RetryVersion(
	ctx context.Context, class *v1alpha1.ControllerClass, subject string, now time.Time,
) error {
	subject, err := subjectOf(class, subject)
	if err != nil {
		return err
	}
	if err := e.confirm(e.previewClassRetry(ctx, class, subject, now)); err != nil {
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
		key, p = v1alpha1.RetryAnnotation, e.previewClassRetry(ctx, object, "", now)
	case *v1alpha1.Context:
		if halted := explain.HaltedSubject(object); halted != "" {
			return fmt.Errorf("%s cannot retry, because %s is halted for the whole class; an admin lifts that with: %s",
				explain.NameOf(object), halted, command.Retry(object.Name, halted))
		}
		p = e.previewRetry(ctx, object)
	}
	if err := e.confirm(p); err != nil {
		return err
	}
	return e.annotate(ctx, object, map[string]string{key: now.UTC().Format(time.RFC3339Nano)})
}

func (e Editor) previewRetry(ctx context.Context, c *v1alpha1.Context) (p Preview) {
	switch failed := c.Status.FailedChange; {
	case failed != nil:
		p.tellOfNextTry(e.verdictOn(ctx, c), record.KindOfID(failed.ID).By())
	case c.Status.Phase == v1alpha1.PhaseStalled || explain.HasFailed(c):
		p.tell("The operator tries again what has failed.")
		p.warnOfObstacles(predictions{e.verdictOn(ctx, c)}, c)
	default:
		p.tell("Nothing has failed for %s, so this only has the operator look at it again.", explain.NameOf(c))
	}
	return p
}

func (p *Preview) tellOfNextTry(one prediction, by record.Author) {
	switch {
	case p.warnIfChangeWaits(one, by):
	case by != record.Admin:
		p.tell("It tries again what has failed, which restarts the controller.")
	case !p.warnOfHolds(one.known.Class):
		p.tell("It tries again what has failed as soon as the rollout allows, which restarts the controller.")
		if one.known.Class == nil {
			p.tell("You may not read the class, so it is not known whether its rollout is on hold.")
		}
	}
}

func (e Editor) previewClassRetry(
	ctx context.Context, class *v1alpha1.ControllerClass, subject string, now time.Time,
) (p Preview) {
	if subject == "" && len(class.Status.Halts) > 0 {
		subject = class.Status.Halts[0].Version
	}
	concerned := slices.DeleteFunc(explain.Rollouts(class, 0, now), func(r explain.Rollout) bool {
		return !r.Retriable && r.Health != explain.Bad || subject != "" && r.Version != subject
	})
	if len(concerned) == 0 {
		p.Caveat = "but there is nothing to try again"
		p.warn("The status of class %s shows no halt and no failure of %s.", class.Name, cmp.Or(subject, "any version"))
		return p
	}
	if !slices.ContainsFunc(concerned, func(r explain.Rollout) bool { return r.Retriable }) {
		p.warn("%s is refused, and stays so until the cause is mended: %s", concerned[0].Title, concerned[0].Message)
		return p
	}
	if why := explain.HaltOf(class, subject); why != "" {
		p.tell("This lifts the halt of %s for the whole class. It halted because %s", subject, why)
	}
	if concerned[0].Earlier {
		e.tellWhoTakesEarlierRelease(ctx, &p, class, subject)
	} else {
		p.tell("Its rollout goes on wave by wave, and the namespaces in which it has failed try it again.")
	}
	p.warnOfHolds(class)
	return p
}

// tellWhoTakesEarlierRelease is for a halt that the class's status no longer lists as a rollout.
func (e Editor) tellWhoTakesEarlierRelease(
	ctx context.Context, p *Preview, class *v1alpha1.ControllerClass, subject string,
) {
	if _, err := channel.Canonical(subject); err != nil {
		p.Caveat = "but no namespace tries it again"
		p.warn("No namespace tries it again, because the class has changed since.")
		return
	}
	members, err := e.contextsOf(ctx, class)
	if err != nil {
		p.warn("It is not known whether any namespace takes it: %v", err)
		return
	}
	var takers []string
	for _, c := range members {
		if wouldTake(class, c, subject) {
			takers = append(takers, c.Namespace)
		}
	}
	if len(takers) > 0 {
		p.warn("It is then tried in %s (%s).", explain.Count(len(takers), "namespace"), policy.Some(takers))
		return
	}
	p.Caveat = "but no namespace tries it again"
	p.warn("No namespace tries it again, because none is headed for it. "+
		"This only lets tenants pin %s, although nothing has shown that it works.", subject)
}

// wouldTake applies the operator's rule for following a channel or a range to a version that is no longer halted.
func wouldTake(class *v1alpha1.ControllerClass, c *v1alpha1.Context, subject string) bool {
	// Which override matches depends on the Namespace's labels, so status has the last word on that.
	request, _ := policy.Request(&v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{
		TenantMay: class.Spec.TenantMay, Channels: class.Spec.Channels,
	}}, c.Spec, policy.Tenant{})
	wanted, err := channel.ParseRange(cmp.Or(c.Status.VersionOverride, request.Version))
	if err != nil || policy.Excludes(class, subject) || c.Status.CurrentVersion == subject {
		return false
	}
	if exact, isExact := wanted.Exact(); isExact {
		return exact == subject
	}
	if !slices.ContainsFunc(class.Status.Halts, func(halt v1alpha1.HaltStatus) bool {
		return halt.Version == subject && slices.Contains(strings.Split(halt.OfferedIn, ","), request.Channel)
	}) {
		return false
	}
	candidates := []string{subject}
	if target := c.Status.TargetVersion; explain.HaltOf(class, target) == "" && channel.Compare(target, subject) > 0 {
		candidates = []string{target, subject}
	}
	return version.Follow(wanted, channel.Range{}, c.Status.CurrentVersion).Target(slices.Values(candidates)) == subject
}

const nothingMoves = "but nothing moves for now"

// warnOfHolds says when a class, which may be nil, lets none of the admin's changes begin.
func (p *Preview) warnOfHolds(class *v1alpha1.ControllerClass) (held bool) {
	if class == nil {
		return false
	}
	for _, hold := range explain.Holds(class, time.Now()) {
		held, p.Caveat = true, nothingMoves
		p.warn("Nothing moves for now: %s", hold.Message)
	}
	return held
}
