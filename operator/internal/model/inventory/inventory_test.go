package inventory

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func randomObjects(random *rand.Rand) (objects []Object) {
	for _, i := range random.Perm(6)[:random.IntN(6)] {
		object := Object{
			Ref:  Ref{APIVersion: "v1", Kind: "ConfigMap", Name: fmt.Sprint(i)},
			Hash: fmt.Sprint(random.IntN(2)),
		}
		if i < 2 {
			object.APIVersion, object.Kind = "apps/v1", "Deployment"
			object.Workload = &WorkloadSpec{PodHash: object.Hash}
		}
		objects = append(objects, object)
	}
	return objects
}

// However many revisions are taken before one is applied, the inventory forgets no object that may
// exist, and marks every difference between the cluster and the last revision.
func TestMergeLosesNoWork(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		cluster := randomObjects(random)
		current := slices.Clone(cluster)
		for i := range current {
			current[i].Fingerprint, current[i].Applied = "seen", true
		}
		var wanted []Object
		for range 1 + random.IntN(3) {
			wanted = randomObjects(random)
			current, _ = Merge(current, wanted)
		}
		for _, live := range cluster {
			i, w := Index(current, live.Key()), Index(wanted, live.Key())
			differs := w < 0 || wanted[w].Hash != live.Hash
			switch {
			case i < 0 || !current[i].Applied || current[i].Prune != (w < 0):
				t.Fatalf("seed %d: %s is forgotten or wrongly pruned: %+v", seed, live.Ref, current)
			case differs && w >= 0 && current[i].Fingerprint != "":
				t.Fatalf("seed %d: %s differs but would not be applied", seed, live.Ref)
			case differs && live.Workload != nil && !current[i].Workload.Restart:
				t.Fatalf("seed %d: %s differs but would keep its pods", seed, live.Ref)
			}
		}
		if _, changed := Merge(wanted, wanted); changed {
			t.Fatalf("seed %d: the same revision counts as a change", seed)
		}
	}
}

func TestCovers(t *testing.T) {
	me, other := Owner{"class", "a"}, Owner{"class", "b"}
	for name, test := range map[string]struct {
		applied, adopt bool
		live           Live
		want           bool
	}{
		"written by Stagger, record lost":   {live: Live{Owner: me, Managed: true}, want: true},
		"restored without managed fields":   {applied: true, live: Live{Owner: me}, want: true},
		"labels taken off":                  {applied: true, live: Live{Managed: true}, want: true},
		"a look-alike":                      {live: Live{Owner: me}},
		"replaced by a user's own":          {applied: true},
		"another Context's":                 {applied: true, live: Live{Owner: other, Managed: true}},
		"another Context's, though offered": {adopt: true, live: Live{Owner: other, Managed: true, OfferedTo: "class"}},
		"another class's, though offered": {
			adopt: true,
			live:  Live{Owner: Owner{Class: "else"}, Managed: true, OfferedTo: "class"},
		},
		"offered to a class that adopts":       {adopt: true, live: Live{OfferedTo: "class"}, want: true},
		"offered to a class that does not":     {live: Live{OfferedTo: "class"}},
		"offered to another class that adopts": {adopt: true, live: Live{OfferedTo: "else"}},
	} {
		if got := (Ownership{me, test.adopt}).Covers(Object{Applied: test.applied}, &test.live); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// Hashes are stored. If they changed, an upgrade of the operator would swap every controller.
func TestDescribeKeepsItsHashes(t *testing.T) {
	var object unstructured.Unstructured
	err := yaml.Unmarshal([]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a},
spec: {replicas: 2, selector: {matchLabels: {app: a}}, template: {spec: {containers: [{name: a, image: "a<b"}]}}}}`),
		&object)
	if err != nil {
		t.Fatal(err)
	}
	got := Describe([]*unstructured.Unstructured{&object})[0]
	want := (WorkloadSpec{Replicas: 2, Selector: "app=a", PodHash: "74fe667e8978c2afaa29"})
	if got.Hash != "1ebf87112bb4b9eb8e34" || *got.Workload != want {
		t.Errorf("got %s and %+v", got.Hash, got.Workload)
	}
}
