package edit

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func TestWhoTakesAnEarlierReleaseOnceItsHaltIsLifted(t *testing.T) {
	const onOld = `status: {currentVersion: 1.0.0, targetVersion: `
	for _, c := range []struct {
		context, class string
		takes          bool
	}{
		{onOld + `1.2.0}`, ``, false},
		{`status: {currentVersion: 1.2.0, targetVersion: 1.2.0}`, ``, false},
		{onOld + `1.0.0}`, ``, true}, // The newer one is gone or halted too.
		{onOld + `1.2.0}`, `status: {halts: [{version: 1.2.0}]}`, true},
		{onOld + `1.0.0}`, `spec: {allowedVersions: "<1.1.0"}`, false},
		{onOld + `1.0.0}, spec: {channel: beta}`, ``, false},
		{onOld + `1.0.0}`, `spec: {channels: [beta, stable]}`, false},
		{onOld + `1.0.0}, spec: {version: 1.0.0}`, ``, false},
		{onOld + `1.1.0}, spec: {version: 1.1.0}`, ``, true},
		{onOld + `1.2.0}, spec: {version: 1.1.0}`, `spec: {tenantMay: []}`, false},
		{onOld + `1.0.0}, spec: {version: "<1.2"}`, ``, true},
		{onOld + `1.0.0, versionOverride: 1.0.0}, spec: {version: 1.1.0}`, ``, false},
	} {
		context, class := &v1alpha1.Context{}, &v1alpha1.ControllerClass{}
		for text, object := range map[string]any{c.context: context, c.class: class} {
			if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), object); err != nil {
				t.Fatal(err)
			}
		}
		class.Status.Halts = append(class.Status.Halts,
			v1alpha1.HaltStatus{Version: "1.1.0", OfferedIn: "lts,stable"})
		if got := wouldTake(class, context, "1.1.0"); got != c.takes {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
