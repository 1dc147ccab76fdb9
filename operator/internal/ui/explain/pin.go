package explain

import (
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	versions "github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// WhyNotPin says why a Context would not get a version. It returns "" if it would, or if that cannot be
// told. The class is nil where the user cannot read it.
func WhyNotPin(c *v1alpha1.Context, class *v1alpha1.ControllerClass, wanted channel.Range) string {
	available := c.Status.AvailableVersions
	exact, isExact := wanted.Exact()
	switch {
	case class != nil && !policy.TenantMay(class, v1alpha1.PermissionPin):
		return "the class's tenantMay does not include Pin"
	case len(available) == 0 && c.Status.CurrentVersion == "" && c.Status.Phase != v1alpha1.PhaseSleeping:
		return "" // The class may not be ready yet.
	case len(available) == 0:
		return "the class offers this namespace no choice of version; its tenantMay may lack Pin, " +
			"or one of its overrides sets the version"
	case isExact && exact == c.Status.TargetVersion && exact != c.Status.CurrentVersion && HasFailed(c) &&
		HaltedSubject(c) == "":
		return "that version has failed in this namespace; retry it first"
	case slices.ContainsFunc(available, wanted.Contains), wanted.Contains(c.Status.CurrentVersion):
		return ""
	}
	choice := "it can have " + strings.Join(available[:min(len(available), policy.MaxNames)], ", ")
	switch {
	case isExact && (exact == HaltedSubject(c) || class != nil && HaltOf(class, exact) != ""):
		return "that version is halted; " + choice
	case len(available) == versions.MaxAvailable &&
		(!isExact || channel.Compare(exact, available[len(available)-1]) < 0):
		return "" // It may be older than those that status has room for.
	}
	return "the operator has found no such version, or it is halted or not approved for this namespace; " + choice
}
