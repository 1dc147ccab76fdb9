package policy

import (
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Waves gives the class's waves. The last matches every namespace.
func Waves(class *v1alpha1.ControllerClass) []v1alpha1.Wave {
	waves := Rollout(class).Waves
	if n := len(waves); n > 0 && len(waves[n-1].Namespaces) == 0 && waves[n-1].NamespaceSelector == nil {
		return waves
	}
	rest := v1alpha1.Wave{Name: "rest"}
	for slices.ContainsFunc(waves, func(wave v1alpha1.Wave) bool { return wave.Name == rest.Name }) {
		rest.Name += "-last"
	}
	return append(slices.Clip(waves), rest)
}

// WaveOf gives the position in waves of the first that matches the namespace.
func WaveOf(waves []v1alpha1.Wave, tenant Tenant) int {
	return slices.IndexFunc(waves, func(wave v1alpha1.Wave) bool {
		// Validate reports a filter that cannot be read.
		matches, _ := match.Namespace(wave.Namespaces, wave.NamespaceSelector, tenant.Namespace, tenant.Labels)
		return matches
	})
}

// Approved reports whether the admin has let a change into a wave. A version may be written with a leading v.
func Approved(class *v1alpha1.ControllerClass, wave, subject string) bool {
	return slices.ContainsFunc(Rollout(class).Approved, func(approval v1alpha1.Approval) bool {
		return approval.Wave == wave && (approval.Version == subject || approval.Version == "v"+subject)
	})
}

// AsksApproval reports whether a release enters a wave only with an approval, however well it has gone so far.
func AsksApproval(wave v1alpha1.Wave, release record.Release) bool {
	return wave.Approval == v1alpha1.ApprovalManual || (release.Kind.IsUnasked() && !release.Started())
}
