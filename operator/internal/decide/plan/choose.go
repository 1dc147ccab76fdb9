package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// choice is where a Context is headed, as far as can be told without rendering.
type choice struct {
	// request counts now, and spec is the hash of what the tenant wrote.
	request record.Request
	spec    string
	// editPending is true while the tenant has asked for something that the record's revision is not.
	editPending bool
	// settled is true if the request can be met and needs no swap of the tenant's own.
	settled bool
	wave    v1alpha1.Wave
	// options are revisions to move to. The first that can be taken wins, so that a tenant's
	// mistake does not keep the admin's changes out.
	options []option
	// wish is the version for status, and obstacle why the options fall short of it.
	wish     string
	obstacle *obstacle
	needs    []string
	ignored  []v1alpha1.IgnoredSetting
}

// option is a revision that the Context may move to.
type option struct {
	revision record.Revision
	cause    record.Cause
	// edit names a tenant's edit. It stays the same when the class's settings change, or the version
	// under an edit of values, since neither is the tenant asking again.
	edit string
	// forced is true for leaving an excluded version.
	forced bool
	// honours is true if it meets all that the tenant asks.
	honours bool
}

func (p *planner) choose() choice {
	spec := p.Context.Spec
	c := choice{spec: inventory.Hash([]any{spec.Version, spec.Channel, spec.Values})}
	if p.Record != nil {
		c.request, c.wish = p.Record.Request, p.Record.Revision.Version
	}
	if p.Class == nil {
		c.obstacle = stalled(v1alpha1.ReasonClassNotFound, fmt.Sprintf(
			"ControllerClass %s not found; a Context is named after its class, so rename it or ask an admin to create the class", p.Context.Name))
		return c
	}

	values, ignoredValues := policy.Values(p.Class, spec.Values)
	c.request, c.ignored = policy.Request(p.Class, spec, p.tenant())
	c.ignored = append(c.ignored, ignoredValues...)
	r := resolver{class: p.Class, state: p.ClassRecord, waves: policy.Waves(p.Class)}
	r.wave = policy.WaveOf(r.waves, p.tenant())
	c.wave = r.waves[r.wave]
	if c.obstacle = p.classObstacle(); c.obstacle != nil {
		return c
	}
	r.allowed, _ = channel.ParseAllowed(p.Class.Spec.AllowedVersions)
	if p.Record != nil {
		r.applied, r.ready, r.failures = p.Record.Revision.Version, p.Record.ReadyVersion, p.Record.Failures
	}

	resolved := r.resolve(c.request)
	settings, settingsObstacle := p.resolveSettings(r)
	c.wish, c.needs = cmp.Or(resolved.wish, c.wish), resolved.needs
	c.obstacle = cmp.Or(resolved.obstacle, settingsObstacle)
	switch {
	case p.Record == nil:
		c.offer(p, option{cause: record.CauseFirstStart, honours: true}, resolved.version, settings, values)
	case p.rebuilt():
		c.needs = append(c.needs, r.applied)
		c.offer(p, option{cause: record.CauseFirstStart, honours: true}, p.rebuiltVersion(r, resolved), settings, values)
	default:
		c.offerChanges(p, r, resolved, settings, values)
	}
	if len(c.options) == 0 && (p.Record == nil || p.rebuilt()) {
		c.obstacle = cmp.Or(c.obstacle, r.classNotReady())
	}
	return c
}

// classObstacle says why nothing can be asked of the class at present.
func (p *planner) classObstacle() *obstacle {
	if err := policy.Validate(p.Class); err != nil {
		return p.invalidClass(err.Error())
	}
	if p.Class.DeletionTimestamp != nil && p.Record == nil {
		return stalled(v1alpha1.ReasonClassNotFound, fmt.Sprintf("ControllerClass %s is being deleted and waits for its Contexts; delete this one", p.Class.Name))
	}
	if p.ClassRecord == nil {
		return classNotReady(p.Class.Name)
	}
	return nil
}

// invalidClass stalls only a Context that has nothing to run. For the others it is the admin who must act.
func (p *planner) invalidClass(why string) *obstacle {
	return &obstacle{v1alpha1.ReasonInvalidClass, fmt.Sprintf("class %s is invalid: %s", p.Class.Name, why), p.Record == nil}
}

