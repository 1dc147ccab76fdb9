package images

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// libraryPath matches a file that ldd has found, as in "libc.so.6 => /lib/libc.so.6 (0x00007f17)".
var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func isELF(file string) bool {
	opened, err := elf.Open(file)
	return err == nil && opened.Close() == nil
}

// loaderOf gives the file that Linux starts in a program's place, if any. ldd leaves it out where a program needs
// no library, as with Go's position-independent ones.
func loaderOf(program string) (string, error) {
	opened, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	for _, segment := range opened.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00"), err
		}
	}
	return "", nil
}

// addSystemLibraries adds what the programs load from outside of prefix. Packages of conda-forge bring every library
// but the C library and its loader, which they expect of the machine.
func addSystemLibraries(ctx context.Context, files *tar.Writer, prefix string, programs []string) error {
	out, err := exec.CommandContext(ctx, "ldd", programs...).Output()
	// ldd fails if one file is not dynamically linked, and still lists the libraries of the others.
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return err
	}
	var libraries []string
	for _, match := range libraryPath.FindAllStringSubmatch(string(out), -1) {
		libraries = append(libraries, match[1])
	}
	for _, program := range programs {
		loader, err := loaderOf(program)
		if err != nil {
			return err
		}
		libraries = append(libraries, loader)
	}
	slices.Sort(libraries)
	for _, library := range slices.Compact(libraries) {
		if library == "" || strings.HasPrefix(library, prefix+"/") {
			continue
		}
		content, err := os.ReadFile(library)
		if err != nil {
			return err
		}
		if err := addFile(files, library[1:], 0o755, content); err != nil {
			return err
		}
	}
	return nil
}
