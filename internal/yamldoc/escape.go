package yamldoc

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// CannotHold reports whether a YAML parser refuses a character that JSON allows in a string, or reads
// it as a space.
func CannotHold(char rune) bool {
	return (char >= 0x7f && char <= 0x9f) || char == 0xfffe || char == 0xffff
}

// needsEscape adds those that YAML reads differently in some places only: two kinds of line break, and
// the byte order mark.
func needsEscape(char rune) bool {
	return CannotHold(char) || char == 0x2028 || char == 0x2029 || char == 0xfeff
}

// EscapeJSON makes JSON mean the same to a YAML parser, such as the API server's for an apply.
func EscapeJSON(data []byte) []byte {
	var escaped []byte
	for {
		i := bytes.IndexFunc(data, needsEscape)
		switch {
		case i < 0 && escaped == nil:
			return data
		case i < 0:
			return append(escaped, data...)
		}
		char, size := utf8.DecodeRune(data[i:])
		escaped, data = fmt.Appendf(append(escaped, data[:i]...), `\u%04x`, char), data[i+size:]
	}
}
