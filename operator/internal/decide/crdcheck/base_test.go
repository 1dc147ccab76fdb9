package crdcheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestOurCRDsHarmNoObjectFromTheBase(t *testing.T) {
	base := os.Getenv("STAGGER_BASE_DIR")
	if base == "" {
		t.Skip("scripts/compat runs this test")
	}
	definitionsIn := func(root string) map[string]*crd {
		files, err := filepath.Glob(filepath.Join(root, "config", "crd", "*.yaml"))
		if err != nil || len(files) == 0 {
			t.Fatalf("no CRDs in %s (%v)", root, err)
		}
		found := map[string]*crd{}
		for _, file := range files {
			definition := &crd{}
			data, err := os.ReadFile(file)
			if err == nil {
				err = yaml.Unmarshal(data, definition)
			}
			if err != nil {
				t.Fatal(err)
			}
			found[definition.Name] = definition
		}
		return found
	}
	ours := definitionsIn(filepath.Join("..", "..", "..", ".."))
	for name, was := range definitionsIn(base) {
		if ours[name] == nil {
			t.Errorf("%s is gone", name)
			continue
		}
		for _, change := range Compare(was, ours[name]) {
			// Comparing two patterns or rules cannot tell which allows more, so classes of the base decide.
			undecided := strings.HasSuffix(change.ID, ":narrowed-pattern") ||
				strings.HasSuffix(change.ID, ":narrowed-rules")
			if !undecided || name != "controllerclasses.stagger.dev" ||
				slices.ContainsFunc(classesOfTheBase(), change.Breaks) {
				t.Errorf("%s: %s", change.ID, change.Message)
			}
		}
	}
}

// classesOfTheBase has each form of the fields whose patterns or rules have changed since. Add to it
// when another one changes.
func classesOfTheBase() (classes []map[string]any) {
	add := func(spec map[string]any) {
		classes = append(classes, map[string]any{"metadata": map[string]any{"name": "example"}, "spec": spec})
	}
	add(map[string]any{})
	for _, namespace := range []string{
		"a", "cnrm-system", strings.Repeat("a", 63), "${NAMESPACE}", "${NAMESPACE?}", "a-${NAMESPACE}-b",
	} {
		add(map[string]any{"controllerNamespace": namespace, "source": map[string]any{}})
	}
	for _, url := range []string{
		"https://example.test/a?b", "oci://example.test/a:1", "git+https://example.test/a.git",
	} {
		add(map[string]any{"source": map[string]any{"url": url, "secretRef": map[string]any{"name": "login"}}})
	}
	return classes
}
