package source

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func TestFolder(t *testing.T) {
	checkServesLayout(t, mustNew(t, Spec{Dir: writeFiles(t, t.TempDir(), layout)}), true)
	checkServesLayout(t, mustNew(t, Spec{Dir: writeFiles(t, t.TempDir(), inFolder("a/b", layout)), Path: "/a/b/"}),
		true)
}

func TestFolderRevisionFollowsItsPackage(t *testing.T) {
	dir := writeFiles(t, t.TempDir(), layout)
	s := mustNew(t, Spec{Dir: dir})
	for name, changes := range map[string]bool{
		"stable": true, "packages/example/1.0.0/rbac/role.yaml": true, "packages/example/2.0.0/a.yaml": true,
		"packages/other/1.0.0/a.yaml": false, "packages/example/1.0.0/.swp": false,
	} {
		before := mustList(t, s).Revision
		writeFiles(t, dir, map[string]string{name: "manifests: []"})
		if changed := mustList(t, s).Revision != before; changed != changes {
			t.Errorf("writing %s: changed is %v", name, changed)
		}
	}
}

func TestFolderFromAConfigMap(t *testing.T) {
	dir := t.TempDir()
	mount := func(generation string, files map[string]string) {
		writeFiles(t, dir, inFolder(generation, files))
		must(t, os.Symlink(generation, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	mount("..1", layout)
	for _, name := range []string{"stable", "broken", "packages"} {
		must(t, os.Symlink("..data/"+name, filepath.Join(dir, name)))
	}
	s := mustNew(t, Spec{Dir: dir})
	checkServesLayout(t, s, true)
	before := mustList(t, s).Revision
	mount("..2", with(layout, "packages/example/1.0.0/MORE.YML", "more"))
	files, err := s.Fetch(t.Context(), "example", "1.0.0", nil)
	if err != nil || !maps.Equal(files, map[string]string{"manifest.yaml": "one", "MORE.YML": "more"}) ||
		mustList(t, s).Revision == before {
		t.Errorf("the update was missed: %q, %v", files, err)
	}
}

func TestFolderRefuses(t *testing.T) {
	dir := writeFiles(t, t.TempDir(), with(inFolder("in", layout), "outside.yaml", password))
	s := mustNew(t, Spec{Dir: filepath.Join(dir, "in")})
	must(t, os.Symlink("../../../../outside.yaml", filepath.Join(dir, "in/packages/example/1.0.0/link.yaml")))
	must(t, os.Symlink(".", filepath.Join(dir, "in/packages/example/1.0.0/circle")))
	mustList(t, s)
	_, err := s.Fetch(t.Context(), "example", "1.0.0", nil)
	wantError(t, err, ErrInvalid, "stay within the --channels folder")

	must(t, os.Truncate(filepath.Join(dir, "in/packages/example/v1.1.0+b/manifest.yaml"), maxPackageBytes+1))
	_, err = s.Fetch(t.Context(), "example", "1.1.0+b", nil)
	wantError(t, err, ErrInvalid, "larger than 64 MiB")

	_, err = list(t, mustNew(t, Spec{Dir: filepath.Join(dir, "absent")}))
	wantError(t, err, nil, "cannot open the --channels folder")
	_, err = list(t, mustNew(t, Spec{Dir: t.TempDir()}))
	wantError(t, err, nil, "found no channel stable")
}
