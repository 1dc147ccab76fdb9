// Package positions remembers where each part of a merged watch stood when a client was given a resource version.
//
// Several clients can be given the same version at different positions, so a store must know all that was recorded
// under a version, or refuse to answer. It therefore keeps its records in a file that outlives the process, and
// for each resource a floor: the highest version that it has evicted.
package positions

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
)

// Range says that a client has had a part's events up to some version from Low to High. A Low of 0 means that
// nothing is known.
type Range struct{ Low, High uint64 }

// Key stands for a resource, and the selectors and parts with which it is read.
type Key struct{ resource, selection uint64 }

// NewKey makes a key. Versions must be comparable among all keys of one resource.
func NewKey(resource string, selection ...string) Key {
	return Key{resource: digest(resource), selection: digest(selection...)}
}

func digest(texts ...string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return binary.LittleEndian.Uint64(sum[:])
}

// Store is a ring of records with a fixed size. It is safe for concurrent use.
type Store struct {
	mu        sync.Mutex
	file      *file
	ring      []record
	next      int
	sequence  uint64
	resources map[uint64]*resource
}

// partsPerRecord suits the two namespaces. More parts take several records.
const partsPerRecord = 2

type recordID struct {
	// version is 0 in an unused record.
	version, resource, selection uint64
}

type record struct {
	recordID
	ranges [partsPerRecord]Range
	// sequence tells, after a restart, where the ring goes on.
	sequence uint64
}

type resource struct {
	// index is the place of the floor in the file.
	index         int
	floor, newest uint64
}

// Open reads the store at path, or creates it with room for size records.
func Open(path string, size int) (*Store, error) {
	s := &Store{ring: make([]record, size), resources: map[uint64]*resource{}}
	var err error
	s.file, err = openFile(path, size)
	if err != nil {
		return nil, err
	}
	err = s.file.read(s.ring, func(id, floor uint64) {
		s.resources[id] = &resource{index: len(s.resources), floor: floor, newest: floor}
	})
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	for i, r := range s.ring {
		if known := s.resources[r.resource]; known != nil {
			known.newest = max(known.newest, r.version)
		}
		if r.sequence > s.sequence {
			s.sequence, s.next = r.sequence, (i+1)%size
		}
	}
	return s, nil
}

// Close closes the file. Nothing is lost without it.
func (s *Store) Close() error { return s.file.Close() }

// Record notes that a client is about to get version while its parts stand at ranges.
// If it fails, the client must not get the version.
func (s *Store) Record(key Key, version uint64, ranges []Range) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.resources[key.resource]
	if known == nil {
		known = &resource{index: len(s.resources)}
		if err := s.file.writeFloor(known.index, key.resource, 0); err != nil {
			return err
		}
		s.resources[key.resource] = known
	}
	if version <= known.floor {
		return nil
	}
	known.newest = max(known.newest, version)
	id := recordID{version, key.resource, key.selection}
	for chunk := range slices.Chunk(ranges, partsPerRecord) {
		r := record{recordID: id}
		copy(r.ranges[:], chunk)
		if err := s.put(r); err != nil {
			return err
		}
		id.selection++
	}
	return nil
}

// Lookup returns, for each part, a range that holds the position of every client that was given version.
// It returns false if it cannot vouch for that.
func (s *Store) Lookup(key Key, version uint64, parts int) ([]Range, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.resources[key.resource]; known == nil || version <= known.floor {
		return nil, false
	}
	var ranges []Range
	for id := (recordID{version, key.resource, key.selection}); len(ranges) < parts; id.selection++ {
		i := s.find(id)
		if i < 0 {
			return nil, false
		}
		ranges = append(ranges, s.ring[i].ranges[:min(partsPerRecord, parts-len(ranges))]...)
	}
	if slices.ContainsFunc(ranges, func(r Range) bool { return r.Low == 0 }) {
		return nil, false
	}
	return ranges, true
}

// Newest returns the highest version that has been recorded for the key's resource.
func (s *Store) Newest(key Key) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.resources[key.resource]; known != nil {
		return known.newest
	}
	return 0
}

// ForgetIfRestored takes the version of a consistent read, and what Newest returned before that read began. If the
// version is lower, etcd was restored from a backup, and all that is known about the resource is dropped.
func (s *Store) ForgetIfRestored(key Key, version, newestBefore uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.resources[key.resource]
	// If newest has fallen meanwhile, another read has noticed the restore, and the records are from after it.
	if known == nil || version == 0 || version >= newestBefore || known.newest < newestBefore {
		return nil
	}
	for i := range s.ring {
		if s.ring[i].resource == key.resource {
			if err := s.write(i, record{}); err != nil {
				return err
			}
		}
	}
	if err := s.file.writeFloor(known.index, key.resource, 0); err != nil {
		return err
	}
	known.floor, known.newest = 0, 0
	return nil
}

// find searches the whole ring, which takes some microseconds and saves the memory of an index.
func (s *Store) find(id recordID) int {
	for i := range s.ring {
		if s.ring[i].version == id.version && s.ring[i].recordID == id {
			return i
		}
	}
	return -1
}

func (s *Store) put(r record) error {
	if i := s.find(r.recordID); i >= 0 {
		for part, old := range s.ring[i].ranges {
			r.ranges[part] = Range{min(old.Low, r.ranges[part].Low), max(old.High, r.ranges[part].High)}
		}
		r.sequence = s.ring[i].sequence
		return s.write(i, r)
	}
	i, err := s.evict()
	if err != nil {
		return err
	}
	s.sequence++
	r.sequence = s.sequence
	return s.write(i, r)
}

// evict returns a place in the ring that may be overwritten. As far as it can, it spares each resource's newest
// version: while nothing is written, every list has that version, and no watch could follow if it were the floor.
func (s *Store) evict() (int, error) {
	for spared := 0; ; spared++ {
		i := s.next
		s.next = (i + 1) % len(s.ring)
		old := s.ring[i]
		known := s.resources[old.resource]
		if known == nil || old.version <= known.floor {
			return i, nil
		}
		if old.version == known.newest && spared < len(s.ring) {
			continue
		}
		if err := s.file.writeFloor(known.index, old.resource, old.version); err != nil {
			return 0, err
		}
		known.floor = old.version
		return i, nil
	}
}

func (s *Store) write(i int, r record) error {
	if err := s.file.writeRecord(i, r); err != nil {
		return err
	}
	s.ring[i] = r
	return nil
}
