package images

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// CondaPrefix is the folder in which an image has its packages from conda-forge.
const CondaPrefix = "/opt/conda"

// unusedAtRunTime are the folders of an environment that only compilers, readers and micromamba need.
var unusedAtRunTime = []string{"conda-meta", "include", "share"}

// addCondaPackages adds the packages, and the libraries of this machine that they load.
func addCondaPackages(ctx context.Context, files *tar.Writer, packages []string, arch string) error {
	if runtime.GOOS != "linux" || arch != runtime.GOARCH {
		return fmt.Errorf("an image with %s can be built only on linux/%s", packages[0], arch)
	}
	prefix, err := installCondaPackages(ctx, packages)
	if err != nil {
		return err
	}
	var loaded []string
	err = filepath.WalkDir(prefix, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(file, prefix+"/")
		if slices.Contains(unusedAtRunTime, relative) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && isELF(file) {
			loaded = append(loaded, file)
		}
		return addAsInstalled(files, path.Join(CondaPrefix[1:], strings.TrimPrefix(file, prefix)), file)
	})
	if err != nil {
		return err
	}
	return addSystemLibraries(ctx, files, prefix, loaded)
}

// installCondaPackages gives the folder in the user's cache that holds the packages.
func installCondaPackages(ctx context.Context, packages []string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(strings.Join(packages, " ")))
	prefix := filepath.Join(cache, fmt.Sprintf("stagger-image-%x", sum[:6]))
	// An installation that was interrupted lacks this file, and is made again.
	complete := filepath.Join(prefix, "conda-meta", "complete")
	if _, err := os.Stat(complete); err != nil {
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		args := append([]string{
			"create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
		}, packages...)
		if out, err := exec.CommandContext(ctx, "micromamba", args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("installing %s with micromamba: %w\n%s", strings.Join(packages, " "), err, out)
		}
		if err := os.WriteFile(complete, nil, 0o600); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(prefix)
}

// addAsInstalled keeps links, modes and times. Python compiles a module anew at each start if its time has changed.
func addAsInstalled(files *tar.Writer, name, file string) error {
	info, err := os.Lstat(file)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: info.ModTime().Truncate(time.Second)}
	var content []byte
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(file)
	default:
		content, err = os.ReadFile(file)
		header.Typeflag, header.Size, header.Mode = tar.TypeReg, int64(len(content)), int64(info.Mode().Perm()|0o444)
	}
	if err != nil {
		return err
	}
	if err := files.WriteHeader(header); err != nil {
		return err
	}
	_, err = files.Write(content)
	return err
}
