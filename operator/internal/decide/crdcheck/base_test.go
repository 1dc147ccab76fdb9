package crdcheck

import (
	"os"
	"path/filepath"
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
			t.Errorf("%s: %s", change.ID, change.Message)
		}
	}
}
