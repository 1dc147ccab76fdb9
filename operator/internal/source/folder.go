package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// maxStampDepth ends the walk where links form a circle.
const maxStampDepth = 6

// folder is the --channels folder.
type folder struct {
	dir, base string
}

func newFolder(spec Spec) (backend, error) {
	if spec.Dir == "" {
		return nil, invalidf("the class has no source.url and there is no --channels folder; set one of them")
	}
	base, err := cleanPath(spec.Path)
	return &folder{dir: spec.Dir, base: base}, err
}

func (f *folder) open(_ context.Context, q query) (repository, error) {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the --channels folder: %w; check the flag and what is mounted there",
			withoutPath(err))
	}
	return newTreeRepository(diskTree{root}, f.base, q), nil
}

// diskTree follows links, as a ConfigMap's volume needs, but none that leaves the root.
type diskTree struct {
	root *os.Root
}

func (t diskTree) list(folder string) ([]entry, error) {
	info, err := t.root.Stat(folder)
	if err != nil {
		return nil, explainFileError(folder, err)
	}
	if !info.IsDir() {
		return nil, notFoundf("%s is not a folder", folder)
	}
	found, err := fs.ReadDir(t.root.FS(), folder)
	if err != nil {
		return nil, explainFileError(folder, err)
	}
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entry{name: e.Name(), isFolder: e.IsDir()}
		if e.Type()&fs.ModeSymlink != 0 {
			// A link that cannot be followed counts as a file, so that reading it says why.
			target, err := t.root.Stat(path.Join(folder, e.Name()))
			entries[i].isFolder = err == nil && target.IsDir()
		}
	}
	return entries, nil
}

func (t diskTree) read(file string, limit int64) ([]byte, error) {
	info, err := t.root.Stat(file)
	switch {
	case err != nil:
		return nil, explainFileError(file, err)
	case !info.Mode().IsRegular():
		return nil, invalidf("%s is not a plain file; replace it with one", file)
	case info.Size() > limit:
		return nil, errOverLimit
	}
	data, err := t.root.ReadFile(file)
	if err != nil {
		return nil, explainFileError(file, err)
	}
	return data, nil
}

func (t diskTree) stamp(folder string) string {
	hash := sha256.New()
	t.writeStats(hash, folder, maxStampDepth)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// writeStats takes an error as one more state, so that one unreadable version hides no other.
func (t diskTree) writeStats(w io.Writer, folder string, depth int) {
	entries, err := t.list(folder)
	_, _ = fmt.Fprintln(w, folder, err)
	for _, e := range entries {
		switch name := path.Join(folder, e.name); {
		case isHidden(e.name):
		case !e.isFolder:
			if info, err := t.root.Stat(name); err == nil {
				_, _ = fmt.Fprintln(w, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
			}
		case depth > 0:
			t.writeStats(w, name, depth-1)
		}
	}
}

func (t diskTree) close() {
	_ = t.root.Close() // Nothing was written.
}

func explainFileError(name string, err error) error {
	cause := withoutPath(err)
	_, fromSystem := errors.AsType[syscall.Errno](cause)
	switch {
	case errors.Is(cause, fs.ErrNotExist) || errors.Is(cause, syscall.ENOTDIR):
		return notFoundf("%s is not in the --channels folder, or is a link to nothing", name)
	case errors.Is(cause, fs.ErrPermission):
		return invalidf("cannot read %s: %v; make it readable for all", name, cause)
	case !fromSystem || errors.Is(cause, syscall.ELOOP):
		return invalidf("cannot read %s: %v; a link must be relative and stay within the --channels folder",
			name, cause)
	}
	return fmt.Errorf("cannot read %s: %w", name, cause)
}

func withoutPath(err error) error {
	for {
		pathError, ok := errors.AsType[*fs.PathError](err)
		if !ok {
			return err
		}
		err = pathError.Err
	}
}
