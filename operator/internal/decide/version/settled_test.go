package version_test

import (
	"fmt"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/version"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestWhyNoPin(t *testing.T) {
	class := &v1alpha1.ControllerClass{}
	class.Spec.AllowedVersions = ">1.0.0"
	class.Spec.Rollout = &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "all", Approval: v1alpha1.ApprovalManual}}}
	listing := record.Catalog{
		Channels:   map[string][]string{"stable": {"1.0.0", "1.2.0"}},
		Enumerable: true, Versions: []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0"},
	}
	for pin, want := range map[string]string{
		"1.2.0": "", "1.1.0": "", "1.1.5": v1alpha1.ReasonVersionNotFound,
		"1.0.0": v1alpha1.ReasonVersionNotAllowed, "2.0.0": v1alpha1.ReasonVersionNotAllowed,
	} {
		got := version.WhyNoPin(class, listing, pin)
		if (got == nil) != (want == "") || got != nil && got.Reason != want {
			t.Errorf("%s: got %+v, want %q", pin, got, want)
		}
	}
}

func TestPatchesAreTriedOnTheNewestVersions(t *testing.T) {
	catalog := record.Catalog{Channels: map[string][]string{"stable": {"1.29.0", "2.0.0"}}}
	for i := range 30 {
		catalog.Versions = append(catalog.Versions, fmt.Sprintf("1.%d.0", i))
	}
	class := &v1alpha1.ControllerClass{}
	class.Spec.AllowedVersions = "<1.2.0"
	got := version.VersionsToTryPatchesOn(class, catalog)
	if len(got) != 20 || got[0] != "2.0.0" || got[19] != "1.11.0" {
		t.Errorf("a package is tried in %q", got)
	}
	class.Spec.Source.Chart = "example"
	if got := version.VersionsToTryPatchesOn(class, catalog); fmt.Sprint(got) != "[1.1.0 1.0.0]" {
		t.Errorf("a chart is tried in %q", got)
	}
}
