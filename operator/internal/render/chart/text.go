package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/stagger-operator/stagger/internal/textfile"
)

// A chart or a base may hold binary files, which may begin like a byte order mark. So this file decodes
// only what Helm or kustomize is going to parse.

// parsedByHelm matches the places in a chart and its sub-charts whose files Helm's loader or engine parses.
var parsedByHelm = regexp.MustCompile(
	`^(charts/[^/]+/)*((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json)|templates/.+)$`)

func decodeChart(files []*archive.BufferedFile) {
	for _, file := range files {
		if parsedByHelm.MatchString(file.Name) {
			file.Data = textfile.Decode(file.Data)
		}
	}
}

// asHelmReads passes a folder's files through Helm's own reader, so that .Files gives a template the same
// as helm does, whether or not the chart is packed. Helm has no reader for a folder in memory.
func asHelmReads(files []*archive.BufferedFile) ([]*archive.BufferedFile, error) {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // The level is valid.
	writer := tar.NewWriter(zipper)
	for _, file := range files {
		if err := writer.WriteHeader(&tar.Header{Name: "chart/" + file.Name, Size: int64(len(file.Data))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(writer.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return archive.LoadArchiveFiles(&packed)
}

// decodeBase gives a base's files with those decoded that the kustomization in a folder has parsed.
func decodeBase(files map[string][]byte, folder string) map[string][]byte {
	decoded := maps.Clone(files)
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		if content, isFile := files[name]; isFile {
			decoded[name] = textfile.Decode(content)
			return
		}
		for _, base := range konfig.RecognizedKustomizationFileNames() {
			file := path.Join(name, base)
			if files[file] == nil {
				continue
			}
			visit(file)
			for _, named := range parsedByKustomize(decoded[file]) {
				visit(path.Join(name, named))
			}
		}
	}
	visit(path.Clean(folder))
	return decoded
}

// parsedByKustomize gives the files and folders that a kustomization names, but for the files whose bytes
// a generator copies. An entry that is written inline names nothing that exists, and does no harm.
func parsedByKustomize(kustomization []byte) []string {
	var k types.Kustomization
	if k.Unmarshal(kustomization) != nil {
		return nil // The build reports that.
	}
	k.FixKustomization()
	names := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations)
	names = slices.Concat(names, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Bases still use it.
		names = append(names, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Bases still use it.
		names = append(names, string(patch))
	}
	for _, replacement := range k.Replacements {
		names = append(names, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		names = append(names, generator.EnvSources...)
	}
	for _, generator := range k.SecretGenerator {
		names = append(names, generator.EnvSources...)
	}
	return names
}
