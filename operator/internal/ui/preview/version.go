package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// resolve returns the version that the Context ends up on once every rollout is over. asked, if not
// empty, takes the place of its version, and may be one that no channel lists yet.
func (j *Job) resolve(asked string) (string, error) {
	request, ignored := policy.Request(j.class, j.context.Spec, j.tenant)
	for _, note := range explain.Ignored(ignored) {
		j.warn("%s", note)
	}
	listed, offered := j.listing.Channels[request.Channel]
	if !offered {
		return "", fmt.Errorf("the class has no channel %q; available: %s", request.Channel, strings.Join(policy.Channels(j.class), ", "))
	}
	written := cmp.Or(asked, request.Version)
	wanted, err := channel.ParseRange(written)
	if err != nil {
		return "", err
	}
	if exact, pinned := wanted.Exact(); pinned {
		return exact, j.checkPin(exact, asked != "")
	}
	running := ""
	if asked == "" {
		running = j.context.Status.CurrentVersion
	}
	if target := version.Follow(wanted, j.allowed, running).Target(version.NewestFirst(listed)); target != "" {
		return target, nil
	}
	if len(j.onlyAllowed(listed)) == 0 {
		return "", fmt.Errorf("channel %s lists no version of %s that the class allows; add one, or check the class's package and allowedVersions",
			request.Channel, policy.Package(j.class))
	}
	return "", fmt.Errorf("no version in channel %s matches %q; available: %s", request.Channel, written, versionList(j.onlyAllowed(listed)))
}

func (j *Job) checkPin(version string, preview bool) error {
	newest := j.newestReleased()
	switch {
	case j.listing.Enumerable && !slices.Contains(j.listing.Versions, version):
		return fmt.Errorf("version %s not found; available: %s", version, versionList(j.onlyAllowed(j.listing.Versions)))
	case !j.allowed.Contains(version):
		return fmt.Errorf("version %s is outside the class's allowedVersions %q; available: %s",
			version, j.class.Spec.AllowedVersions, versionList(j.onlyAllowed(j.knownVersions())))
	case channel.Compare(version, newest) <= 0:
	case preview:
		j.warn("version %s is newer than any in the class's channels, so no Context can pin it yet", version)
	default:
		return fmt.Errorf("version %s is newer than any in the class's channels; list it in one, or preview it with --version", version)
	}
	return nil
}

func (j *Job) newestReleased() string {
	newest, _ := j.allowed.Highest(slices.Concat(slices.Collect(maps.Values(j.listing.Channels))...))
	return newest
}

// knownVersions are those of the source and its channels, ascending.
func (j *Job) knownVersions() []string {
	versions := slices.Concat(append(slices.Collect(maps.Values(j.listing.Channels)), j.listing.Versions)...)
	slices.SortFunc(versions, channel.Compare)
	return slices.Compact(versions)
}

func (j *Job) onlyAllowed(versions []string) []string {
	return slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return !j.allowed.Contains(version) })
}

// versionList shows the newest of some ascending versions.
func versionList(versions []string) string {
	if len(versions) > policy.MaxNames {
		versions = append([]string{"..."}, versions[len(versions)-policy.MaxNames:]...)
	}
	return cmp.Or(strings.Join(versions, ", "), "none")
}
