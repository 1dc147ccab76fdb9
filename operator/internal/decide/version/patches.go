package version

import (
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// maxTried bounds how many versions are fetched to find one in which a patch matches.
const maxTried = 20

// VersionsToTryPatchesOn gives the versions on which to try a patch that has matched nothing, the newest first.
func VersionsToTryPatchesOn(class *v1alpha1.ControllerClass, catalog record.Catalog) []string {
	versions := slices.Concat(append(slices.Collect(maps.Values(catalog.Channels)), catalog.Versions)...)
	if allowed, err := channel.ParseAllowed(class.Spec.AllowedVersions); err == nil && class.Spec.Source.Chart != "" {
		// A chart repository also lists years of versions that the class will never run.
		versions = slices.DeleteFunc(versions, func(version string) bool { return !allowed.Contains(version) })
	}
	slices.SortFunc(versions, func(a, b string) int { return channel.Compare(b, a) })
	versions = slices.Compact(versions)
	return versions[:min(len(versions), maxTried)]
}
