package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// resolution is the answer to a request.
type resolution struct {
	// version is the one to run now. It is empty if the request cannot be met yet.
	version string
	// wish is the one that the Context is headed for, and obstacle why that is not version.
	wish     string
	obstacle *obstacle
	// needs are versions that the class must fetch or prepare first.
	needs []string
}

// resolver answers requests for one Context from its class's record.
type resolver struct {
	class   *v1alpha1.ControllerClass
	state   *record.Class
	allowed channel.Range
	waves   []v1alpha1.Wave
	wave    int
	// applied is the version of the record's revision, and ready the last that became ready.
	applied, ready string
	failures       []record.Failure
}

func (r resolver) resolve(request record.Request) resolution {
	wanted, err := channel.ParseRange(request.Version)
	if err != nil {
		return resolution{obstacle: stalled(v1alpha1.ReasonInvalidVersion, "spec.version: "+err.Error())}
	}
	if channels := policy.Channels(r.class); !slices.Contains(channels, request.Channel) {
		return resolution{obstacle: stalled(v1alpha1.ReasonChannelNotFound,
			fmt.Sprintf("channel %q not found; available: %s", request.Channel, policy.Some(channels)))}
	}
	if version, exact := wanted.Exact(); exact {
		return r.resolveExact(version)
	}
	return r.resolveRange(request, wanted)
}

func (r resolver) resolveExact(version string) resolution {
	result := resolution{wish: version}
	switch {
	case !r.allowed.Contains(version):
		result.obstacle = stalled(v1alpha1.ReasonVersionNotAllowed, fmt.Sprintf(
			"version %s is outside the class's allowedVersions (%s); available: %s", version, r.class.Spec.AllowedVersions, r.pinnable()))
	case version == r.ready && version == r.applied:
		result.version = version
	case r.state.Halted(version):
		result.obstacle = stalled(v1alpha1.ReasonHalted, fmt.Sprintf(
			"version %s is halted for the class; pin another, or ask an admin to retry it", version))
	case version == r.applied:
		result.version = version
	default:
		if result.obstacle = cmp.Or(r.failed(version), r.pinObstacle(version)); result.obstacle == nil {
			result.needs = []string{version}
			result.obstacle = r.unusable(version, true)
		}
		if result.obstacle == nil {
			result.version = version
		}
	}
	return result
}

// pinObstacle applies the limits of an exact pin, which skips soaks but no manual approval.
func (r resolver) pinObstacle(version string) *obstacle {
	catalog := r.state.Catalog
	if len(catalog.Channels) == 0 || len(r.state.Versions) == 0 && len(r.listed()) > 0 {
		return r.classNotReady()
	}
	stored := catalog.Packages[version].Digest != ""
	if catalog.Enumerable && !stored && !slices.Contains(catalog.Versions, version) {
		return r.notFound(version)
	}
	offered := slices.ContainsFunc(r.state.Versions, func(release record.Release) bool {
		return release.Offered && release.Subject == version
	})
	var closest *obstacle
	for _, release := range slices.Backward(r.state.Versions) {
		// A version that no channel lists passes with any newer one.
		stands := release.Subject == version || (!offered && channel.Compare(release.Subject, version) > 0)
		if !stands || !release.Offered || r.state.Halted(release.Subject) {
			continue
		}
		wave := r.unapprovedWave(release, version)
		if wave == "" {
			return nil
		}
		closest = needsApproval(version, wave)
	}
	switch {
	case closest != nil:
		return closest
	case slices.Contains(r.listed(), version):
		return r.classNotReady()
	case !catalog.Enumerable:
		return r.notFound(version)
	}
	return stalled(v1alpha1.ReasonVersionNotAllowed, fmt.Sprintf(
		"version %s is newer than any that the class has released; available: %s", version, r.pinnable()))
}

// unapprovedWave names the first manual wave, up to the Context's own, that keeps a version out.
func (r resolver) unapprovedWave(release record.Release, version string) string {
	for _, wave := range r.waves[:r.wave+1] {
		approved := policy.Approved(r.class, wave.Name, release.Subject) || policy.Approved(r.class, wave.Name, version)
		if wave.Approval == v1alpha1.ApprovalManual && !release.HasReached(wave.Name) && !approved {
			return wave.Name
		}
	}
	return ""
}

