package source

import (
	"errors"
	"io"
	"time"
)

// These limits are stated in docs/reference.md.
const (
	maxChannelBytes  = 1 << 20
	maxPackageBytes  = 64 << 20
	maxPackageFiles  = 10_000
	maxDownloadBytes = 128 << 20
	maxUnpackedBytes = 256 << 20
	maxEntries       = 100_000

	maxChartBytes    = 32 << 20
	maxIndexBytes    = 256 << 20
	maxIndexEntries  = 200_000
	maxChartVersions = 2000
	// Each of these costs a request or two.
	maxShortTags      = 100
	maxIndexManifests = 32

	maxSignatures             = 64
	maxSignatureBytes         = 256 << 10
	maxSignatureManifestBytes = 4 << 20

	answerTimeout = 30 * time.Second
	readTimeout   = 3 * time.Minute
)

var (
	errChannelTooLarge = invalidf("the file is larger than %d MiB; remove old entries", maxChannelBytes>>20)
	errPackageTooLarge = invalidf("the package is larger than %d MiB; leave files out with source.files",
		maxPackageBytes>>20)
	errTooManyFiles = invalidf(
		"the package has more than %d files; merge them, or leave some out with source.files", maxPackageFiles)
	errDownloadTooLarge = invalidf(
		"the source is a download of more than %d MiB; remove old versions, or give the channels a source of their own",
		maxDownloadBytes>>20)
	errUnpackedTooLarge = invalidf(
		"the source unpacks to more than %d MiB; remove old versions, or give the channels a source of their own",
		maxUnpackedBytes>>20)
	errChartTooLarge = invalidf("the chart's archive is larger than %d MiB", maxChartBytes>>20)
	errIndexTooLarge = invalidf(
		"the repository's index is larger than %d MiB; mirror the chart to a repository or registry of its own",
		maxIndexBytes>>20)
	errIndexEntryTooLarge = invalidf("the repository's index has an entry of more than %d MiB; check source.url",
		maxIndexPartBytes>>20)
	errTooManyVersions = invalidf("the repository lists more than %d versions of the chart; remove old ones",
		maxIndexEntries)
	errTooManySignatures = invalidf(
		"it has more than %d signatures; delete old ones with cosign clean, and sign it again", maxSignatures)
	errTooManyEntries = invalidf(
		"the source has more than %d entries; remove old versions, or give the channels a source of their own",
		maxEntries)
)

// errOverLimit is for the caller to replace with the limit's own error.
var errOverLimit = errors.New("over the limit")

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, errOverLimit
	}
	return data, err
}

// boundedAnswer ends a download at the limit. It also reports why a read failed, which the Git
// library's errors lose.
type boundedAnswer struct {
	io.ReadCloser
	failed func(error)
	bytes  int64
}

func (b *boundedAnswer) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes += int64(n)
	if b.bytes > maxDownloadBytes {
		err = errDownloadTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.failed(err)
	}
	return n, err
}

// readPackage reads the files of a version within the package's limits.
func readPackage(names []string, read func(name string, limit int64) ([]byte, error)) (map[string]string, error) {
	if len(names) > maxPackageFiles {
		return nil, errTooManyFiles
	}
	files := make(map[string]string, len(names))
	left := int64(maxPackageBytes)
	for _, name := range names {
		data, err := read(name, left)
		if errors.Is(err, errOverLimit) {
			return nil, errPackageTooLarge
		}
		if err != nil {
			return nil, err
		}
		left -= int64(len(data))
		files[name] = string(data)
	}
	return files, nil
}
