package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

const (
	maxPathLength = 1024
	// blockSize bounds what a declared size costs before the content has come.
	blockSize = 256 << 10
)

// memoryTree holds an artifact or a commit. Its files stay compressed, because a source may have
// many versions that are never fetched.
type memoryTree struct {
	id     string
	signer signature.Signer
	// files holds each file's compressed blocks, and nil for a link.
	files map[string][][]byte
	// folders maps each folder to its entries' names, and those to whether they are folders.
	folders map[string]map[string]bool

	// These count towards the limits: entries, the bytes of files, and the bytes of archives.
	entries  int
	bytes    int64
	streamed int64
}

func newMemoryTree(id string) *memoryTree {
	return &memoryTree{id: id, files: map[string][][]byte{}, folders: map[string]map[string]bool{}}
}

// addFile refuses by the declared size, before it unpacks anything.
func (t *memoryTree) addFile(name string, size int64, content io.Reader) error {
	if size < 0 || size > maxPackageBytes {
		return invalidf("%.200q is larger than %d MiB, the limit for a whole package; remove it from the source",
			name, maxPackageBytes>>20)
	}
	t.bytes += size
	if t.bytes > maxUnpackedBytes {
		return errUnpackedTooLarge
	}
	name, err := t.addEntry(name, false)
	if err != nil {
		return err
	}
	blocks, plain := [][]byte{}, make([]byte, min(size, blockSize))
	packed := make([]byte, s2.MaxEncodedLen(len(plain)))
	for left := size; left > 0; left -= blockSize {
		plain = plain[:min(left, blockSize)]
		if _, err := io.ReadFull(content, plain); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		blocks = append(blocks, slices.Clone(s2.Encode(packed, plain)))
	}
	t.files[name] = blocks
	return nil
}

// addLink records a link, so that a package that needs it is refused and not read without it.
func (t *memoryTree) addLink(name string) error {
	name, err := t.addEntry(name, false)
	if err == nil {
		t.files[name] = nil
	}
	return err
}

// addEntry lists a path in its folders and returns it cleaned.
func (t *memoryTree) addEntry(name string, isFolder bool) (string, error) {
	cleaned := path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if !fs.ValidPath(cleaned) {
		return "", invalidf("the path %.200q leaves the source; publish it again with relative paths", name)
	}
	if len(cleaned) > maxPathLength {
		return "", invalidf("the path %.200q... is longer than %d characters; shorten it", name, maxPathLength)
	}
	t.entries++
	for child := cleaned; child != "."; child, isFolder = path.Dir(child), true {
		parent := path.Dir(child)
		if t.folders[parent] == nil {
			t.folders[parent] = map[string]bool{}
			t.entries++
		}
		t.folders[parent][path.Base(child)] = isFolder
	}
	if t.entries > maxEntries {
		return "", errTooManyEntries
	}
	return cleaned, nil
}

func (t *memoryTree) list(folder string) ([]entry, error) {
	if content, isFile := t.files[folder]; isFile && content == nil {
		return nil, refuseLink(folder)
	}
	children, found := t.folders[folder]
	if !found {
		return nil, notFoundf("the source has no folder %s", folder)
	}
	entries := make([]entry, 0, len(children))
	for _, name := range slices.Sorted(maps.Keys(children)) {
		entries = append(entries, entry{name: name, isFolder: children[name]})
	}
	return entries, nil
}

func (t *memoryTree) read(file string, limit int64) ([]byte, error) {
	packed, found := t.files[file]
	switch {
	case !found:
		return nil, notFoundf("the source has no file %s", file)
	case packed == nil:
		return nil, refuseLink(file)
	}
	data := []byte{}
	for _, block := range packed {
		plain, err := s2.Decode(nil, block)
		if err != nil {
			return nil, err
		}
		data = append(data, plain...)
		if int64(len(data)) > limit {
			return nil, errOverLimit
		}
	}
	return data, nil
}

func refuseLink(name string) error {
	return invalidf(
		"%s is a link, and links are followed only in the --channels folder; replace it with what it points to", name)
}

func (t *memoryTree) stamp(string) string { return t.id }
func (t *memoryTree) close()              {}

// snapshotter is a remote source that is downloaded whole.
type snapshotter interface {
	// latest returns the id of the content, at the cost of at most one request.
	latest(ctx context.Context) (string, error)
	// download returns the content whose id latest has just returned.
	download(ctx context.Context, id string) (*memoryTree, error)
}

// snapshots downloads a remote source only when its id changes.
type snapshots struct {
	remote snapshotter
	base   string

	current *memoryTree
	// refusal is remembered, so that something too large is not downloaded again each interval.
	refusedID string
	obstacle  error
}

func (s *snapshots) open(ctx context.Context, q query) (repository, error) {
	if q.refresh || s.current == nil {
		if err := s.refresh(ctx); err != nil {
			return nil, err
		}
	}
	return newTreeRepository(s.current, s.base, q), nil
}

func (s *snapshots) refresh(ctx context.Context) error {
	id, err := s.remote.latest(ctx)
	switch {
	case err != nil:
		return err
	case s.current != nil && id == s.current.id:
		return nil
	case s.obstacle != nil && id == s.refusedID:
		return s.obstacle
	}
	next, err := s.remote.download(ctx, id)
	if errors.Is(err, ErrInvalid) {
		s.refusedID, s.obstacle = id, err
	}
	if err == nil {
		s.current = next
	}
	return err
}
