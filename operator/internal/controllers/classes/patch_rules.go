package classes

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/decide/shared"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// noteOriginalPatches enters, once, which versions and settings date from before the rules for
// patches were corrected. The template cache reads that from the stored record, so it is saved before
// anything newer is compiled.
func (p *pass) noteOriginalPatches(ctx context.Context) error {
	if p.next.OriginalPatches != nil {
		return nil
	}
	if p.next.OriginalPatches = (&record.OriginalPatches{}); p.stored.Value == nil {
		return nil
	}
	inPlace := p.next.Shared
	versions := append(slices.Collect(maps.Keys(p.next.Catalog.Packages)), inPlace.Head, inPlace.From.Version, inPlace.Good.Version)
	settings := p.Templates.StoredSettings(p.class.Name)
	for _, revision := range p.inUse {
		versions, settings = append(versions, revision.Version), append(settings, revision.Settings)
	}
	for _, release := range p.next.Settings {
		settings = append(settings, release.Subject)
	}
	p.next.OriginalPatches = &record.OriginalPatches{Versions: shared.NewestFirst(versions), Settings: slices.Compact(slices.Sorted(slices.Values(settings)))}
	return p.save(ctx)
}

// patchWarnings names the patches of the accepted version and settings that would now apply differently.
func (p *pass) patchWarnings(ctx context.Context, state *record.Class) []string {
	version, settings := state.Shared.Head, state.Shared.From.Settings
	if version == "" || !state.HasOriginalPatches(version, settings) {
		return nil
	}
	// What keeps a template from being read is reported with the shared objects.
	template, err := p.Templates.Template(ctx, p.class.Name, record.Revision{Version: version, Digest: state.Catalog.Packages[version].Digest, Settings: settings})
	if err != nil || len(template.CorrectedPatches()) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("an earlier release of Stagger applied %s differently from kustomize, and version %s keeps that result so that nothing restarts; "+
		"the correction comes with the class's next version or change of settings, and kubectl stagger render shows it", policy.Some(template.CorrectedPatches()), version)}
}
