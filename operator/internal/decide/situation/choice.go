package situation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Choice is where a Context is headed, as far as can be told without rendering.
type Choice struct {
	// Request counts now, and Spec is the hash of what the tenant wrote.
	Request record.Request
	Spec    string
	// EditPending is true while the tenant has asked for something that the record's revision is not.
	EditPending bool
	// Settled is true if the request can be met and needs no swap of the tenant's own.
	Settled bool
	Wave    v1alpha1.Wave
	// Options are the changes that are due. Each is considered by itself, so that one that cannot be
	// taken keeps no other out.
	Options []Option
	// Resolver is nil while nothing can be asked of the class.
	Resolver *version.Resolver
	// Values are those of the tenant's that the class allows.
	Values map[string]string
	// Target is the version for status, and Obstacle why the options fall short of it.
	Target   string
	Obstacle *conditions.Obstacle
	Needs    []string
	Ignored  []v1alpha1.IgnoredSetting
}

// Option is a change that is due, with the revision that it leads to.
type Option struct {
	// Change keeps its id for a tenant's edit when the class's settings change, or the version under
	// an edit of values, since neither is the tenant asking again.
	record.Change
	Revision record.Revision
	// Fallback is true if it is considered only when the option before it stalls.
	Fallback bool
	// Blameless is true if the revision may also bring what has changed in the namespace, so that a
	// failure says nothing about the change.
	Blameless bool
	// Carries are the scoped changes that the revision cannot be had without.
	Carries []record.Change
	// Forced is true for leaving an excluded version.
	Forced bool
	// ReplacesPin is true if it is not what the tenant has asked for, so that the tenant's windows still say when.
	ReplacesPin bool
	// Honours is true if it meets all that the tenant asks.
	Honours bool
}

func (s *Situation) choose() Choice {
	spec := s.Context.Spec
	c := Choice{Spec: inventory.Hash([]any{spec.Version, spec.Channel, spec.Values})}
	if s.Record != nil {
		c.Request, c.Target = s.Record.Request, s.Record.Revision.Version
	}
	if s.Class == nil {
		c.Obstacle = s.classNotFound()
		return c
	}

	values, ignoredValues := policy.Values(s.Class, spec.Values)
	c.Request, c.Ignored = policy.Request(s.Class, spec, s.Tenant())
	c.Values, c.Ignored = values, append(c.Ignored, ignoredValues...)
	waves := policy.Waves(s.Class)
	c.Wave = waves[policy.WaveOf(waves, s.Tenant())]
	c.Obstacle = s.classObstacle()
	if c.Obstacle != nil {
		return c
	}

	r := version.NewResolver(s.Class, s.ClassRecord, s.Tenant(), s.Record)
	resolved := r.Resolve(c.Request)
	c.Resolver, c.Target, c.Needs = &r, cmp.Or(resolved.Target, c.Target), resolved.Needs
	c.Obstacle = cmp.Or(resolved.Obstacle, r.SettingsObstacle)
	// The class prepares no version until some settings are released.
	if !c.Obstacle.Stalls() && len(s.ClassRecord.ReleasedSettings()) == 0 {
		c.Obstacle = cmp.Or(r.SettingsObstacle, c.Obstacle)
	}
	switch {
	case s.Record == nil:
		first := Option{Change: record.Change{Kind: record.ChangeFirstStart}, Honours: true}
		c.offer(s, first, resolved.Version, r.Settings, values)
	case !s.Record.Rebuilding():
		c.offerChanges(s, resolved)
		c.offerScopedChanges(s)
		c.offerProxyImage(s)
		c.offerRenewal(s)
	case s.Record.SettingsUnknown:
		// Nobody knows what the class's settings would change here, so they come like any other change.
		to := cmp.Or(resolved.Version, s.Record.Revision.Version)
		c.Needs = append(c.Needs, to)
		o := Option{Forced: !r.Allows(s.Record.Revision.Version), Honours: resolved.Version != "", Blameless: true}
		// One of these may be why nothing matches.
		for _, release := range s.ClassRecord.Scoped {
			if release.Kind != record.ChangeIgnoreRules {
				o.Carries = append(o.Carries, release.Change)
			}
		}
		c.offer(s, o, to, r.Settings, values)
	}
	if len(c.Options) == 0 && (s.Record == nil || s.Record.Rebuilding()) {
		c.Obstacle = cmp.Or(c.Obstacle, version.ClassNotReady(s.Class.Name))
	}
	return c
}

