package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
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
		return "", fmt.Errorf("the class has no channel %q; available: %s",
			request.Channel, strings.Join(policy.Channels(j.class), ", "))
	}
	written := cmp.Or(asked, request.Version)
	wanted, err := channel.ParseRange(written)
	if err != nil {
		return "", err
	}
	if exact, pinned := wanted.Exact(); pinned {
		return exact, j.checkPin(exact, request.Channel, asked != "")
	}
	running := ""
	if asked == "" {
		running = j.context.Status.CurrentVersion
	}
	if target := version.Follow(wanted, j.allowed, running).Target(version.NewestFirst(listed)); target != "" {
		return target, nil
	}
	if len(j.onlyAllowed(listed)) == 0 {
		return "", fmt.Errorf("channel %s lists no version of %s that the class allows; "+
			"add one, or check the class's package and allowedVersions",
			request.Channel, policy.Package(j.class))
	}
	return "", fmt.Errorf("no version in channel %s matches %q; available: %s",
		request.Channel, written, versionList(j.onlyAllowed(listed)))
}

// checkPin lets a preview have a version whose only fault is that no channel lists it yet.
func (j *Job) checkPin(pin, channelName string, preview bool) error {
	obstacle := version.WhyNoPin(j.class, j.catalog(), pin)
	if obstacle == nil {
		return nil
	}
	released := j.catalog()
	released.Channels[channelName] = append(slices.Clone(released.Channels[channelName]), pin)
	if version.WhyNoPin(j.class, released, pin) != nil {
		return obstacle
	}
	if !preview {
		return fmt.Errorf("%w; list it in a channel, or preview it with --version", obstacle)
	}
	j.warn("version %s is newer than any in the class's channels, so no Context can pin it yet", pin)
	return nil
}

// catalog gives the source's listing as the operator would record it.
func (j *Job) catalog() record.Catalog {
	return record.Catalog{
		Channels: maps.Clone(j.listing.Channels), Versions: j.listing.Versions, Enumerable: j.listing.Enumerable,
	}
}

func (j *Job) newestReleased() string {
	newest, _ := j.allowed.Highest(slices.Concat(slices.Collect(maps.Values(j.listing.Channels))...))
	return newest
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
