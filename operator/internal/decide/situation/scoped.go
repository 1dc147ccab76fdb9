package situation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// scopedChanges find the admin's changes that are neither a version nor settings. Each gives the
// record's revision with its one change, and whether that is due.
var scopedChanges = []func(*Situation, *Choice) (Option, bool){
	correction,
	tenantValuesChange,
	func(s *Situation, _ *Choice) (Option, bool) { return s.namespaceChange() },
	ignoreRulesChange,
}

func (c *Choice) offerScopedChanges(s *Situation) {
	for _, find := range scopedChanges {
		if o, due := find(s, c); due {
			o.Revision.OwnRoles, o.Revision.ProxyImage = true, cmp.Or(o.Revision.ProxyImage, s.ProxyImage)
			c.Options = append(c.Options, o)
		}
	}
}

// correction is due until the record's objects are what this release of Stagger renders.
func correction(s *Situation, _ *Choice) (Option, bool) {
	change := record.Change{Kind: record.ChangeCorrection, ID: fmt.Sprint("correction-", render.Generation)}
	return Option{Change: change, Revision: s.Record.Revision}, s.Record.Renderer < render.Generation
}

// tenantValuesChange gives or takes the values that the class has come to allow or to forbid.
func tenantValuesChange(s *Situation, c *Choice) (Option, bool) {
	revision := s.Record.Revision
	revision.Values = c.Values
	if c.Spec != s.Record.Spec || s.Orphan {
		// What the tenant has written since is an edit of its own.
		revision.Values, _ = policy.Values(s.Class, s.Record.Revision.Values)
	}
	if maps.Equal(revision.Values, s.Record.Revision.Values) {
		return Option{}, false
	}
	return Option{Change: s.tenantValuesID(), Revision: revision}, true
}

func (s *Situation) tenantValuesID() record.Change {
	allowed := slices.Sorted(slices.Values(s.Class.Spec.TenantValues))
	return record.ScopedChange(record.ChangeTenantValues, "values", allowed)
}

// namespaceChange follows the labels and annotations that choose overrides and give values. Its id
// covers only what differs, so that the same edit of many namespaces is one rollout.
func (s *Situation) namespaceChange() (Option, bool) {
	was := s.Record.Revision
	overrides, known := s.Overrides[was.Settings]
	revision := was
	revision.Overrides, revision.NamespaceValues = overrides, s.NamespaceValues[was.Settings]
	if !known || revision.Equal(was) {
		return Option{}, false
	}
	differences := map[string]any{}
	for _, i := range slices.Concat(was.Overrides, overrides) {
		if matches := slices.Contains(overrides, i); matches != slices.Contains(was.Overrides, i) {
			differences[fmt.Sprint(was.Settings, "/", i)] = matches
		}
	}
	for name := range was.NamespaceValues {
		if _, kept := revision.NamespaceValues[name]; !kept {
			differences[name] = nil
		}
	}
	for name, value := range revision.NamespaceValues {
		if old, had := was.NamespaceValues[name]; !had || old != value {
			differences[name] = value
		}
	}
	return Option{Change: record.ScopedChange(record.ChangeNamespace, "ns", differences), Revision: revision}, true
}

// ignoreRulesChange waits for a correction, which applying the objects again would bring with it.
func ignoreRulesChange(s *Situation, _ *Choice) (Option, bool) {
	revision := s.Record.Revision
	revision.Ignore = s.Class.Spec.Ignore
	if revision.Ignore.Equal(s.Record.Revision.Ignore) || s.Record.Renderer < render.Generation {
		return Option{}, false
	}
	removed := s.Record.Revision.Ignore.Without(revision.Ignore)
	return Option{Change: record.ScopedChange(record.ChangeIgnoreRules, "ignore", removed), Revision: revision}, true
}
