package shared

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

func randomVersion(random *rand.Rand, name string) Version {
	version := Version{Version: name, Released: random.IntN(2) == 0}
	for _, i := range random.Perm(4)[:random.IntN(5)] {
		object := map[string]any{
			"apiVersion": "v1",
			"kind":       "ConfigMap",
			"metadata":   map[string]any{"name": fmt.Sprint(i)},
			"from":       name,
		}
		if i < 2 {
			object["apiVersion"], object["kind"] = "rbac.authorization.k8s.io/v1", "ClusterRole"
			object["rules"] = []any{map[string]any{"verbs": []any{fmt.Sprint(random.IntN(3))}}}
		}
		version.Objects = append(version.Objects, &unstructured.Unstructured{Object: object})
	}
	return version
}

func TestComposeServesEveryVersionAndLetsNoTenantAddMore(t *testing.T) {
	for seed := range uint64(2000) {
		versions := func() (Version, []Version) {
			random := rand.New(rand.NewPCG(seed, 0))
			return randomVersion(random, "head"), []Version{randomVersion(random, "a"), randomVersion(random, "b")}
		}
		from, others := versions()
		existing := []inventory.Object{{Ref: inventory.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: "2"}}}
		composed := map[string]map[string]any{}
		for _, object := range Compose(from, others, existing) {
			if composed[object.GetName()] != nil {
				t.Fatalf("seed %d: %s comes twice", seed, object.GetName())
			}
			composed[object.GetName()] = object.Object
		}

		from, others = versions()
		brought := false
		for _, version := range append(others, from) {
			for _, object := range version.Objects {
				got := composed[object.GetName()]
				rules, _ := object.Object["rules"].([]any)
				gotRules, _ := got["rules"].([]any)
				switch {
				case version.Version == "head" && got["from"] != "head":
					t.Fatalf("seed %d: %s does not come from the head", seed, object.GetName())
				case len(rules) > 0 && !slices.ContainsFunc(gotRules, func(rule any) bool {
					return fmt.Sprint(rule) == fmt.Sprint(rules[0])
				}):
					t.Fatalf("seed %d: role %s lacks the rule of %s", seed, object.GetName(), version.Version)
				case object.GetName() == "2" && got == nil:
					t.Fatalf("seed %d: an object that %s has would be pruned", seed, version.Version)
				}
				brought = brought || (object.GetName() == "3" && (version.Released || version.Version == "head"))
			}
		}
		if (composed["3"] != nil) != brought {
			t.Fatalf("seed %d: a missing object is created: %v, want %v", seed, !brought, brought)
		}
	}
}

func TestWebhooksAreRemovedFirst(t *testing.T) {
	var objects []inventory.Object
	for _, kind := range [][2]string{
		{"v1", "ServiceAccount"},
		{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"},
		{"apps/v1", "Deployment"},
	} {
		objects = append(objects, inventory.Object{Ref: inventory.Ref{APIVersion: kind[0], Kind: kind[1]}})
	}
	ordered := InRemovalOrder(objects)
	got := fmt.Sprint(ordered[0].Kind, " ", ordered[1].Kind, " ", ordered[2].Kind)
	if got != "MutatingWebhookConfiguration Deployment ServiceAccount" {
		t.Error(got)
	}
}
