package suspend

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func drawChild(t *rapid.T) (*unstructured.Unstructured, marker) {
	child := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	annotations := map[string]string{"unrelated": "kept"}
	maybe := func(key string, values ...string) {
		if rapid.Bool().Draw(t, "has "+key) {
			annotations[key] = rapid.SampledFrom(values).Draw(t, key)
		}
	}
	maybe(Annotation, "", "false", "true", "mine")
	maybe(Annotation+reasonSuffix, "", "repairs")
	maybe(Annotation+untilSuffix, "2020-01-01T00:00:00Z", "2030-01-01T00:00:00Z", "soon")
	child.SetAnnotations(annotations)
	if value := rapid.SampledFrom([]any{nil, false, true}).Draw(t, "spec.suspend"); value != nil {
		child.Object["spec"] = map[string]any{"suspend": value}
	}
	return child, markerFor(rapid.SampledFrom([]string{"", "spec.suspend"}).Draw(t, "field"))
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func TestChildIsSuspendedWhileAnyParentIsAndThenAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		child, m := drawChild(t)
		original := child.DeepCopy()
		holders := map[string]bool{}
		parents := rapid.SampledFrom([]string{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"hold": func(t *rapid.T) {
				parent, before := parents.Draw(t, "parent"), child.DeepCopy()
				must(t, hold(child, m, parent, noon))
				if diff := cmp.Diff(before, child); holders[parent] && diff != "" {
					t.Fatalf("holding again changed the child:\n%s", diff)
				}
				holders[parent] = true
			},
			"release": func(t *rapid.T) {
				parent := parents.Draw(t, "parent")
				must(t, release(child, m, parent))
				delete(holders, parent)
			},
			"": func(t *rapid.T) {
				if len(holders) > 0 && !m.isActive(child, noon) {
					t.Fatalf("held by %v but not suspended: %v", holders, child)
				}
				if diff := cmp.Diff(original, child); len(holders) == 0 && diff != "" {
					t.Fatalf("not restored:\n%s", diff)
				}
			},
		})
	})
}

func TestAnEditDuringTheSuspensionSurvivesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		child, _ := drawChild(t)
		m := markerFor("")
		must(t, hold(child, m, "parent", noon))
		setAnnotation(child, Annotation, rapid.SampledFrom([]string{"false", "taken over"}).Draw(t, "edit"))
		want := maps.Clone(child.GetAnnotations())
		delete(want, recordAnnotation)

		must(t, hold(child, m, "parent", noon))
		if !m.isActive(child, noon) {
			t.Fatalf("not suspended again: %v", child)
		}
		must(t, release(child, m, "parent"))
		if diff := cmp.Diff(want, child.GetAnnotations()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestDamagedRecordReleasesNothing(t *testing.T) {
	for _, damaged := range []string{
		"{", "null", `{"parents":["parent"]}`, `{"parents":["parent"],"previous":[null]}`,
	} {
		child, m := &unstructured.Unstructured{Object: map[string]any{}}, markerFor("")
		if err := hold(child, m, "parent", noon); err != nil {
			t.Fatal(err)
		}
		setAnnotation(child, recordAnnotation, damaged)
		if err := release(child, m, "parent"); err != nil || !m.isActive(child, noon) {
			t.Errorf("record %s: error %v, child %v", damaged, err, child)
		}
	}
}