func (s *Situation) classNotFound() *conditions.Obstacle {
	choice := "This namespace may use no class yet"
	if names := policy.ClassesFor(s.OtherClasses, s.Tenant()); len(names) > 0 {
		choice = "This namespace may use: " + policy.Some(names)
	}
	return conditions.Stall(v1alpha1.ReasonClassNotFound, fmt.Sprintf(
		"ControllerClass %s not found; a Context is named after its class, so rename it or ask an admin "+
			"to create the class. %s", s.Context.Name, choice))
}

// classObstacle says why nothing can be asked of the class at present.
func (s *Situation) classObstacle() *conditions.Obstacle {
	if err := policy.Validate(s.Class); err != nil {
		return version.InvalidClass(s.Class.Name, err.Error(), s.Record != nil)
	}
	if s.Class.DeletionTimestamp != nil && s.Record == nil {
		return conditions.Stall(v1alpha1.ReasonClassNotFound,
			fmt.Sprintf("ControllerClass %s is being deleted and waits for its Contexts; delete this one",
				s.Class.Name))
	}
	if s.ClassRecord == nil {
		return version.ClassNotReady(s.Class.Name)
	}
	switch isNew := s.Record == nil && len(s.Workloads) == 0; {
	case isNew && s.ClassRecord.ControllerNamespace == "":
		return version.ClassNotReady(s.Class.Name)
	case isNew && s.ClassRecord.Shared.Leak != "" && !s.comesBack():
		return conditions.Stall(v1alpha1.ReasonCopiesNotIsolated, fmt.Sprintf(
			"class %s takes no new tenant, because its copies can reach each other's data; "+
				"its status tells an admin what to do", s.Class.Name))
	}
	return nil
}

// comesBack reports whether this very tenant has left data with an earlier Context.
func (s *Situation) comesBack() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Live)), func(live *inventory.Live) bool {
		return live.LeftOver && live.LeftBy == s.Namespace.GetUID() && live.Namespace == s.ControllerNamespace
	})
}

// offerChanges lists the options of a Context that has a revision: the tenant's edit, then the
// class's version and settings, then its settings alone.
func (c *Choice) offerChanges(s *Situation, resolved version.Resolution) {
	current, settingsFor := s.Record.Revision, c.Resolver.SettingsFor
	edited := c.Spec != s.Record.Spec
	ownRequest := edited && c.Request != s.Record.Request && !c.Request.ByOverride
	keptValues, _ := policy.Values(s.Class, current.Values)
	ownValues := edited && !maps.Equal(c.Values, keptValues)
	// A version that has taken a pin's place and never worked is no better than the excluded one.
	excluded := !c.Resolver.Allows(current.Version) ||
		(s.Attempt().HasFailed() && s.Record.ReadyVersion != current.Version && c.Resolver.Excludes(s.Record.Request))

	own := Option{Change: record.Change{Kind: record.ChangeEdit, ID: "edit-" + c.Spec}, Honours: true}
	switch {
	case ownRequest && resolved.Version != current.Version:
		own.ID, own.Forced = own.ID+"-"+resolved.Version, excluded
		c.offer(s, own, resolved.Version, settingsFor(resolved.Version), c.Values)
	case ownRequest || ownValues:
		// An edit that the running version meets is no reason to take the class's change early.
		c.offer(s, own, current.Version, current.Settings, c.Values)
	}
	c.EditPending = len(c.Options) > 0 || (ownRequest && resolved.Version != current.Version)
	c.Settled = !c.EditPending && resolved.Version != ""

	to, replacesPin := resolved.Version, false
	if (ownRequest && to != current.Version) || to == "" {
		to = ""
		if excluded {
			to, replacesPin = c.leaveExcluded(s, resolved)
		}
	}
	if !ownRequest && c.Request == s.Record.Request && c.Resolver.Excludes(c.Request) {
		c.explainVoidPin(s, excluded)
	}
	// No new revision gets a value that the class has stopped allowing.
	byClass := Option{Forced: excluded, ReplacesPin: replacesPin, Honours: !ownRequest && !ownValues && to != ""}
	if !maps.Equal(keptValues, current.Values) {
		byClass.Carries = []record.Change{s.tenantValuesID()}
	}
	offered := c.offer(s, byClass, to, settingsFor(to), keptValues)
	if to != current.Version {
		settingsAlone := Option{Fallback: offered, Carries: byClass.Carries}
		c.offer(s, settingsAlone, current.Version, settingsFor(current.Version), keptValues)
	}
}

