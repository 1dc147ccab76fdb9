package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func (r Report) sourceState() conditions.State {
	catalog := r.Record.Catalog
	switch {
	case r.SourcePending:
		return conditions.Working(v1alpha1.ReasonStarting, "reading the source")
	case catalog.Error != "" && catalog.Unverified:
		// The signature may be on its way, so this does not stall the class.
		return conditions.Working(v1alpha1.ReasonVerificationFailed, catalog.Error)
	case catalog.Error != "":
		return conditions.Working(v1alpha1.ReasonSourceUnavailable, catalog.Error)
	case len(catalog.ChannelErrors) > 0:
		return conditions.Stalled(v1alpha1.ReasonChannelNotFound,
			catalog.ChannelErrors[slices.Min(slices.Collect(maps.Keys(catalog.ChannelErrors)))])
	}
	if versions, former := r.formerVersions(); len(versions) > 0 {
		return conditions.Stalled(v1alpha1.ReasonPackageChanged, fmt.Sprintf(
			"the class now names the package %[1]s, but Contexts keep running version %[2]s of %[3]s, "+
				"because a version in use never changes its content; "+
				"release a version of %[1]s above %[4]s, or set spec.package back to %[3]s",
			policy.Package(r.Class), policy.Some(versions), former, r.Record.Shared.Head))
	}
	changed := slices.DeleteFunc(slices.SortedFunc(maps.Keys(catalog.Packages), channel.Compare),
		func(version string) bool {
			return !catalog.Packages[version].Changed
		})
	if len(changed) > 0 {
		return conditions.Stalled(v1alpha1.ReasonContentChanged, fmt.Sprintf(
			"the content of version %s has changed in the source while it is in use, and is not rolled out; "+
				"restore it, and publish the change as a new version", policy.Some(changed)))
	}
	return conditions.Ready(v1alpha1.ReasonReady, "the source has been read")
}

// formerVersions gives those that are still from a package that the class no longer names, unless the
// class has accepted a version of the new one, to which the rollout then leads.
func (r Report) formerVersions() (versions []string, former string) {
	packages := r.Record.Catalog.Packages
	former = packages[r.Record.Shared.Head].FormerPackage
	if former == "" {
		return nil, ""
	}
	for _, version := range slices.SortedFunc(maps.Keys(packages), channel.Compare) {
		if packages[version].FormerPackage != "" {
			versions = append(versions, version)
		} else if packages[version].Digest != "" && channel.Compare(version, r.Record.Shared.Head) > 0 {
			return nil, ""
		}
	}
	return versions, former
}

// maxSignatures bounds the list in a status.
const maxSignatures = 32

func (r Report) signatures() (signatures []v1alpha1.VersionSignature) {
	if r.Class.Spec.Source.Verify == nil {
		return nil
	}
	packages := r.Record.Catalog.Packages
	for _, version := range slices.Backward(slices.SortedFunc(maps.Keys(packages), channel.Compare)) {
		if pkg := packages[version]; pkg.Digest != "" && len(signatures) < maxSignatures {
			signatures = append(signatures, v1alpha1.VersionSignature{Version: version, Signer: pkg.Signer.String()})
		}
	}
	return signatures
}
