package classes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/update"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// sharedWrite is one shared object that differs from what is wanted.
type sharedWrite struct {
	entry inventory.Object
	live  *inventory.Live
	// manifest is made when needed, because hundreds of CRDs as maps would not fit in memory.
	manifest func() (*unstructured.Unstructured, error)
	ignored  apply.Ignored
	claim    inventory.Claim
}

// writeShared checks every object of a version, and only then applies any.
func (p *pass) writeShared(ctx context.Context, from shared.Version, others []shared.Version, settingsID string, prunes bool) error {
	state := &p.next.Shared
	state.Objects = record.CloneObjects(state.Objects)
	settings, err := p.Templates.Settings(ctx, p.class.Name, settingsID)
	if err != nil {
		return err
	}
	manifests := shared.Compose(from, others, state.Objects)
	for _, manifest := range manifests {
		shared.Mark(manifest, policy.Package(p.class))
	}
	wanted := inventory.Describe(manifests)

	crds := shared.CRDs(from, others)
	writes, err := p.planCRDs(ctx, from, crds)
	if err != nil {
		return err
	}
	for i, entry := range wanted {
		ignored := render.IgnoredPaths(p.class, from.Template, render.Tenant{}, manifests[i])
		entry.Hash = inventory.Hash([]any{entry.Hash, ignored})
		write, err := p.planShared(ctx, entry, manifests[i])
		if err != nil {
			return err
		} else if write != nil {
			write.ignored = ignored
			writes = append(writes, *write)
		}
	}

	if name := settings.SharedNamespace; name != "" && !inventory.HasNamespace(wanted, name) {
		if err := p.Namespaces.Ensure(ctx, name, p.class.Name); err != nil {
			return err
		}
	}
	for _, write := range writes {
		if p.canCheck(write, writes) {
			if _, err := p.sendShared(ctx, write, true); err != nil {
				return err
			}
		}
	}
	// A new CRD harms nothing, and has had no dry run, so it goes before those that cannot go back.
	slices.SortStableFunc(writes, func(a, b sharedWrite) int { return a.rank() - b.rank() })
	for i, write := range writes {
		result, err := p.sendShared(ctx, write, false)
		if err != nil {
			return err
		}
		p.enterShared(write.entry, result)
		if write.rank() == 0 && (i == len(writes)-1 || writes[i+1].rank() != 0) {
			if err := p.awaitEstablished(ctx, writes[:i+1]); err != nil {
				return err
			}
		}
	}
	// A CRD is never pruned, so one that no version has any more is only forgotten.
	state.Objects = slices.DeleteFunc(state.Objects, func(object inventory.Object) bool {
		return object.Kind == inventory.CRD.Kind && !slices.ContainsFunc(crds, func(crd shared.CRD) bool { return crd.Name == object.Name })
	})
	for i, object := range state.Objects {
		state.Objects[i].Prune = object.Kind != inventory.CRD.Kind && inventory.Index(wanted[:len(from.Objects)], object.Key()) < 0
	}
	if !prunes {
		return nil
	}
	return p.removeShared(ctx, func(object inventory.Object) bool { return object.Prune && inventory.Index(wanted, object.Key()) < 0 })
}

func (w sharedWrite) rank() int {
	switch {
	case w.entry.Key().GroupKind != inventory.CRD:
		return 2
	case w.live != nil:
		return 1
	}
	return 0
}

// canCheck is false where a dry run could only fail for want of what the same version brings.
func (p *pass) canCheck(write sharedWrite, all []sharedWrite) bool {
	if namespace := write.entry.Namespace; write.rank() == 0 || (namespace != "" && p.Namespaces.Get("", namespace) == nil) {
		return false
	}
	group := "." + write.entry.GVK().Group
	return !slices.ContainsFunc(all, func(other sharedWrite) bool {
		return other.rank() < 2 && strings.HasSuffix(other.entry.Name, group)
	})
}

// recorded gives a wanted entry what the record knows of it, and reports whether it is in place.
func (p *pass) recorded(entry inventory.Object) (_ inventory.Object, inPlace bool) {
	i := inventory.Index(p.next.Shared.Objects, entry.Key())
	if i < 0 {
		return entry, false
	}
	known := p.next.Shared.Objects[i]
	entry.Applied = known.Applied
	live := p.Objects.Get(entry.Key())
	orphaned := known.Borrowed && live != nil && live.Owner.Class != p.class.Name && p.Classes.Get("", live.Owner.Class) == nil &&
		entry.Key().GroupKind != inventory.CRD
	return entry, known.Hash == entry.Hash && !shared.Drifted(known, live) && !orphaned
}

