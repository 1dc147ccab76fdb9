package classes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/queue"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const firstSharedRetry, slowestSharedRetry = 2 * time.Second, 30 * time.Second

// errNotFetched ends a look at the shared objects until the source's reconciler has caught up.
var errNotFetched = errors.New("not fetched yet")

// syncShared keeps the shared objects at the newest released version that can be applied.
func (p *pass) syncShared(ctx context.Context) error {
	state, now := &p.next.Shared, p.Clock.Now()
	inputs := p.sharedInputs()
	drifted := slices.ContainsFunc(state.Objects, func(object inventory.Object) bool {
		return p.Objects.Watch(ctx, object.GVK()) && shared.Drifted(object, p.Objects.Get(object.Key()))
	})
	// What stands in the way of a repair is looked at again at the pace of any refusal.
	drifted = drifted && state.Trouble == nil
	if next := p.memory.repairs.Next(now); drifted && now.Before(next) {
		drifted, p.wake = false, queue.Earliest(p.wake, next)
	}

	var err error
	looked := inputs != state.Inputs || drifted || p.memory.refusals.IsDue(now)
	if looked {
		if drifted {
			p.memory.repairs.Note(now)
		}
		if inputs != state.Inputs {
			p.memory.refusals = queue.Backoff{}
		}
		if err = p.chooseShared(ctx); err == nil {
			state.Inputs = inputs
		} else if errors.Is(err, errNotFetched) {
			err = nil
		}
	}
	switch {
	case !shared.WorthRetrying(*state):
		p.memory.refusals = queue.Backoff{}
	case looked || p.memory.refusals.Due.IsZero():
		p.memory.refusals.Next(now, firstSharedRetry, slowestSharedRetry)
	}
	p.wake = queue.Earliest(p.wake, p.memory.refusals.Due)

	if state.NotReady = shared.NotReady(*state, p.Objects.Get); state.NotReady == "" {
		state.Good = state.From
	}
	return err
}

// sharedInputs changes with everything that chooseShared reads, apart from the objects themselves.
func (p *pass) sharedInputs() string {
	var siblings []string
	for _, class := range p.Classes.All() {
		if slices.ContainsFunc(p.next.Shared.Objects, func(object inventory.Object) bool { return object.Borrowed && object.Fingerprint != "" }) {
			siblings = append(siblings, class.Name)
		}
	}
	slices.Sort(siblings)
	spec := p.class.Spec
	return inventory.Hash([]any{
		rollout.ChannelHeads(p.next), rollout.ReleasedSettings(p.next), p.needed(), p.next.Catalog.Packages, p.next.Halts, p.next.RetryToken,
		spec.AcceptCRDChanges, spec.Adopt, spec.Ignore, p.next.Catalog.ReconcileToken, siblings,
	})
}

// chooseShared goes through the released versions and settings, newest first, until one pair is applied.
func (p *pass) chooseShared(ctx context.Context) error {
	state := &p.next.Shared
	heads, released := rollout.ChannelHeads(p.next), rollout.ReleasedSettings(p.next)
	if len(released) == 0 {
		return nil
	}
	settings := released[:1]
	for _, fallback := range []string{state.From.Settings, state.Good.Settings} {
		if slices.Contains(released, fallback) && !slices.Contains(settings, fallback) {
			settings = append(slices.Clip(settings), fallback)
		}
	}
	// With nothing released, what is in place is still repaired, or goes back if it was halted.
	if last := cmp.Or(p.unlessHalted(state.Head), p.unlessHalted(state.Good.Version)); last != "" && !slices.Contains(heads, last) &&
		(len(heads) == 0 || slices.Contains(rollout.Released(p.next), last)) {
		heads = newestFirst(append(heads, last))
	}

	refused := map[string]*inventory.Refusal{}
	for i, id := range settings {
		for _, version := range heads {
			refusal, err := inventory.RefusalIn(p.applyShared(ctx, version, id, refused))
			inPlace := version == state.Head && id == state.From.Settings
			switch {
			case errors.Is(err, store.ErrGone) && p.next.Catalog.Error != "":
				continue
			case errors.Is(err, store.ErrGone):
				return errNotFetched
			case err != nil:
				return err
			case refusal == nil:
				delete(refused, version)
				state.Refused, state.Trouble = refused, nil
				return nil
			case inPlace:
				delete(refused, version)
				state.Refused, state.Trouble = refused, refusal
				return nil
			case version == state.Head && i < len(settings)-1:
				refused[id] = refusal // the version works with the settings in place
			default:
				refused[version] = refusal
				continue
			}
			break
		}
	}
	state.Refused = refused
	return nil
}

