package positions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, size int) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "positions"), size)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func both(version uint64) []Range { return []Range{{version, version}, {version, version}} }

// Whatever is evicted and whenever the process restarts, an answer covers everything that was ever recorded.
func TestAnAnswerIsCompleteOrAbsent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "positions")
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(path))
		size := rapid.IntRange(1, 12).Draw(t, "size")
		s, err := Open(path, size)
		must(t, err)
		defer func() { s.Close() }()
		type entry struct {
			key     Key
			version uint64
		}
		all := map[entry][]Range{}
		t.Repeat(map[string]func(*rapid.T){
			"record": func(t *rapid.T) {
				parts := rapid.IntRange(2, 5).Draw(t, "parts")
				e := entry{NewKey(rapid.SampledFrom([]string{"pods", "events"}).Draw(t, "resource"), fmt.Sprint(parts)),
					rapid.Uint64Range(1, 12).Draw(t, "version")}
				ranges := make([]Range, parts)
				for i := range ranges {
					low := rapid.Uint64Range(0, 20).Draw(t, "low")
					ranges[i] = Range{low, low + rapid.Uint64Range(0, 2).Draw(t, "width")}
				}
				must(t, s.Record(e.key, e.version, ranges))
				for i, old := range all[e] {
					ranges[i] = Range{min(old.Low, ranges[i].Low), max(old.High, ranges[i].High)}
				}
				all[e] = ranges
			},
			"restart": func(t *rapid.T) {
				s.Close()
				s, err = Open(path, size)
				must(t, err)
			},
			"": func(t *rapid.T) {
				for e, want := range all {
					got, found := s.Lookup(e.key, e.version, len(want))
					unknown := slices.ContainsFunc(want, func(r Range) bool { return r.Low == 0 })
					if found && (unknown || !slices.Equal(got, want)) || !found && !unknown && 3*len(all) <= size {
						t.Fatalf("version %d: got %v, want %v", e.version, got, want)
					}
				}
			},
		})
	})
}

func TestABusyResourceDoesNotEvictAQuietOnesLastVersion(t *testing.T) {
	s, quiet, busy := open(t, 8), NewKey("quiet"), NewKey("busy")
	must(t, s.Record(quiet, 4, both(4)))
	must(t, s.Record(quiet, 5, both(5)))
	for version := uint64(1000); version < 1100; version++ {
		must(t, s.Record(busy, version, both(version)))
	}
	for version, want := range map[uint64]bool{4: false, 5: true} {
		must(t, s.Record(quiet, version, both(version)))
		if _, found := s.Lookup(quiet, version, 2); found != want {
			t.Errorf("version %d: found is %t", version, found)
		}
	}
}

func TestARestoreOfEtcdResetsTheFloor(t *testing.T) {
	s, key := open(t, 4), NewKey("pods")
	for version := uint64(100); version < 120; version++ {
		must(t, s.Record(key, version, both(version)))
	}
	// Events overtook this list while it was read, which is no restore.
	must(t, s.ForgetIfRestored(key, 118, 117))
	if _, found := s.Lookup(key, 119, 2); !found {
		t.Error("a slow list was taken for a restore")
	}

	// Two lists notice the restore at once.
	before := s.Newest(key)
	for _, version := range []uint64{50, 51} {
		must(t, s.ForgetIfRestored(key, version, before))
		must(t, s.Record(key, version, both(version)))
	}
	for version, want := range map[uint64]bool{50: true, 51: true, 119: false} {
		if _, found := s.Lookup(key, version, 2); found != want {
			t.Errorf("version %d: found is %t", version, found)
		}
	}
}
