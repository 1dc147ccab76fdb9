// Package policy reads a class's spec, with its defaults filled in. It is pure.
package policy

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
	"github.com/stagger-operator/stagger/pkg/window"
)

const (
	defaultChannel       = "stable"
	defaultDeadline      = 10 * time.Minute
	defaultFirstSoak     = 5 * time.Minute
	defaultMaxConcurrent = "10%"
	// maxSlots keeps the upgrade slots within the size of the class's record.
	maxSlots = 2000
)

// Package gives the name of the class's package.
func Package(class *v1alpha1.ControllerClass) string {
	return cmp.Or(class.Spec.Package, class.Spec.Source.Chart, class.Name)
}

// Format says what the class's versions are made of.
func Format(class *v1alpha1.ControllerClass) channel.Format {
	switch {
	case class.Spec.Helm != nil || class.Spec.Source.Chart != "":
		return channel.Helm
	case class.Spec.Kustomize != nil:
		return channel.Kustomize
	}
	return channel.Plain
}

// Channels gives the class's channels. The first is the default.
func Channels(class *v1alpha1.ControllerClass) []string {
	if len(class.Spec.Channels) == 0 {
		return []string{defaultChannel}
	}
	return class.Spec.Channels
}

// TenantMay reports whether the class gives tenants the permission.
func TenantMay(class *v1alpha1.ControllerClass, permission v1alpha1.Permission) bool {
	return class.Spec.TenantMay == nil || slices.Contains(class.Spec.TenantMay, permission)
}

// Permissions are all that a class can give its tenants.
var Permissions = []v1alpha1.Permission{v1alpha1.PermissionPause, v1alpha1.PermissionPin, v1alpha1.PermissionSchedule}

// TenantMayNot lists the permissions that the class does not give. Without a class, tenants may do everything.
func TenantMayNot(class *v1alpha1.ControllerClass) (withheld []v1alpha1.Permission) {
	for _, permission := range Permissions {
		if class != nil && !TenantMay(class, permission) {
			withheld = append(withheld, permission)
		}
	}
	return withheld
}

// Rollout gives the class's rollout, which is empty for a class that has none or is gone.
func Rollout(class *v1alpha1.ControllerClass) v1alpha1.Rollout {
	if class == nil || class.Spec.Rollout == nil {
		return v1alpha1.Rollout{}
	}
	return *class.Spec.Rollout
}

// Deadline gives the time that a workload has to become ready.
func Deadline(class *v1alpha1.ControllerClass) time.Duration {
	return cmp.Or(Duration(Rollout(class).ProgressDeadline), defaultDeadline)
}

// FirstSoak gives the time for which one Context runs a change alone, where no wave's soak comes first.
func FirstSoak(class *v1alpha1.ControllerClass) time.Duration {
	return DurationOr(Rollout(class).FirstSoak, defaultFirstSoak)
}

// MaxConcurrent gives the number of slots for a class with so many Contexts.
func MaxConcurrent(class *v1alpha1.ControllerClass, contexts int) int {
	limit := intstr.ValueOrDefault(Rollout(class).MaxConcurrent, intstr.FromString(defaultMaxConcurrent))
	// The schema refuses what cannot be scaled.
	slots, _ := intstr.GetScaledValueFromIntOrPercent(limit, contexts, true)
	return min(max(1, slots), maxSlots)
}

// Duration reads a duration that the schema has checked. An absent one is zero.
func Duration(text v1alpha1.Duration) time.Duration {
	duration, _ := window.ParseDuration(string(text))
	return duration
}

// SourceHash changes with everything in a class that decides what is read.
func SourceHash(class *v1alpha1.ControllerClass) string {
	from := class.Spec.Source
	parts := []any{from.URL, from.Ref, from.Path, from.SecretRef, from.Files, Package(class), Channels(class)}
	// The hash is stored, so that of a plain package must stay as it is.
	if format := Format(class); format != channel.Plain {
		parts = append(parts, format, from.Chart)
	}
	if from.Verify != nil {
		parts = append(parts, from.Verify)
	}
	return inventory.Hash(parts)
}

// LacksSignature reports whether the class asks for signatures, and a version's stored package has not
// been verified as the class now asks.
func LacksSignature(class *v1alpha1.ControllerClass, catalog record.Catalog, version string) bool {
	pkg := catalog.Packages[version]
	return class.Spec.Source.Verify != nil && pkg.Digest != "" &&
		(pkg.Signer == record.Signer{} || catalog.Origin != SourceHash(class))
}

// Excludes reports whether the class's allowedVersions rules a version out. A range that cannot be read does not.
func Excludes(class *v1alpha1.ControllerClass, version string) bool {
	allowed, err := channel.ParseAllowed(class.Spec.AllowedVersions)
	return err == nil && version != "" && !allowed.Contains(version)
}
