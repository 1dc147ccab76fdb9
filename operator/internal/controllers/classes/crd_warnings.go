package classes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const eventCRDVanished = "CRDVanished"

// isUsedCRD is false for a CRD that is only about to be created.
func isUsedCRD(object inventory.Object) bool {
	return object.Key().GroupKind == inventory.CRD && (object.Applied || object.Borrowed)
}

// noticeVanishedCRDs looks for CRDs of others that are gone, and has them created like new ones.
// Stagger's own are noticed when they are repaired.
func (p *pass) noticeVanishedCRDs(ctx context.Context) error {
	lost := p.next.VanishedCRDs
	if lost != nil && lost.ReconcileToken != p.class.Annotations[v1alpha1.ReconcileAnnotation] {
		p.next.VanishedCRDs = nil
	}
	for _, object := range p.next.Shared.Objects {
		if !object.Borrowed || !isUsedCRD(object) || p.CRDs.Get("", object.Name) != nil {
			continue
		}
		// The watch may be behind.
		if live, err := p.Objects.Lookup(ctx, object.Ref); err != nil {
			return fmt.Errorf("reading %s: %w", object.Ref, err)
		} else if live == nil {
			p.noteVanished(ctx, object.Name)
			p.next.Shared.Inputs = ""
			p.next.Shared.Objects = slices.DeleteFunc(slices.Clone(p.next.Shared.Objects),
				func(other inventory.Object) bool { return other.Ref == object.Ref })
		}
	}
	return nil
}

// noteRecreated is for an object that has just been created.
func (s *sharedPass) noteRecreated(ctx context.Context, key inventory.Key) {
	if i := inventory.Index(s.seen.State.Objects, key); i >= 0 && isUsedCRD(s.seen.State.Objects[i]) {
		s.noteVanished(ctx, key.Name)
	}
}

func (p *pass) noteVanished(ctx context.Context, name string) {
	lost := record.VanishedCRDs{
		Names:          []string{name},
		At:             p.Clock.Now().UTC(),
		ReconcileToken: p.class.Annotations[v1alpha1.ReconcileAnnotation],
	}
	if earlier := p.next.VanishedCRDs; earlier != nil {
		lost.Names = slices.Compact(slices.Sorted(slices.Values(append(lost.Names, earlier.Names...))))
	}
	p.next.VanishedCRDs = &lost
	p.Events.Publish(ctx, p.class, &action.Event{Warning: true, Reason: eventCRDVanished, Message: fmt.Sprintf(
		"CRD %s was deleted, and with it every object of its kind. Stagger creates the CRD again; "+
			"restore the objects from a backup", name)})
}

// crdWarnings tells of CRDs that have vanished, and of those that Helm could delete.
func (p *pass) crdWarnings(stored *record.Class) (warnings []string) {
	if lost := stored.VanishedCRDs; lost != nil {
		warnings = append(warnings, fmt.Sprintf("CRD %s vanished at %s, and with it every object of its kind; "+
			"restore the objects from a backup, "+
			"and then clear this note with: kubectl annotate --overwrite controllerclass %s %s=restored-%d",
			policy.Some(lost.Names), lost.At.Format(time.RFC3339), p.class.Name,
			v1alpha1.ReconcileAnnotation, lost.At.Unix()))
	}
	byRelease := map[string][]string{}
	for _, object := range stored.Shared.Objects {
		if crd := p.CRDs.Get("", object.Name); isUsedCRD(object) && crd != nil && crd.HelmRelease != "" {
			byRelease[crd.HelmRelease] = append(byRelease[crd.HelmRelease], object.Name)
		}
	}
	for _, release := range slices.Sorted(maps.Keys(byRelease)) {
		warnings = append(warnings, fmt.Sprintf("the Helm release %s still owns CRD %s, and helm uninstall would try "+
			"to delete it with every tenant's objects; "+
			"Stagger refuses that only while this class exists, so follow docs/migration.md to remove "+
			"the release safely",
			release, policy.Some(byRelease[release])))
	}
	return warnings
}
