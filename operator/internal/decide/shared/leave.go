package shared

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// This file takes a version that is halted or excluded out of the shared objects, whatever Contexts still run it.

// mustLeave reports whether the shared objects have to go back from a version. An excluded one stays
// where there is nothing to go back to, because its objects must still be repaired.
func (p *planner) mustLeave(version string) bool {
	if p.Record.Halted(version) || !policy.Excludes(p.Class, version) {
		return p.Record.Halted(version)
	}
	known := append(slices.Clone(p.Heads), p.State.Good.Version)
	for _, revision := range p.InUse {
		known = append(known, revision.Version)
	}
	return slices.ContainsFunc(known, func(other string) bool {
		return other != "" && channel.Compare(other, version) < 0 && !p.Record.Halted(other) &&
			!policy.Excludes(p.Class, other)
	})
}

func (p *planner) unlessLeaving(version string) string {
	if p.mustLeave(version) {
		return ""
	}
	return version
}

// isRetired reports whether a version besides the head may no longer keep what runs or is called. One that
// allowedVersions has moved past keeps it until its successor has reached every wave, since those waves still run it.
func (p *planner) isRetired(version, head string) bool {
	return version != head && (p.mustLeave(version) || policy.Excludes(p.Class, version) && !p.isRollingOut(head))
}

func (p *planner) isRollingOut(id string) bool {
	return slices.ContainsFunc(slices.Concat(p.Record.Versions, p.Record.Settings), func(release record.Release) bool {
		return release.ID == id && release.Offered && !release.Complete && !p.Record.Halted(id)
	})
}

// isActive reports whether an object runs, or makes the API server call what does. Those affect every tenant.
func isActive(ref inventory.Ref) bool {
	kind := ref.Key().GroupKind
	return isCaller(ref) || kind.Group == "apps" || kind.Group == "batch" || kind == schema.GroupKind{Kind: "Service"}
}

// withoutActive leaves what a copy that still runs a version needs, such as its roles.
func withoutActive(version Version) Version {
	version.Objects = slices.DeleteFunc(slices.Clone(version.Objects), func(object *unstructured.Unstructured) bool {
		return isActive(inventory.RefOf(object))
	})
	return version
}

// isLeftBehind reports whether an active object was last applied for a version that has to leave.
func (p *planner) isLeftBehind(object inventory.Object) bool {
	live := p.Live[object.Key()]
	return live != nil && isActive(object.Ref) && p.mustLeave(live.Version)
}
