package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// unpackCommit returns the files under base of the commit, or annotated tag, with the given id.
func unpackCommit(pack []byte, id, base string) (*memoryTree, error) {
	if err := checkPackSize(pack); err != nil {
		return nil, err
	}
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, bytes.NewReader(pack)); err != nil {
		return nil, err
	}
	hash := plumbing.NewHash(id)
	if tag, err := object.GetTag(objects, hash); err == nil {
		hash = tag.Target
	}
	commit, err := object.GetCommit(objects, hash)
	if err != nil {
		return nil, err
	}
	top, err := commit.Tree()
	if err != nil {
		return nil, err
	}
	if base != "." {
		top, err = top.Tree(base)
		if err != nil {
			return nil, invalidf("the repository has no folder %s; correct source.path", base)
		}
	}
	content := newMemoryTree(id)
	walker := object.NewTreeWalker(top, true, nil)
	defer walker.Close()
	for {
		name, next, err := walker.Next()
		if errors.Is(err, io.EOF) {
			return content, nil
		}
		if err == nil {
			err = addGitEntry(content, objects, path.Join(base, name), next)
		}
		if err != nil {
			return nil, err
		}
	}
}

func addGitEntry(content *memoryTree, objects *memory.Storage, name string, e object.TreeEntry) error {
	switch e.Mode {
	case filemode.Dir:
		_, err := content.addEntry(name, true)
		return err
	case filemode.Symlink, filemode.Submodule:
		return content.addLink(name)
	default:
	}
	blob, err := objects.EncodedObject(plumbing.BlobObject, e.Hash)
	if err != nil {
		return err
	}
	reader, err := blob.Reader()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	return content.addFile(name, blob.Size(), reader)
}

// checkPackSize adds up what a pack would take in memory, before go-git puts it there.
func checkPackSize(pack []byte) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if count > maxEntries {
		return errTooManyEntries
	}
	left := int64(maxUnpackedBytes)
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		left -= header.Length
		if header.Length < 0 || left < 0 {
			return errUnpackedTooLarge
		}
		start := objectStart{left: header.Length}
		if _, _, err := scanner.NextObject(&start); err != nil {
			return err
		}
		if header.Type.IsDelta() {
			left -= start.deltaResultSize()
			if left < 0 {
				return errUnpackedTooLarge
			}
		}
	}
	return nil
}

// objectStart keeps the first bytes of an object, and refuses more than it was declared to have.
type objectStart struct {
	first []byte
	left  int64
}

func (o *objectStart) Write(p []byte) (int, error) {
	o.left -= int64(len(p))
	if o.left < 0 {
		return 0, errOverLimit
	}
	o.first = append(o.first, p[:min(len(p), 2*binary.MaxVarintLen64-len(o.first))]...)
	return len(p), nil
}

// deltaResultSize reads the second of the two sizes that a delta starts with.
func (o *objectStart) deltaResultSize() int64 {
	reader := bytes.NewReader(o.first)
	_, baseErr := binary.ReadUvarint(reader)
	size, err := binary.ReadUvarint(reader)
	if baseErr != nil || err != nil || size > maxUnpackedBytes {
		return maxUnpackedBytes + 1
	}
	return int64(size)
}