func (r resolver) resolveRange(request record.Request, wanted channel.Range) resolution {
	listed, read := r.state.Catalog.Channels[request.Channel]
	if why := r.state.Catalog.ChannelErrors[request.Channel]; !read && why != "" {
		return resolution{obstacle: stalled(v1alpha1.ReasonChannelNotFound, why)}
	}
	if !read {
		return resolution{obstacle: r.classNotReady()}
	}

	var result resolution
	if r.ready != "" && wanted.Contains(r.ready) && r.allowed.Contains(r.ready) {
		result.version = r.ready
	}
	floor, matched := result.version, false
	for _, release := range slices.Backward(r.state.Versions) {
		version := release.Subject
		if !release.Offered || release.Channel != request.Channel || !wanted.Contains(version) || !r.allowed.Contains(version) {
			continue
		}
		if matched = true; channel.Compare(version, floor) <= 0 {
			break
		}
		obstacle := r.failed(version)
		switch {
		case obstacle != nil:
		case r.state.Halted(version):
			continue
		case version == r.applied:
		case !release.HasReached(r.waves[r.wave].Name):
			obstacle = r.notReached(release)
		default:
			result.needs = append(result.needs, version)
			obstacle = r.unusable(version, false)
		}
		if result.wish == "" {
			result.wish, result.obstacle = version, obstacle
		}
		if obstacle == nil {
			result.version = version
			break
		}
		// Trying one older version after another would mean a restart for each.
		if floor != "" && r.failed(version) != nil && !r.state.Halted(version) {
			break
		}
		// The class is about to have it ready, so a step by way of an older one would be wasted.
		if obstacle.reason == v1alpha1.ReasonWaitingForClass && !r.state.Catalog.Packages[version].Unreachable {
			return resolution{wish: result.wish, obstacle: result.obstacle, needs: result.needs}
		}
	}
	result.wish = cmp.Or(result.wish, result.version)
	if result.obstacle == nil && (!matched || result.version == "") {
		result.obstacle = r.noMatch(request, wanted, listed, matched)
	}
	return result
}

func (r resolver) noMatch(request record.Request, wanted channel.Range, listed []string, onlyHalted bool) *obstacle {
	if onlyHalted {
		return stalled(v1alpha1.ReasonHalted, "every version that matches is halted for the class; ask an admin to retry one or release another")
	}
	listed = slices.DeleteFunc(slices.Clone(listed), func(version string) bool { return !r.allowed.Contains(version) })
	if slices.ContainsFunc(listed, wanted.Contains) {
		return r.classNotReady()
	}
	if len(listed) == 0 {
		return stalled(v1alpha1.ReasonVersionNotFound, fmt.Sprintf(
			"channel %s lists no version of package %s that the class allows; ask an admin to add one", request.Channel, policy.Package(r.class)))
	}
	return stalled(v1alpha1.ReasonVersionNotFound, fmt.Sprintf(
		"no version in channel %s matches %q; available: %s", request.Channel, request.Version, newest(listed)))
}

