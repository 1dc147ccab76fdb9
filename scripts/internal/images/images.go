// Package images builds container images without Docker. An image has no base: it holds static Go programs
// or packages from conda-forge, and the files that it is given.
package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Spec describes an image.
type Spec struct {
	// Program is the entry point, unless there is a Command.
	Program Program
	// Command is the entry point of an image without a Program.
	Command []string
	// CondaPackages are installed under CondaPrefix, each given as NAME=VERSION. Such an image is for tests: it takes
	// the C library of the machine that builds it, and its digest differs from machine to machine.
	CondaPackages []string
	// Others are programs that the entry point starts, and finds in its own folder.
	Others []Program
	// Files maps a path in the image, without the leading slash, to a local file or folder.
	Files map[string]string
	// Repository names the image, if the program's name does not.
	Repository string
	// Env holds the image's variables, as NAME=VALUE.
	Env []string
}

// Name is the image's name, without a registry or a tag.
func (s Spec) Name() string {
	return cmp.Or(s.Repository, s.Program.Name)
}

// Build makes the Linux image for one GOARCH. The same input gives the same digest.
func Build(ctx context.Context, spec Spec, arch string) (v1.Image, error) {
	entrypoint, programs := spec.Command, spec.Others
	if entrypoint == nil {
		entrypoint, programs = []string{"/" + spec.Program.Name}, append([]Program{spec.Program}, spec.Others...)
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, program := range programs {
		compiled, err := program.Compile(ctx, Platform{OS: "linux", Arch: arch})
		if err != nil {
			return nil, err
		}
		if err := addFile(files, program.Name, 0o755, compiled); err != nil {
			return nil, err
		}
	}
	if len(spec.CondaPackages) > 0 {
		if err := addCondaPackages(ctx, files, spec.CondaPackages, arch); err != nil {
			return nil, err
		}
	}
	for _, target := range slices.Sorted(maps.Keys(spec.Files)) {
		if err := addTree(files, target, spec.Files[target]); err != nil {
			return nil, err
		}
	}
	if err := files.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: entrypoint, Env: spec.Env, User: "65532:65532"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// addTree takes neither owners, modes nor times from the disk, so any checkout gives the same layer.
func addTree(files *tar.Writer, target, source string) error {
	return filepath.WalkDir(source, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(source, file)
		if err != nil {
			return err
		}
		name := path.Join(target, filepath.ToSlash(relative))
		if entry.IsDir() {
			return files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		return addFile(files, name, 0o644, content)
	})
}

func addFile(files *tar.Writer, name string, mode int64, content []byte) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}
	if err := files.WriteHeader(header); err != nil {
		return err
	}
	_, err := files.Write(content)
	return err
}
