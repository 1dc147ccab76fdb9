package plan

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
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
	// resolver is nil while nothing can be asked of the class.
	resolver *version.Resolver
	// values are those of the tenant's that the class allows.
	values map[string]string
	// target is the version for status, and obstacle why the options fall short of it.
	target   string
	obstacle *conditions.Obstacle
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
		c.request, c.target = p.Record.Request, p.Record.Revision.Version
	}
	if p.Class == nil {
		c.obstacle = conditions.Stall(v1alpha1.ReasonClassNotFound, fmt.Sprintf(
			"ControllerClass %s not found; a Context is named after its class, so rename it or ask an admin to create the class", p.Context.Name))
		return c
	}

	values, ignoredValues := policy.Values(p.Class, spec.Values)
	c.request, c.ignored = policy.Request(p.Class, spec, p.tenant())
	c.values, c.ignored = values, append(c.ignored, ignoredValues...)
	waves := policy.Waves(p.Class)
	c.wave = waves[policy.WaveOf(waves, p.tenant())]
	if c.obstacle = p.classObstacle(); c.obstacle != nil {
		return c
	}

	r := version.NewResolver(p.Class, p.ClassRecord, p.tenant(), p.Record)
	resolved := r.Resolve(c.request)
	c.resolver, c.target, c.needs = &r, cmp.Or(resolved.Target, c.target), resolved.Needs
	c.obstacle = cmp.Or(resolved.Obstacle, r.SettingsObstacle)
	switch {
	case p.Record == nil:
		c.offer(p, option{cause: record.CauseFirstStart, honours: true}, resolved.Version, r.Settings, values)
	case !p.Record.Rebuilding():
		c.offerChanges(p, resolved)
	case p.Record.SettingsUnknown:
		// Nobody knows what the class's settings would change here, so they come like any other change.
		to := cmp.Or(resolved.Version, p.Record.Revision.Version)
		c.needs = append(c.needs, to)
		c.offer(p, option{cause: record.CauseClass, forced: !r.Allows(p.Record.Revision.Version), honours: resolved.Version != ""}, to, r.Settings, values)
	}
	if len(c.options) == 0 && (p.Record == nil || p.Record.Rebuilding()) {
		c.obstacle = cmp.Or(c.obstacle, version.ClassNotReady(p.Class.Name))
	}
	return c
}

// classObstacle says why nothing can be asked of the class at present.
func (p *planner) classObstacle() *conditions.Obstacle {
	if err := policy.Validate(p.Class); err != nil {
		return version.InvalidClass(p.Class.Name, err.Error(), p.Record != nil)
	}
	if p.Class.DeletionTimestamp != nil && p.Record == nil {
		return conditions.Stall(v1alpha1.ReasonClassNotFound, fmt.Sprintf("ControllerClass %s is being deleted and waits for its Contexts; delete this one", p.Class.Name))
	}
	if p.ClassRecord == nil {
		return version.ClassNotReady(p.Class.Name)
	}
	return nil
}

// offerChanges lists the options of a Context that has a revision: the tenant's edit, then the
// class's version and settings, then its settings alone.
func (c *choice) offerChanges(p *planner, resolved version.Resolution) {
	current, settingsFor := p.Record.Revision, c.resolver.SettingsFor
	edited := c.spec != p.Record.Spec
	ownRequest := edited && c.request != p.Record.Request && !c.request.ByOverride
	keptValues, _ := policy.Values(p.Class, current.Values)
	ownValues := edited && !maps.Equal(c.values, keptValues)
	excluded := !c.resolver.Allows(current.Version)

	own := option{cause: record.CauseTenant, edit: "edit-" + c.spec, honours: true}
	switch {
	case ownRequest && resolved.Version != current.Version:
		own.edit, own.forced = own.edit+"-"+resolved.Version, excluded
		c.offer(p, own, resolved.Version, settingsFor(resolved.Version), c.values)
	case ownRequest || ownValues:
		// An edit that the running version meets is no reason to take the class's change early.
		c.offer(p, own, current.Version, current.Settings, c.values)
	default:
		keptValues = c.values
	}
	c.editPending = len(c.options) > 0 || (ownRequest && resolved.Version != current.Version)
	c.settled = !c.editPending && resolved.Version != ""

	to := resolved.Version
	if (ownRequest && to != current.Version) || to == "" {
		to = ""
		if excluded {
			earlier := c.resolver.Resolve(p.Record.Request)
			to, c.needs = earlier.Version, append(c.needs, earlier.Needs...)
		}
	}
	byClass := option{cause: record.CauseClass, forced: excluded, honours: !ownRequest && !ownValues && to != ""}
	c.offer(p, byClass, to, settingsFor(to), keptValues)
	if to != current.Version {
		c.offer(p, option{cause: record.CauseClass}, current.Version, settingsFor(current.Version), keptValues)
	}
}

// offer adds an option unless a part of it is missing, or it is what runs already.
func (c *choice) offer(p *planner, o option, to, settings string, values map[string]string) {
	var whole bool
	if o.revision, whole = p.revisionOf(record.Subjects{Version: to, Settings: settings}, values); whole && (p.Record == nil || !o.revision.Equal(p.Record.Revision)) {
		c.options = append(c.options, o)
	}
}

// revisionOf adds the package's digest and the matching overrides, and reports whether both are known.
func (p *planner) revisionOf(subjects record.Subjects, values map[string]string) (_ record.Revision, whole bool) {
	overrides, known := p.Overrides[subjects.Settings]
	digest := p.ClassRecord.Catalog.Packages[subjects.Version].Digest
	if p.Record != nil && !p.Record.Rebuilding() {
		for _, own := range p.Record.Revisions() {
			if own.Version == subjects.Version {
				digest = own.Digest
			}
			if own.Settings == subjects.Settings && !known {
				overrides, known = own.Overrides, true
			}
		}
	}
	revision := record.Revision{Version: subjects.Version, Digest: digest, Settings: subjects.Settings, Overrides: overrides, Values: values}
	return revision, digest != "" && subjects.Settings != "" && known
}