// unusable says what keeps a version that the Context is entitled to from being applied.
func (r resolver) unusable(version string, pinned bool) *obstacle {
	pkg := r.state.Catalog.Packages[version]
	shared := r.state.Shared
	refusal := shared.Refused[version]
	switch {
	case pkg.Missing:
		return r.notFound(version)
	case pkg.Invalid != "":
		return stalled(v1alpha1.ReasonInvalidPackage, fmt.Sprintf("version %s: %s", version, pkg.Invalid))
	case pkg.FetchError != "" && pinned:
		return stalled(v1alpha1.ReasonVersionNotFound, fmt.Sprintf("version %s cannot be fetched (%s); available: %s", version, pkg.FetchError, r.pinnable()))
	case pkg.Unreachable:
		return waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf("version %s has not been fetched yet: %s",
			version, cmp.Or(pkg.FetchError, "see the status of class "+r.class.Name)))
	case refusal != nil:
		// A tenant that only follows a channel has nothing to do about a refused CRD.
		stalls := pinned || r.applied == "" || refusal.Reason != v1alpha1.ReasonCRDChangeRefused
		return &obstacle{refusal.Reason, fmt.Sprintf("version %s: %s", version, refusal.Message), stalls}
	case r.applied == "" && shared.NotReady != "" && shared.Good.Version != "" && shared.From.Version != shared.Good.Version &&
		channel.Compare(version, shared.From.Version) >= 0 && channel.Compare(version, shared.Good.Version) > 0:
		// The version may yet be halted, and a Context that started on it would have no way back.
		return waiting(v1alpha1.ReasonWaitingForShared, fmt.Sprintf("waiting for the shared workloads of version %s to become ready", version))
	case pkg.Digest == "" || !slices.Contains(r.state.Shared.Covers, version):
		return r.sharedNotApplied(version)
	}
	return nil
}

// sharedNotApplied covers a version that is newer than the shared objects too, because the
// version that would bring them was refused.
func (r resolver) sharedNotApplied(version string) *obstacle {
	if channel.Compare(version, r.state.Shared.Head) > 0 {
		for _, subject := range slices.Sorted(maps.Keys(r.state.Shared.Refused)) {
			if refusal := r.state.Shared.Refused[subject]; slices.Contains(rollout.Released(r.state), subject) && channel.Compare(subject, version) > 0 &&
				!slices.Contains(r.listed(), version) {
				return stalled(refusal.Reason, fmt.Sprintf("%s: %s", rollout.Name(subject), refusal.Message))
			}
		}
	}
	return waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf("waiting for class %s to prepare version %s", r.class.Name, version))
}

// failed gives the standing failure on a version, an id of settings or an id of a revision.
func (r resolver) failed(subject string) *obstacle {
	for _, failure := range r.failures {
		if failure.Subject == subject && failure.RetryToken == r.state.RetryToken {
			return failedObstacle(failure)
		}
	}
	return nil
}

func (r resolver) notReached(release record.Release) *obstacle {
	own := r.waves[r.wave]
	first := slices.IndexFunc(r.waves, func(wave v1alpha1.Wave) bool { return !release.HasReached(wave.Name) })
	if first == r.wave && own.Approval == v1alpha1.ApprovalManual && !policy.Approved(r.class, own.Name, release.Subject) {
		return needsApproval(release.Subject, own.Name)
	}
	return waiting(v1alpha1.ReasonWaitingForWave, fmt.Sprintf("%s has not reached wave %s yet", rollout.Name(release.Subject), own.Name))
}

func needsApproval(subject, wave string) *obstacle {
	return waiting(v1alpha1.ReasonWaitingForApproval, fmt.Sprintf("%s needs an admin's approval for wave %s", rollout.Name(subject), wave))
}

func (r resolver) classNotReady() *obstacle { return classNotReady(r.class.Name) }

func classNotReady(class string) *obstacle {
	return waiting(v1alpha1.ReasonWaitingForClass, fmt.Sprintf("waiting for class %s to read its source and apply its shared objects; its status says how that goes", class))
}

func (r resolver) notFound(version string) *obstacle {
	return stalled(v1alpha1.ReasonVersionNotFound, fmt.Sprintf("version %s not found; available: %s", version, r.pinnable()))
}

// listed gives the allowed versions that any channel of the class lists.
func (r resolver) listed() (versions []string) {
	for _, name := range policy.Channels(r.class) {
		versions = append(versions, r.state.Catalog.Channels[name]...)
	}
	return slices.DeleteFunc(versions, func(version string) bool { return !r.allowed.Contains(version) })
}

// pinnable words the versions that an exact pin could name.
func (r resolver) pinnable() string {
	released := rollout.Released(r.state)
	versions := slices.DeleteFunc(slices.Concat(r.state.Catalog.Versions, released), func(version string) bool {
		return len(released) == 0 || channel.Compare(version, released[0]) > 0 || !r.allowed.Contains(version) ||
			r.state.Halted(version) || r.state.Catalog.Packages[version].Missing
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