// offer adds an option unless a part of it is missing, or it is what runs already. Without a kind, the
// change is the class's version, or else its settings.
func (c *Choice) offer(s *Situation, o Option, to, settings string, values map[string]string) (offered bool) {
	revision, whole := s.RevisionOf(record.Subjects{Version: to, Settings: settings}, values)
	if !whole || (s.Record != nil && revision.Equal(s.Record.Revision)) {
		return false
	}
	switch {
	case o.Kind == record.ChangeFirstStart:
		o.ID = revision.OutcomeID()
	case o.Kind != "":
	case to != s.Record.Revision.Version:
		o.Change = record.Change{Kind: record.ChangeVersion, ID: to}
	case settings != s.Record.Revision.Settings:
		o.Change = record.Change{Kind: record.ChangeSettings, ID: settings}
	default:
		return false
	}
	if s.Record != nil && settings != s.Record.Revision.Settings && !o.Blameless {
		if carried, due := s.namespaceChange(); due {
			o.Blameless, o.Carries = true, append(slices.Clip(o.Carries), carried.Change)
		}
	}
	o.Revision = revision
	c.Options = append(c.Options, o)
	return true
}

// RevisionOf completes a revision, and reports whether all that it needs is known. It keeps what the
// present one has of the namespace and of the ignore rules, since changes of those roll out by themselves.
// Only other settings need the namespace to be read anew, and only a new version or settings bring a new proxy.
func (s *Situation) RevisionOf(subjects record.Subjects, values map[string]string) (_ record.Revision, whole bool) {
	overrides, known := s.Overrides[subjects.Settings]
	revision := record.Revision{
		Version: subjects.Version, Digest: s.ClassRecord.Catalog.Packages[subjects.Version].Digest,
		Settings: subjects.Settings, Overrides: overrides, Values: values,
		NamespaceValues: s.NamespaceValues[subjects.Settings], Ignore: s.Class.Spec.Ignore, OwnRoles: true,
		ProxyImage: s.ProxyImage,
	}
	if s.Record.Rebuilding() {
		// The objects may still depend on a rule whose removal has not got this far.
		revision.Ignore = s.ClassRecord.RemovedIgnore.With(s.Class)
	} else if s.Record != nil {
		current := s.Record.Revision
		revision.Ignore, revision.Renewal = current.Ignore, current.Renewal
		for _, own := range slices.Backward(s.Record.Revisions()) {
			if own.Version == subjects.Version {
				revision.Digest = own.Digest
			}
			if own.Subjects() == subjects {
				revision.ProxyImage = cmp.Or(own.ProxyImage, s.ProxyImage)
			}
			if own.Settings == subjects.Settings && (!known || own.Settings == current.Settings) {
				revision.Overrides, revision.NamespaceValues, known = own.Overrides, own.NamespaceValues, true
			}
		}
	}
	return revision, revision.Digest != "" && subjects.Settings != "" && known
}