// rebuiltVersion keeps a Context that lost its record on what it runs, if that can still be had.
func (p *planner) rebuiltVersion(r resolver, resolved resolution) string {
	if pkg := r.state.Catalog.Packages[r.applied]; pkg.Missing || pkg.Invalid != "" {
		return resolved.version
	}
	return r.applied
}

// offerChanges lists the options of a Context that has a revision: the tenant's edit, then the
// class's version and settings, then its settings alone.
func (c *choice) offerChanges(p *planner, r resolver, resolved resolution, settings string, values map[string]string) {
	current := p.Record.Revision
	edited := c.spec != p.Record.Spec
	ownRequest := edited && c.request != p.Record.Request && !c.request.ByOverride
	keptValues, _ := policy.Values(p.Class, current.Values)
	ownValues := edited && !maps.Equal(values, keptValues)
	excluded := !r.allowed.Contains(current.Version)

	own := option{cause: record.CauseTenant, edit: "edit-" + c.spec, honours: true}
	switch {
	case ownRequest && resolved.version != current.Version:
		own.edit, own.forced = own.edit+"-"+resolved.version, excluded
		c.offer(p, own, resolved.version, settings, values)
	case ownRequest || ownValues:
		// An edit that the running version meets is no reason to take the class's change early.
		c.offer(p, own, current.Version, current.Settings, values)
	default:
		keptValues = values
	}
	c.editPending = len(c.options) > 0 || (ownRequest && resolved.version != current.Version)
	c.settled = !c.editPending && resolved.version != ""

	version := resolved.version
	if (ownRequest && version != current.Version) || version == "" {
		version = ""
		if excluded {
			earlier := r.resolve(p.Record.Request)
			version, c.needs = earlier.version, append(c.needs, earlier.needs...)
		}
	}
	byClass := option{cause: record.CauseClass, forced: excluded, honours: !ownRequest && !ownValues && version != ""}
	c.offer(p, byClass, version, settings, keptValues)
	if version != current.Version {
		c.offer(p, option{cause: record.CauseClass}, current.Version, settings, keptValues)
	}
}

// offer adds an option unless a part of it is missing, or it is what runs already.
func (c *choice) offer(p *planner, o option, version, settings string, values map[string]string) {
	o.revision = record.Revision{Version: version, Digest: p.ClassRecord.Catalog.Packages[version].Digest, Settings: settings, Values: values}
	overrides, known := p.Overrides[settings]
	if p.Record != nil {
		for _, own := range p.Record.Revisions() {
			if own.Version == version && own.Digest != "" {
				o.revision.Digest = own.Digest
			}
			if own.Settings == settings && !known {
				overrides, known = own.Overrides, true
			}
		}
	}
	o.revision.Overrides = overrides
	if o.revision.Digest == "" || settings == "" || !known || (p.Record != nil && o.revision.Equal(p.Record.Revision)) {
		return
	}
	c.options = append(c.options, o)
}

// resolveSettings gives the newest settings that have reached the Context's wave, and why there
// are newer ones that it does not get.
func (p *planner) resolveSettings(r resolver) (settings string, why *obstacle) {
	state := r.state
	if state.Invalid != "" {
		why = p.invalidClass(state.Invalid)
	}
	if p.Record != nil {
		settings = p.Record.Revision.Settings
	}
	prepared := slices.IndexFunc(state.Settings, func(release record.Release) bool { return release.Subject == state.Shared.From.Settings })
	for i, release := range slices.Backward(state.Settings) {
		id := release.Subject
		if id == settings {
			break
		}
		obstacle := r.failed(id)
		refusal := state.Shared.Refused[id]
		switch {
		case obstacle != nil:
		case state.Halted(id):
			continue
		case refusal != nil:
			obstacle = p.invalidClass(refusal.Message)
		case !release.HasReached(r.waves[r.wave].Name):
			obstacle = r.notReached(release)
		case i > prepared:
			obstacle = waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf("waiting for class %s to prepare %s", r.class.Name, rollout.Name(id)))
		default:
			return id, why
		}
		why = cmp.Or(why, obstacle)
		// Older settings are no step towards those that failed or are about to be ready.
		if settings != "" && !state.Halted(id) && refusal == nil && release.HasReached(r.waves[r.wave].Name) {
			break
		}
	}
	return settings, why
}
