package classes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// judgeSettings gives the id of the class's values and patches once they are known to be valid
// and stored. Otherwise it notes in the record what is wrong, if that is known yet.
func (p *pass) judgeSettings(ctx context.Context) (string, error) {
	settings := render.SettingsOf(p.class)
	id := settings.ID()
	if p.memory.tried != id {
		if !p.Templates.HasSettings(p.class.Name, p.memory.tried) {
			p.Templates.Drop(p.class.Name, p.memory.tried)
		}
		p.memory.tried = id
	}
	p.Templates.TrySettings(settings)

	p.next.Invalid = ""
	if err := cmp.Or(render.ValidateClass(p.class), policy.ValidateProbeScope(p.class, p.isClusterScoped),
		settings.ValidateRuleScope(p.isNamespaced)); err != nil {
		p.next.Invalid = strings.ReplaceAll(err.Error(), "\n", "; ")
		return "", nil
	}
	accepted := slices.ContainsFunc(p.next.Settings, func(release record.Release) bool { return release.ID == id })
	if !accepted && hasPatches(settings) {
		unmatched, known, err := p.unmatchedPatches(ctx, settings)
		if len(unmatched) > 0 && known {
			p.next.Invalid = strings.Join(unmatched, "; ")
		}
		if len(unmatched) > 0 || !known || err != nil {
			return "", err
		}
	}
	return id, p.Templates.KeepSettings(ctx, p.class.Name, id)
}

func hasPatches(settings render.Settings) bool {
	return len(settings.Patches) > 0 ||
		slices.ContainsFunc(settings.Overrides, func(o v1alpha1.Override) bool { return len(o.Patches) > 0 })
}

// unmatchedPatches tries the versions at hand, and asks for the others only if it must.
func (p *pass) unmatchedPatches(
	ctx context.Context, settings render.Settings,
) (unmatched []string, known bool, _ error) {
	catalog := p.next.Catalog
	if len(catalog.Packages) == 0 {
		return nil, false, nil
	}
	var templates []*render.Template
	for version, pkg := range catalog.Packages {
		if pkg.Digest == "" {
			continue
		}
		// A version that does not compile is refused by itself.
		template, err := p.Templates.Template(ctx, p.class.Name, record.Revision{
			Version:  version,
			Digest:   pkg.Digest,
			Settings: settings.ID(),
		})
		if errors.Is(err, state.ErrRendering) {
			return nil, false, nil
		}
		if obstacle, err := conditions.ObstacleIn(err); err != nil && !errors.Is(err, store.ErrGone) {
			return nil, false, err
		} else if obstacle == nil && err == nil {
			templates = append(templates, template)
		}
	}
	unmatched = render.UnmatchedPatches(settings, templates)
	if len(unmatched) == 0 {
		return nil, true, nil
	}
	p.patchVersions = version.VersionsToTryPatchesOn(p.class, catalog)
	return unmatched, !slices.ContainsFunc(p.patchVersions, func(version string) bool {
		_, fetched := catalog.Packages[version]
		return !fetched
	}), nil
}

// keepSettings stores again any settings in use that were deleted from the cluster but are still
// in memory, and deletes those that nothing uses.
func (p *pass) keepSettings(ctx context.Context) error {
	keep := []string{p.memory.tried}
	for _, release := range p.next.Settings {
		keep = append(keep, release.ID)
		err := p.Templates.KeepSettings(ctx, p.class.Name, release.ID)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return err
		}
	}
	for _, member := range p.members {
		// A Context that has lost its record needs the stored settings to find out which it runs.
		if member.Unreported || member.Rebuilding {
			return nil
		}
		keep = append(keep, member.Running.Settings, member.Soaked.Settings)
	}
	return errors.Join(p.Templates.CollectSettings(ctx, p.class.Name, keep), p.collectRenders(ctx))
}

// collectRenders goes through every record, so it runs only when a tenant has gone, and now and then.
func (p *pass) collectRenders(ctx context.Context) error {
	const interval, delayPerContext = time.Hour, 10 * time.Millisecond
	if !p.Templates.HasRenders(p.class.Name) {
		return nil
	}
	gone, now, due := p.Templates.TenantsGone(), p.Clock.Now(), p.memory.collected.Add(interval)
	if gone != p.memory.tenantsGone {
		due = p.memory.collected.Add(time.Duration(len(p.members)) * delayPerContext)
	}
	if now.Before(due) {
		p.wake = timing.Earliest(p.wake, due)
		return nil
	}
	if err := p.Templates.CollectRenders(ctx, p.class.Name, p.next.Catalog); err != nil {
		return err
	}
	p.memory.tenantsGone, p.memory.collected = gone, now
	return nil
}
