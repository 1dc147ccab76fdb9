package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// This file asks the operator's own gate what an edit would do, so that no preview has rules of its own.

// prediction is the gate's verdict on one Context, before an edit and after it.
type prediction struct {
	context       *v1alpha1.Context
	known         explain.Known
	before, after gate.Verdict
}

type predictions []prediction

// predict calls edit on a copy of each Context's input. It may replace what that points to, but not change it.
func predict(
	contexts []*v1alpha1.Context, known func(*v1alpha1.Context) explain.Known, edit func(*gate.Input), now time.Time,
) (all predictions) {
	for _, c := range contexts {
		one := prediction{context: c, known: known(c)}
		in := explain.GateInput(c, one.known)
		one.before = gate.Evaluate(in, now)
		edit(&in)
		one.after = gate.Evaluate(in, now)
		all = append(all, one)
	}
	return all
}

// verdictOn gives the gate's verdict on one Context, for an edit that the gate does not look at.
func (e Editor) verdictOn(ctx context.Context, c *v1alpha1.Context) prediction {
	known := e.known(ctx, c.Namespace)(c)
	verdict := gate.Evaluate(explain.GateInput(c, known), time.Now())
	return prediction{context: c, known: known, before: verdict, after: verdict}
}

// withAnnotations gives the edit that annotates a Context, a class or a Namespace.
func withAnnotations(object client.Object, values map[string]string) func(*gate.Input) {
	edited, _ := object.DeepCopyObject().(client.Object)
	setAnnotations(edited, values)
	return func(in *gate.Input) {
		switch edited := edited.(type) {
		case *v1alpha1.Context:
			in.Context = &v1alpha1.Context{ObjectMeta: edited.ObjectMeta, Spec: in.Context.Spec}
		case *v1alpha1.ControllerClass:
			in.Class = edited
		default:
			in.Namespace = edited
		}
	}
}

func (all predictions) where(matches func(prediction) bool) predictions {
	return slices.DeleteFunc(slices.Clone(all), func(one prediction) bool { return !matches(one) })
}

// counted gives the number of Contexts with a noun, and the first of their names.
func (all predictions) counted(noun string) string {
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = one.context.Namespace + "/" + one.context.Name
	}
	return fmt.Sprintf("%s (%s)", explain.Count(len(all), noun), policy.Some(names))
}

func (one prediction) obstacles() []string { return explain.Obstacles(one.context, one.after) }

func (one prediction) stops() bool { return one.before.Stop == nil && one.after.Stop != nil }

// starts is false for a Context that has no version to start on, as when its class is missing.
func (one prediction) starts() bool {
	return cmp.Or(one.context.Status.CurrentVersion, one.context.Status.TargetVersion) != "" &&
		len(explain.Obstacles(one.context, one.before)) > 0 && len(one.obstacles()) == 0 &&
		(one.before.Stop != nil || explain.IsDown(one.context))
}

// nextStop is zero unless the edit brings a stop that is still ahead, and that comes sooner than any before.
func (one prediction) nextStop() time.Time {
	next := func(v gate.Verdict) time.Time {
		if v.NextTransitionType == v1alpha1.TransitionStop {
			return v.NextTransition
		}
		return time.Time{}
	}
	if before, after := next(one.before), next(one.after); before.IsZero() || after.Before(before) {
		return after
	}
	return time.Time{}
}

func (one prediction) freezes() bool {
	return one.before.UpgradesClosed(true) == nil && one.after.UpgradesClosed(true) != nil
}

func (one prediction) thaws() bool {
	return one.before.UpgradesClosed(true) != nil && one.after.UpgradesClosed(true) == nil
}

// releasesChange reports whether a version that the Context is headed for no longer waits for the gate.
func (one prediction) releasesChange() bool {
	status := one.context.Status
	return status.CurrentVersion != "" && status.TargetVersion != status.CurrentVersion &&
		!explain.HasFailed(one.context) && explain.WhyChangeWaits(one.before, record.Admin) != "" &&
		explain.WhyChangeWaits(one.after, record.Admin) == ""
}

// ignores gives the gate's reason for ignoring a setting after the edit, or "".
func (one prediction) ignores(setting string) string {
	return explain.WhyIgnored(&v1alpha1.Context{Status: v1alpha1.ContextStatus{Ignored: one.after.Ignored}}, setting)
}

// tellOfStopsAndStarts warns of a start too, unless that is what the user is asking for.
func (p *Preview) tellOfStopsAndStarts(all predictions, asksForStart bool) {
	sayStart := p.warn
	if asksForStart {
		sayStart = p.tell
	}
	if stopping := all.where(prediction.stops); len(stopping) > 0 {
		until := ""
		if first := stopping[0].after; first.NextTransitionType == v1alpha1.TransitionStart {
			until = fmt.Sprintf(", and %s may run again at %s", stopping[0].context.Namespace,
				stamp(first.NextTransition))
		}
		p.warn("This stops %s at once%s.", stopping.counted("controller"), until)
	}
	if starting := all.where(prediction.starts); len(starting) > 0 {
		sayStart("This lets %s start at once.", starting.counted("controller"))
	}
	if later := all.where(func(one prediction) bool { return !one.nextStop().IsZero() }); len(later) > 0 {
		first := slices.MinFunc(later, func(a, b prediction) int { return a.nextStop().Compare(b.nextStop()) })
		p.tell("The next stop of %s then comes at %s.", explain.NameOf(first.context), stamp(first.nextStop()))
	}
	if frozen := all.where(prediction.freezes); len(frozen) > 0 {
		p.tell("This holds back the upgrades of %s from now on.", frozen.counted("controller"))
	}
	if thawed := all.where(prediction.thaws); len(thawed) > 0 {
		p.warn("This ends the freeze of upgrades for %s.", thawed.counted("controller"))
	}
	if behind := all.where(prediction.releasesChange); len(behind) > 0 {
		p.tell("Another version has been waiting for %s, and comes as soon as its rollout allows.",
			behind.counted("controller"))
	}
	unknown := all.where(func(one prediction) bool { return one.context.Status.UnlistedWindows > 0 })
	if len(unknown) > 0 {
		p.warn("This may be wrong for %s, whose status does not list every window.", unknown.counted("Context"))
	}
}

// warnIfIgnored says when the gate would not count a setting of a Context.
func (p *Preview) warnIfIgnored(one prediction, setting string) (ignored bool) {
	why := one.ignores(setting)
	switch {
	case why != "":
		p.Caveat = "but that has no effect"
		p.warn("This has no effect on %s, because %s.", explain.NameOf(one.context), why)
	case one.known.Class == nil && one.context.Status.Phase == "":
		p.tell("It is not known whether the class allows this, because the operator has written no status yet.")
	}
	return why != ""
}

// warnOfObstacles says what keeps Contexts from running after an edit.
func (p *Preview) warnOfObstacles(all predictions, object client.Object) {
	held := all.where(func(one prediction) bool { return len(one.obstacles()) > 0 })
	for _, one := range held[:min(len(held), maxNamed)] {
		for _, obstacle := range one.obstacles() {
			p.warn("%s is still held: %s", explain.NameOf(one.context), obstacle)
		}
	}
	if len(held) > maxNamed {
		p.warn("%s are still held; see kubectl stagger status -A.", explain.Count(len(held)-maxNamed, "more Context"))
	}
	if _, isContext := object.(*v1alpha1.Context); len(held) > 0 && isContext {
		p.Caveat = "but something else still holds it"
	} else if len(held) > 0 {
		p.Caveat = fmt.Sprintf("but something else still holds %d of %s", len(held), explain.Count(len(all), "Context"))
	}
}