func (p *pass) unlessHalted(version string) string {
	if p.next.Halted(version) {
		return ""
	}
	return version
}

// sharedVersion renders a version's shared objects. It gives store.ErrGone for one that is not at hand.
func (p *pass) sharedVersion(ctx context.Context, version, settings string) (shared.Version, error) {
	pkg := p.next.Catalog.Packages[version]
	switch {
	case pkg.Missing:
		return shared.Version{}, &inventory.Refusal{Reason: v1alpha1.ReasonVersionNotFound,
			Message: "a channel lists it, but the source has no such package; add the package or take the line out"}
	case pkg.Invalid != "":
		return shared.Version{}, &inventory.Refusal{Reason: v1alpha1.ReasonInvalidPackage, Message: pkg.Invalid}
	case pkg.Digest == "":
		return shared.Version{}, store.ErrGone
	}
	template, err := p.Templates.Template(ctx, p.class.Name, record.Revision{Version: version, Digest: pkg.Digest, Settings: settings})
	if err != nil {
		return shared.Version{}, err
	}
	objects, err := template.Shared()
	if err != nil {
		return shared.Version{}, &inventory.Refusal{Reason: v1alpha1.ReasonInvalidPackage, Message: err.Error()}
	}
	return shared.Version{Version: version, Template: template, Objects: objects}, nil
}

// applyShared makes one version the head. It gives an *inventory.Refusal if that cannot be, and
// adds to refused the versions that tenants ask for and cannot have.
func (p *pass) applyShared(ctx context.Context, head, settings string, refused map[string]*inventory.Refusal) error {
	state := &p.next.Shared
	from, err := p.sharedVersion(ctx, head, settings)
	if err != nil {
		return err
	}
	// A version without shared objects leaves them to the last that had some.
	prunes := !from.Empty()
	if last := cmp.Or(p.unlessHalted(state.From.Version), p.unlessHalted(state.Good.Version)); from.Empty() && last != "" {
		if from, err = p.sharedVersion(ctx, last, settings); err != nil {
			return fmt.Errorf("shared objects of version %s: %w", last, err)
		}
	}

	others, err := p.otherVersions(ctx, head, settings)
	if err != nil {
		return err
	}
	prunes = prunes && !others.unknown
	refusal, err := inventory.RefusalIn(p.writeShared(ctx, from, slices.Concat(others.running, others.asked), settings, prunes))
	if refusal != nil && len(others.asked) > 0 {
		// A version that a tenant merely asks for must not be held against the head.
		accepted := others.running
		for _, version := range others.asked {
			own, err := inventory.RefusalIn(p.writeShared(ctx, from, append(slices.Clip(accepted), version), settings, false))
			if err != nil {
				return err
			} else if own == nil {
				accepted = append(slices.Clip(accepted), version)
			} else {
				others.refused[version.Version] = own
			}
		}
		refusal, err = inventory.RefusalIn(p.writeShared(ctx, from, accepted, settings, prunes))
	}
	if refusal != nil {
		return refusal
	} else if err != nil {
		return err
	}
	maps.Copy(refused, others.refused)
	covers := slices.DeleteFunc(append(others.covered, head), func(version string) bool { return version != head && others.refused[version] != nil })
	if next := (record.Subjects{Version: from.Version, Settings: settings}); next != state.From {
		state.From, state.Since = next, p.Clock.Now().UTC()
	}
	state.Head, state.Covers = head, newestFirst(covers)
	return nil
}
