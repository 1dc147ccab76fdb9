package namespaces

import (
	"maps"
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func patch(target map[string]string, changes map[string]*string) {
	for key, value := range changes {
		delete(target, key)
		if value != nil {
			target[key] = *value
		}
	}
}

func TestOneEditGivesTheClasssLabelsAndKeepsOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	class := &v1alpha1.ControllerClass{
		ObjectMeta: metav1.ObjectMeta{Name: "example"},
		Spec:       v1alpha1.ControllerClassSpec{Helm: &v1alpha1.Helm{}},
	}
	tenant := &metav1.ObjectMeta{Name: "team-a", UID: "first"}
	live := &metav1.ObjectMeta{
		Labels:      map[string]string{"theirs": "kept"},
		Annotations: map[string]string{v1alpha1.AdoptAnnotation: "example"},
	}
	for range 500 {
		class.Spec.NamespaceLabels = map[string]string{}
		for range random.IntN(4) {
			class.Spec.NamespaceLabels[[]string{"a", "b", "example.com/c"}[random.IntN(
				3)]] = []string{"", "x", "y"}[random.IntN(3)]
		}
		edit := EditOf(live, For("own", class, tenant))
		patch(live.Labels, edit.Labels)
		patch(live.Annotations, edit.Annotations)

		want := map[string]string{
			"theirs":                "kept",
			v1alpha1.ForClassLabel:  "example",
			v1alpha1.ForTenantLabel: "team-a",
		}
		maps.Copy(want, class.Spec.NamespaceLabels)
		if !maps.Equal(live.Labels, want) || live.Annotations[v1alpha1.AdoptAnnotation] != "" ||
			!EditOf(live, For("own", class, tenant)).Empty() {
			t.Fatalf("the labels are %v and the annotations %v; want %v, and nothing more to edit",
				live.Labels, live.Annotations, want)
		}
	}
	if !BelongsTo(live, tenant) || BelongsTo(live, &metav1.ObjectMeta{Name: "team-a", UID: "second"}) {
		t.Error("the namespace must belong to its very tenant alone")
	}
}
