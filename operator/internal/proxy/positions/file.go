package positions

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// Both sizes divide a page, so that a process that is killed leaves no entry half written.
const (
	recordSize = 64
	floorSize  = 16
)

// file holds the ring, and after it one floor for each resource. It is never synced: it has to outlive only the
// process, because the clients end with the pod.
type file struct {
	*os.File
	floorsAt int64
}

func openFile(path string, records int) (*file, error) {
	opened, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened, floorsAt: int64(records) * recordSize}
	info, err := f.Stat()
	if err == nil && info.Size() < f.floorsAt {
		err = f.Truncate(f.floorsAt)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func (f *file) read(ring []record, floor func(resource, version uint64)) error {
	in := bufio.NewReader(f)
	for i := range ring {
		if err := readWords(in, ring[i].words()); err != nil {
			return err
		}
	}
	for {
		var resource, version uint64
		if err := readWords(in, []*uint64{&resource, &version}); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		floor(resource, version)
	}
}

func (f *file) writeRecord(index int, r record) error {
	return f.writeWords(int64(index)*recordSize, r.words())
}

func (f *file) writeFloor(index int, resource, version uint64) error {
	return f.writeWords(f.floorsAt+int64(index)*floorSize, []*uint64{&resource, &version})
}

func (r *record) words() []*uint64 {
	return []*uint64{&r.version, &r.resource, &r.selection, &r.sequence,
		&r.ranges[0].Low, &r.ranges[0].High, &r.ranges[1].Low, &r.ranges[1].High}
}

func (f *file) writeWords(offset int64, words []*uint64) error {
	data := make([]byte, 0, recordSize)
	for _, word := range words {
		data = binary.LittleEndian.AppendUint64(data, *word)
	}
	_, err := f.WriteAt(data, offset)
	return err
}

func readWords(in *bufio.Reader, words []*uint64) error {
	data, err := in.Peek(8 * len(words))
	if err != nil {
		return err
	}
	for i, word := range words {
		*word = binary.LittleEndian.Uint64(data[8*i:])
	}
	_, err = in.Discard(len(data))
	return err
}
