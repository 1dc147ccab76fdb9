package version

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func (r Resolver) resolveExact(version string) Resolution {
	result := Resolution{Target: version}
	switch {
	case !r.allowed.Contains(version):
		result.Obstacle = conditions.Stall(v1alpha1.ReasonVersionNotAllowed, fmt.Sprintf(
			"version %s is outside the class's allowedVersions (%s); available: %s",
			version, r.class.Spec.AllowedVersions, r.pinnable()))
	case version == r.ready && version == r.applied:
		result.Version = version
	case r.halted(version):
		result.Obstacle = conditions.Stall(v1alpha1.ReasonHalted, fmt.Sprintf(
			"version %s is halted for the class; pin another, or ask an admin to retry it", version))
		result.Obstacle.Change = version
	case version == r.applied:
		result.Version = version
	default:
		result.Obstacle = cmp.Or(r.failed(version), r.pinObstacle(version))
		if result.Obstacle == nil {
			result.Needs = []string{version}
			result.Obstacle = r.unusable(version, true)
		}
		if result.Obstacle == nil {
			result.Version = version
		}
	}
	return result
}

// pinObstacle applies the limits of an exact pin, which skips soaks but no manual approval.
func (r Resolver) pinObstacle(version string) *conditions.Obstacle {
	catalog := r.state.Catalog
	if len(catalog.Channels) == 0 || len(r.state.Versions) == 0 && len(r.listed()) > 0 {
		return r.classNotReady()
	}
	if r.isMissing(version) {
		return r.notFound(version)
	}
	admitted, closest := r.admitsPin(version)
	switch {
	case admitted:
		return nil
	case closest != nil:
		return closest
	case slices.Contains(r.listed(), version):
		return r.classNotReady()
	case !catalog.Enumerable:
		return r.notFound(version)
	}
	return conditions.Stall(v1alpha1.ReasonVersionNotAllowed, fmt.Sprintf(
		"version %s is newer than any that the class has released; available: %s", version, r.pinnable()))
}

// admitsPin reports whether the class's releases let the Context pin a version. If not, closest is
// the approval that would, if there is one.
func (r Resolver) admitsPin(version string) (admitted bool, closest *conditions.Obstacle) {
	offered := slices.ContainsFunc(r.state.Versions, func(release record.Release) bool {
		return release.Offered && release.ID == version
	})
	for _, release := range slices.Backward(r.state.Versions) {
		// A version that no channel lists passes with any newer one.
		stands := release.ID == version || (!offered && channel.Compare(release.ID, version) > 0)
		if !stands || !release.Offered || r.state.Halted(release.ID) {
			continue
		}
		wave := r.unapprovedWave(release, version)
		if wave == "" {
			return true, nil
		}
		closest = r.needsApproval(version, wave)
	}
	return false, closest
}

// unapprovedWave names the first manual wave, up to the Context's own, that keeps a version out.
func (r Resolver) unapprovedWave(release record.Release, version string) string {
	for _, wave := range r.waves[:r.wave+1] {
		approved := policy.Approved(r.class, wave.Name, release.ID) || policy.Approved(r.class, wave.Name, version)
		if wave.Approval == v1alpha1.ApprovalManual && !release.HasReached(wave.Name) && !approved {
			return wave.Name
		}
	}
	return ""
}

// pinnable words the versions that an exact pin could name.
func (r Resolver) pinnable() string {
	released := r.state.ReleasedVersions()
	versions := slices.DeleteFunc(slices.Concat(r.state.Catalog.Versions, released), func(version string) bool {
		return len(released) == 0 || channel.Compare(version, released[0]) > 0 || !r.allowed.Contains(version) ||
			r.halted(version) || r.state.Catalog.Packages[version].Missing
	})
	slices.SortFunc(versions, channel.Compare)
	return cmp.Or(newest(slices.Compact(versions)), "none")
}

// newest joins the last few of ascending versions.
func newest(versions []string) string {
	if older := len(versions) - policy.MaxNames; older > 0 {
		return fmt.Sprintf("%s and %d older", policy.Some(versions[older:]), older)
	}
	return policy.Some(versions)
}

// MaxAvailable bounds the list that Available gives.
const MaxAvailable = 32

// Available lists the newest versions that an exact pin would get now, newest first.
func (r Resolver) Available() (versions []string) {
	// A source may list very many versions, and only the newest can make it into the answer.
	const considered = 4 * MaxAvailable
	newest := r.state.Shared.Head
	if newest == "" {
		return nil
	}
	consider := func(newestFirst iter.Seq[string]) {
		count := 0
		for version := range newestFirst {
			if r.allowed.Contains(version) && channel.Compare(version, newest) <= 0 {
				versions, count = append(versions, version), count+1
				if count == considered {
					return
				}
			}
		}
	}
	consider(NewestFirst(r.state.Catalog.Versions))
	consider(Offered(r.state, func(record.Release) bool { return true }))
	slices.SortFunc(versions, func(a, b string) int { return channel.Compare(b, a) })
	var available []string
	for _, version := range slices.Compact(versions) {
		if len(available) < MaxAvailable && !r.isMissing(version) && !r.state.Catalog.Packages[version].Missing &&
			!r.halted(version) && r.state.Obstacle(version) == nil {
			if admitted, _ := r.admitsPin(version); admitted {
				available = append(available, version)
			}
		}
	}
	return available
}

// isMissing reports whether the source can list its versions, and lacks a version.
func (r Resolver) isMissing(version string) bool {
	catalog := r.state.Catalog
	return catalog.Enumerable && catalog.Packages[version].Digest == "" && !slices.Contains(catalog.Versions, version)
}
