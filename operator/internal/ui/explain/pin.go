package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	versions "github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Pin says in a word or two who has chosen a Context's version. It is empty for one that follows its channel.
type Pin string

// The kinds of Pin.
const (
	Pinned     Pin = "pinned"
	PinIgnored Pin = "pin ignored"
	Overridden Pin = "set by the class"
)

// PinOf goes by what is in force, and not by what the spec asks for.
func PinOf(c *v1alpha1.Context) Pin {
	switch {
	case c.Status.VersionOverride != "":
		return Overridden
	case c.Spec.Version == "":
		return ""
	case WhyIgnored(c, "spec.version") != "":
		return PinIgnored
	}
	return Pinned
}

func whoChooses(c *v1alpha1.Context) string {
	follows := "it follows the class's first channel"
	if c.Spec.Channel != "" && WhyIgnored(c, "spec.channel") == "" {
		follows = "it follows the channel " + c.Spec.Channel
	}
	switch pin := PinOf(c); {
	case pin == Overridden:
		return fmt.Sprintf("an override of the class asks for %q", c.Status.VersionOverride)
	case pin == Pinned:
		return fmt.Sprintf("spec.version asks for %q", c.Spec.Version)
	case pin == PinIgnored && slices.Contains(c.Status.TenantMayNot, v1alpha1.PermissionPin):
		return follows + fmt.Sprintf(", because its pin to %q is ignored", c.Spec.Version)
	case pin == PinIgnored:
		return fmt.Sprintf("its pin to %q is not in force", c.Spec.Version)
	}
	return follows
}

// WhyNotPin says why a Context would not get a version. It returns "" if it would, or if that cannot be
// told. The class is nil where the user cannot read it.
func WhyNotPin(c *v1alpha1.Context, class *v1alpha1.ControllerClass, wanted channel.Range) string {
	available := c.Status.AvailableVersions
	exact, isExact := wanted.Exact()
	switch {
	case !policy.TenantMay(cmp.Or(class, classInStatus(c)), v1alpha1.PermissionPin):
		return "the class's tenantMay does not include Pin"
	case c.Status.VersionOverride != "":
		return fmt.Sprintf("an override of the class sets version %q", c.Status.VersionOverride)
	case len(available) == 0 && c.Status.CurrentVersion == "" && c.Status.Phase != v1alpha1.PhaseSleeping:
		return "" // The class may not be ready yet.
	case len(available) == 0:
		return "the class offers this namespace no version at present"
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
