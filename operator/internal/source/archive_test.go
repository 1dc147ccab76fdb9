package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/allocation"
)

// archiveOf returns a gzipped tar archive of files, followed by headers without content.
func archiveOf(t testing.TB, files map[string]string, headers ...*tar.Header) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	must(t, err)
	writer := tar.NewWriter(zipper)
	for name, content := range files {
		must(t, writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
		_, err := io.WriteString(writer, content)
		must(t, err)
	}
	for _, header := range headers {
		must(t, writer.WriteHeader(header))
	}
	_ = writer.Close() // It fails where a header promises content, as some tests want.
	must(t, zipper.Close())
	return packed.Bytes()
}

// refusedArchives are keyed by words of their refusal.
func refusedArchives(t testing.TB) map[string][]byte {
	bomb, zeros := map[string]string{}, strings.Repeat("\x00", 60<<20)
	for i := range 5 {
		bomb[strconv.Itoa(i)] = zeros
	}
	tooMany := make([]*tar.Header, maxEntries+1)
	for i := range tooMany {
		tooMany[i] = &tar.Header{Name: "a"}
	}
	return map[string][]byte{
		`"a/../../b" leaves the source`: archiveOf(t, map[string]string{"a/../../b": ""}),
		`"/b" leaves the source`:        archiveOf(t, map[string]string{"/b": ""}),
		"unpacks to more than 256 MiB":  archiveOf(t, bomb),
		"more than 100000 entries":      archiveOf(t, nil, tooMany...),
		"archive (unexpected EOF)":      archiveOf(t, nil, &tar.Header{Name: "a", Size: maxPackageBytes}),
		"invalid header":                []byte("this is not an archive"),
	}
}

func TestArchivesAreRefusedUnderAMemoryCap(t *testing.T) {
	const capMiB = 48
	for want, archive := range refusedArchives(t) {
		var err error
		spent := allocation.MiB(func() { err = newMemoryTree("").addArchive(bytes.NewReader(archive), true) })
		if spent > capMiB && !allocation.Inflated() {
			t.Errorf("%s: %d MiB were allocated, want at most %d", want, spent, capMiB)
		}
		wantError(t, err, ErrInvalid, want)
	}
}

func BenchmarkObstacle(b *testing.B) {
	for name, archive := range refusedArchives(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if newMemoryTree("").addArchive(bytes.NewReader(archive), true) == nil {
					b.Fatal("it was read")
				}
			}
		})
	}
}

func TestAFileOfSeveralBlocksIsReadWhole(t *testing.T) {
	text, content := strings.Repeat("0123456", blockSize/3), newMemoryTree("")
	must(t, content.addFile("a", int64(len(text)), strings.NewReader(text)))
	if data, err := content.read("a", int64(len(text))); err != nil || string(data) != text {
		t.Errorf("got %d of %d bytes, %v", len(data), len(text), err)
	}
	if _, err := content.read("a", int64(len(text))-1); !errors.Is(err, errOverLimit) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAPackageWithALinkIsRefusedNotThinned(t *testing.T) {
	content := newMemoryTree("")
	must(t, content.addArchive(bytes.NewReader(archiveOf(t, with(layout, "packages/example/1.0.0/empty.json", ""),
		&tar.Header{Typeflag: tar.TypeSymlink, Name: "packages/example/1.0.0/crds", Linkname: "../../../crds"})), true))
	load := func(patterns ...string) (map[string]string, error) {
		return newTreeRepository(content, ".", query{patterns: patterns}).LoadManifest(t.Context(), "example", "1.0.0")
	}
	_, err := load("*.yaml", "crds/*.yaml")
	wantError(t, err, ErrInvalid, "crds is a link")
	if files, err := load(defaultPatterns...); err != nil || len(files) != 2 {
		t.Errorf("got %q, %v", files, err)
	}
}

func FuzzArchive(f *testing.F) {
	for _, files := range []map[string]string{layout, {"a": "", "a/b": ""}, {`..\a`: ""}} {
		unzipped, err := gzip.NewReader(bytes.NewReader(archiveOf(f, files)))
		must(f, err)
		seed, err := io.ReadAll(unzipped)
		must(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		content := newMemoryTree("")
		if err := content.addArchive(bytes.NewReader(archive), false); err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatalf("not marked as invalid: %v", err)
		}
		for name := range content.files {
			_, err := content.read(name, maxPackageBytes)
			if !fs.ValidPath(name) || (err != nil && !errors.Is(err, ErrInvalid)) {
				t.Fatalf("%q: %v", name, err)
			}
		}
	})
}