func (p *pass) liveShared(ctx context.Context, ref inventory.Ref) (*inventory.Live, error) {
	p.Objects.Watch(ctx, ref.GVK())
	if live := p.Objects.Get(ref.Key()); live != nil {
		return live, nil
	}
	return p.Objects.Lookup(ctx, ref)
}

func (p *pass) claim() inventory.Claim {
	return inventory.Claim{Owner: inventory.Owner{Class: p.class.Name}, Adopt: p.class.Spec.Adopt}
}

// planShared gives nil for an object that needs no write.
func (p *pass) planShared(ctx context.Context, entry inventory.Object, manifest *unstructured.Unstructured) (*sharedWrite, error) {
	entry, inPlace := p.recorded(entry)
	if inPlace {
		return nil, nil
	}
	live, err := p.liveShared(ctx, entry.Ref)
	if err != nil {
		return nil, err
	}
	write := &sharedWrite{entry: entry, live: live, claim: p.claim(), manifest: func() (*unstructured.Unstructured, error) { return manifest, nil }}
	if live == nil || !live.Managed || live.Owner == write.claim.Owner || live.Package != policy.Package(p.class) {
		return write, nil
	}
	switch {
	case p.Classes.Get("", live.Owner.Class) == nil:
		write.claim.Owner = live.Owner // another class of the package left it for this one
	case live.Content == manifest.GetAnnotations()[inventory.ContentAnnotation] || entry.Key().GroupKind == inventory.Namespace:
		p.enterShared(entry, apply.Result{Live: live, Borrowed: true})
		return nil, nil
	}
	return write, nil
}

func (p *pass) sendShared(ctx context.Context, write sharedWrite, dryRun bool) (apply.Result, error) {
	manifest, err := write.manifest()
	if err != nil {
		return apply.Result{}, err
	}
	request := apply.Request{Claim: write.claim, Entry: write.entry, Manifest: manifest, Live: write.live, Ignored: write.ignored, DryRun: dryRun}
	if workload := write.entry.Workload; workload != nil && workload.Autoscaled && write.live != nil {
		// Stating the replicas that the autoscaler chose leaves them as they are.
		if request.Live, err = p.Objects.Lookup(ctx, write.entry.Ref); err != nil {
			return apply.Result{}, err
		} else if request.Live != nil {
			request.Replicas = &request.Live.Scale.Replicas
		}
	}
	result, err := p.Objects.Apply(ctx, request)
	if err != nil {
		return result, fmt.Errorf("applying %s: %w", write.entry.Ref, err)
	}
	return result, nil
}

func (p *pass) enterShared(entry inventory.Object, result apply.Result) {
	entry.Applied, entry.Borrowed, entry.Fingerprint = !result.Borrowed, result.Borrowed, result.Live.Fingerprint
	if result.Borrowed {
		entry.Fingerprint = shared.BorrowedFingerprint(result.Live)
	}
	state := &p.next.Shared
	if i := inventory.Index(state.Objects, entry.Key()); i >= 0 {
		state.Objects[i] = entry
	} else {
		state.Objects = append(state.Objects, entry)
	}
}

// removeShared deletes recorded objects, webhooks first, and leaves those that another class uses.
func (p *pass) removeShared(ctx context.Context, picks func(inventory.Object) bool) error {
	state := &p.next.Shared
	state.Objects = record.CloneObjects(state.Objects)
	for _, object := range shared.InRemovalOrder(state.Objects) {
		if !picks(object) {
			continue
		}
		if !p.borrowedByAnother(object.Key()) {
			if err := p.Objects.Remove(ctx, p.claim().Owner, object); err != nil {
				return fmt.Errorf("deleting %s: %w", object.Ref, err)
			}
		}
		state.Objects = slices.DeleteFunc(state.Objects, func(other inventory.Object) bool { return other.Ref == object.Ref })
	}
	return nil
}

func (p *pass) borrowedByAnother(key inventory.Key) bool {
	for _, stored := range p.ClassRecords.All() {
		if stored.Value != nil && stored.Owner.Class != p.class.Name && p.Classes.Get("", stored.Owner.Class) != nil &&
			inventory.Index(stored.Value.Shared.Objects, key) >= 0 {
			return true
		}
	}
	return false
}

// takeDown removes what was applied for a deleted class whose Contexts are gone.
func (p *pass) takeDown(ctx context.Context) error {
	if err := p.removeShared(ctx, func(object inventory.Object) bool { return !object.HoldsData() }); err != nil {
		return err
	}
	if err := p.ClassRecords.Delete(ctx, p.stored); err != nil {
		return err
	}
	if err := p.Templates.CollectAfterClass(ctx, p.class.Name); err != nil {
		return err
	}
	_, err := update.Finalizer(ctx, p.Client, p.Classes, p.class, false)
	return err
}
