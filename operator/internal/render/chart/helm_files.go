package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/stagger-operator/stagger/internal/textfile"
)

const chartFile = "Chart.yaml"

// chartFiles finds the one chart of a version's folder: unpacked in it, unpacked in a folder of its
// own as helm pull --untar leaves it, or as an archive.
func chartFiles(files map[string][]byte) ([]*archive.BufferedFile, error) {
	if _, found := files[chartFile]; found {
		return unpackedFiles(files, ".")
	}
	var charts []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		inFolder, _ := path.Match("*/"+chartFile, name)
		packed, _ := path.Match("*.tgz", strings.ToLower(name))
		if inFolder || packed {
			charts = append(charts, name)
		}
	}
	switch {
	case len(charts) == 0:
		return nil, errors.New(
			"the version's folder holds no chart; put one .tgz in it, or a chart's files with its Chart.yaml")
	case len(charts) > 1:
		return nil, fmt.Errorf("the version's folder holds more than one chart (%s); keep one",
			strings.Join(charts, ", "))
	case path.Base(charts[0]) == chartFile:
		return unpackedFiles(files, path.Dir(charts[0]))
	}
	unpacked, err := archive.LoadArchiveFiles(bytes.NewReader(files[charts[0]]))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as a chart archive: %w", charts[0], err)
	}
	return unpacked, nil
}

// unpackedFiles leaves out what .helmignore names, as Helm does when it reads a folder.
func unpackedFiles(files map[string][]byte, folder string) (kept []*archive.BufferedFile, _ error) {
	rules, err := ignore.Parse(bytes.NewReader(textfile.Decode(files[path.Join(folder, ignore.HelmIgnore)])))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	tree := fstest.MapFS{}
	for name, content := range files {
		if within, found := strings.CutPrefix(name, folder+"/"); found || folder == "." {
			tree[within] = &fstest.MapFile{Data: content}
		}
	}
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch ignored := err == nil && rules.Ignore(name, info); {
		case ignored && entry.IsDir():
			return fs.SkipDir
		case !ignored && !entry.IsDir():
			kept = append(kept, &archive.BufferedFile{Name: name, Data: tree[name].Data})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return asHelmReads(kept)
}
