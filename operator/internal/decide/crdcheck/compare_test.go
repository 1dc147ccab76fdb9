package crdcheck_test

import (
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/stagger-operator/stagger/operator/internal/decide/crdcheck"
)

func TestDroppedVersions(t *testing.T) {
	v1 := withSpec(stored, "{"+hasA+"}")
	live := widgetCRD(t, v1, "{name: v1beta1, served: true}", "{name: v1alpha1}", "{name: v1alpha2}")
	live.Status.StoredVersions = []string{"v1alpha1", "v1"}

	changes := crdcheck.Compare(live, widgetCRD(t, v1))
	got, want := ids(changes), []string{"/v1alpha1:stored-version-dropped", "/v1beta1:served-version-dropped"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	c := changes[0]
	if !c.Impossible() || !c.Breaks(map[string]any{}) || c.Version != "v1alpha1" || c.ListVersion != "v1" {
		t.Errorf("a stored version that is not served: got %+v", c)
	}
	writtenIn := func(version string) map[string]any {
		return decode[map[string]any](t,
			"metadata: {managedFields: [{manager: m, apiVersion: example.stagger.dev/"+version+"}]}")
	}
	if c := changes[1]; !c.Breaks(writtenIn("v1beta1")) || c.Breaks(writtenIn("v1")) || c.ListVersion != "v1beta1" {
		t.Errorf("only an object written in the dropped version depends on it: %+v", c)
	}

	live.Status.StoredVersions = []string{"v1"}
	if got := ids(crdcheck.Compare(live, widgetCRD(t, v1, "{name: v1beta1, served: true}"))); got != nil {
		t.Errorf("after the cure: got %v", got)
	}
}

func TestNewStorageVersionMustHoldTheOldFields(t *testing.T) {
	live := widgetCRD(t, withSpec(stored, "{"+hasA+"}"))
	next := widgetCRD(t, withSpec("name: v1, served: true", "{"+hasA+"}"),
		withSpec("name: v2, served: true, storage: true", "{type: object}"))
	if got := ids(crdcheck.Compare(live, next)); !slices.Equal(got, []string{"/v1-to-v2/spec.a:removed"}) {
		t.Errorf("got %v", got)
	}
	next.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	if got := ids(crdcheck.Compare(live, next)); got != nil {
		t.Errorf("with a conversion webhook: got %v", got)
	}
}

func TestScope(t *testing.T) {
	live := widgetCRD(t, withSpec(stored, "{"+hasA+"}"))
	next := live.DeepCopy()
	next.Spec.Scope = apiextensionsv1.ClusterScoped
	changes := crdcheck.Compare(live, next)
	if len(changes) != 1 || changes[0].ID != widgets+":scope-changed" || !changes[0].Impossible() {
		t.Errorf("got %+v", changes)
	}
}
