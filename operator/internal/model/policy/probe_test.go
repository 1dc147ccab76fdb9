package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

func withProbe(objects ...string) *v1alpha1.ControllerClass {
	probe := &v1alpha1.ProbeCheck{}
	for _, object := range objects {
		probe.Objects = append(probe.Objects, runtime.RawExtension{Raw: []byte(object)})
	}
	return withRollout(v1alpha1.Rollout{Checks: &v1alpha1.Checks{Probe: probe}})
}

func probeThing(metadata string) string {
	return `{"apiVersion": "a.io/v1", "kind": "Thing", "metadata": {` + metadata + `}}`
}

func TestWhatAProbeIsRefusedFor(t *testing.T) {
	const named = `"name": "${PROBE}"`
	for words, objects := range map[string][]string{
		"needs apiVersion, kind and metadata.name": {probeThing("")},
		"cannot use ${TENANT}":                     {probeThing(`"name": "${TENANT}"`)},
		"remove metadata.namespace":                {probeThing(named + `, "namespace": "kube-system"`)},
		"put their values in quotes":               {probeThing(named + `, "labels": {"a": 1}`)},
		"objects[1]: an earlier Thing":             {probeThing(named), probeThing(named)},
		"and the limit is":                         {probeThing(named + strings.Repeat(" ", maxProbeObjectBytes))},
	} {
		if err := Validate(withProbe(objects...)); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestAProbesObjectIsTheRunsAndHasNoStatus(t *testing.T) {
	class := withProbe(`{"apiVersion": "a.io/v1", "kind": "Thing", "metadata": {"name": "${PROBE}-a"},
		"spec": {"in": "${NAMESPACE}", "text": "$${PROBE}"}, "status": {"ready": true}}`)
	name := NewProbeName("class", "team", time.Now())
	object := ProbeObjects(class, QueryScope{Namespace: "team"}, name)[0]
	want := map[string]any{"in": "team", "text": "${PROBE}"}
	if object.GetName() != name+"-a" || object.GetNamespace() != "team" || object.Object["status"] != nil ||
		!reflect.DeepEqual(object.Object["spec"], want) || !IsOfProbe(object) {
		t.Errorf("got %v", object.Object)
	}
}

func TestEachRunHasANameOfItsOwnThatIsKnownAgain(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for i := range 500 {
		class := fmt.Sprint("class-", random.IntN(3))
		name := NewProbeName(class, fmt.Sprint("team-", random.IntN(3)), time.Unix(0, int64(i)))
		if seen[name] || len(validation.IsDNS1035Label(name)) > 0 || !strings.HasPrefix(name, ProbeNames(class)) ||
			!IsOfProbe(&metav1.ObjectMeta{Name: name + "-1"}) {
			t.Fatalf("run %d is called %s", i, name)
		}
		seen[name] = true
	}
	if IsOfProbe(&metav1.ObjectMeta{Name: "stagger-probe-of-mine"}) {
		t.Error("a tenant's object passes for a probe's")
	}
}
