package source

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
)

// addArchive unpacks a tar archive into the tree.
func (t *memoryTree) addArchive(archive io.Reader, gzipped bool) error {
	err := t.unpack(archive, gzipped)
	if err != nil && !errors.Is(err, ErrInvalid) {
		return invalidf("a layer is not a complete tar archive (%v); publish it again", err)
	}
	return err
}

func (t *memoryTree) unpack(archive io.Reader, gzipped bool) (err error) {
	if gzipped {
		archive, err = gzip.NewReader(archive)
		if err != nil {
			return err
		}
	}
	// Headers and padding have no declared size, so the stream has a bound of its own.
	const headerAllowance = 64 << 20
	bounded := &io.LimitedReader{R: archive, N: maxUnpackedBytes + headerAllowance - t.streamed}
	allowed := bounded.N
	defer func() { t.streamed += allowed - bounded.N }()
	for reader := tar.NewReader(bounded); err == nil; {
		err = t.addNext(reader)
	}
	switch {
	case bounded.N <= 0:
		return errUnpackedTooLarge
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func (t *memoryTree) addNext(reader *tar.Reader) error {
	header, err := reader.Next()
	if err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		return t.addFile(header.Name, header.Size, reader)
	case tar.TypeDir:
		_, err := t.addEntry(header.Name, true)
		return err
	case tar.TypeXGlobalHeader:
		return nil
	default:
		return t.addLink(header.Name)
	}
}
