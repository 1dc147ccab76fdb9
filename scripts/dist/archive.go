package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"

	"github.com/stagger-operator/stagger/scripts/internal/images"
)

const plugin = "kubectl-stagger"

// pluginArchive holds no times or owners, so the same commit gives the same checksum.
func pluginArchive(ctx context.Context, version string, platform images.Platform) ([]byte, error) {
	program, err := images.OwnProgram("operator/cmd", plugin, version).Compile(ctx, platform)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	add := func(name string, mode int64, content []byte) error {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}
		if err := files.WriteHeader(header); err != nil {
			return err
		}
		_, err := files.Write(content)
		return err
	}
	err = errors.Join(add(plugin, 0o755, program), add("LICENSE", 0o644, license), files.Close(), compressed.Close())
	return archive.Bytes(), err
}
