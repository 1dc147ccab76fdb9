// Package textfile decodes what people save in an editor: UTF-8, or UTF-16 with a byte order mark.
// Use it only where content is known to be text, since a binary file may begin like such a mark.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives UTF-8 without a byte order mark.
func Decode[T string | []byte](content T) T {
	// The decoder replaces what it cannot read, and so never fails.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(content))
	return T(text)
}

// NewReader is Decode for a stream.
func NewReader(stream io.Reader) io.Reader {
	return transform.NewReader(stream, unicode.BOMOverride(transform.Nop))
}
