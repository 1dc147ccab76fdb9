// Package jsonscan walks through a stream of JSON in constant memory, and copies values on without decoding them.
// encoding/json cannot do that: its Decoder holds each token whole, and one string of an object may have a megabyte.
//
// The input comes from an API server, so the scanner finds where values end, and does not validate what it skips.
package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxString is the longest string, as written in JSON, that String and Object decode.
const maxString = 256

// ErrTooLarge means that a value exceeds the limit given to Raw.
var ErrTooLarge = errors.New("a JSON value is too large")

// Scanner reads values from a stream. After an error it is of no further use.
type Scanner struct {
	source io.Reader
	// buffer[next:] has been read from the source, and not yet scanned.
	buffer []byte
	next   int
	// tee gets what is scanned during Tee. It has yet to get buffer[teeFrom:next].
	tee     io.Writer
	teeFrom int
	// text is the string that was read last, with its quotes, or its beginning if it is too long.
	text []byte
}

// New returns a scanner that reads up to size bytes at a time.
func New(source io.Reader, size int) *Scanner {
	return &Scanner{source: source, buffer: make([]byte, 0, size)}
}

// Await blocks until the next value begins. If the stream ends before that, it returns io.ErrUnexpectedEOF.
func (s *Scanner) Await() error {
	_, err := s.peek()
	return err
}

// Object reads an object or null. It calls member for each key, and member must read the value.
// A key of more than 256 bytes is given as the empty string.
func (s *Scanner) Object(member func(key string) error) error {
	return s.sequence('{', '}', func() error {
		key, err := s.String()
		if err != nil {
			return err
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		return member(key)
	})
}

// Array reads an array or null. It calls element for each value, and element must read it.
func (s *Scanner) Array(element func() error) error { return s.sequence('[', ']', element) }

// String reads a string. One of more than 256 bytes is given as the empty string.
func (s *Scanner) String() (string, error) {
	if err := s.expect('"'); err != nil {
		return "", err
	}
	s.text = append(s.text[:0], '"')
	if err := s.finishString(true); err != nil || len(s.text) > maxString {
		return "", err
	}
	if bytes.IndexByte(s.text, '\\') < 0 {
		return string(s.text[1 : len(s.text)-1]), nil
	}
	var decoded string
	err := json.Unmarshal(s.text, &decoded)
	return decoded, err
}

// Skip reads any value.
func (s *Scanner) Skip() error {
	first, err := s.peek()
	if err != nil {
		return err
	}
	switch first {
	case '"':
		s.next++
		return s.finishString(false)
	case '{', '[':
		return s.skipNested()
	case '}', ']', ',', ':':
		return fmt.Errorf("found %q where a JSON value should begin", first)
	}
	return s.skipLiteral()
}

// Tee calls read, which must read one value, and copies that value to w as it goes. Calls cannot be nested.
// The value's last byte is written only after read has returned without an error, if it is an object or an array.
func (s *Scanner) Tee(w io.Writer, read func() error) error {
	if err := s.Await(); err != nil {
		return err
	}
	s.tee, s.teeFrom = w, s.next
	err := read()
	s.tee = nil
	if err == nil {
		_, err = w.Write(s.buffer[s.teeFrom:s.next])
	}
	return err
}

// Raw reads any value of at most limit bytes, and returns it as it was written.
func (s *Scanner) Raw(limit int) ([]byte, error) {
	raw := limitedBuffer{limit: limit}
	err := s.Tee(&raw, s.Skip)
	return raw.data, err
}

func (s *Scanner) sequence(opening, closing byte, item func() error) error {
	first, err := s.peek()
	if err != nil {
		return err
	}
	if first == 'n' {
		return s.skipLiteral()
	}
	if err := s.expect(opening); err != nil {
		return err
	}
	for count := 0; ; count++ {
		next, err := s.peek()
		if err != nil {
			return err
		}
		if next == closing {
			s.next++
			return nil
		}
		if count > 0 {
			if err := s.expect(','); err != nil {
				return err
			}
		}
		if err := item(); err != nil {
			return err
		}
	}
}

func (s *Scanner) skipNested() error {
	for depth := 0; ; {
		if err := s.fill(); err != nil {
			return err
		}
		s.next++
		switch s.buffer[s.next-1] {
		case '"':
			if err := s.finishString(false); err != nil {
				return err
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return nil
			}
		}
	}
}

// skipLiteral reads a number, true, false or null. These never end a stream, since they are inside an object.
func (s *Scanner) skipLiteral() error {
	for ; ; s.next++ {
		if err := s.fill(); err != nil {
			return err
		}
		if c := s.buffer[s.next]; c == ',' || c == '}' || c == ']' || isSpace(c) {
			return nil
		}
	}
}

// finishString reads what follows a string's opening quote. With keep, it adds the beginning of that to s.text.
func (s *Scanner) finishString(keep bool) error {
	for escaped, closed := false, false; !closed; {
		if err := s.fill(); err != nil {
			return err
		}
		unread := s.buffer[s.next:]
		// A quote closes the string unless an odd number of backslashes comes before it.
		text, _, found := bytes.Cut(unread, []byte{'"'})
		backslashes := len(text) - len(bytes.TrimRight(text, `\`))
		escaped = (backslashes%2 == 1) != (escaped && backslashes == len(text))
		n := len(text)
		if found {
			n, closed, escaped = n+1, !escaped, false
		}
		if keep {
			s.text = append(s.text, unread[:min(n, maxString+1-len(s.text))]...)
		}
		s.next += n
	}
	return nil
}

func (s *Scanner) expect(want byte) error {
	found, err := s.peek()
	if err != nil {
		return err
	}
	if found != want {
		return fmt.Errorf("found %q in JSON where %q should be", found, want)
	}
	s.next++
	return nil
}

// peek skips white space, and returns the next byte without consuming it.
func (s *Scanner) peek() (byte, error) {
	for ; ; s.next++ {
		if err := s.fill(); err != nil {
			return 0, err
		}
		if c := s.buffer[s.next]; !isSpace(c) {
			return c, nil
		}
	}
}

// fill makes sure that there is a byte to scan.
func (s *Scanner) fill() error {
	if s.next < len(s.buffer) {
		return nil
	}
	return s.refill()
}

func (s *Scanner) refill() error {
	if s.tee != nil {
		if _, err := s.tee.Write(s.buffer[s.teeFrom:]); err != nil {
			return err
		}
	}
	n, err := io.ReadAtLeast(s.source, s.buffer[:cap(s.buffer)], 1)
	s.buffer, s.next, s.teeFrom = s.buffer[:n], 0, 0
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

type limitedBuffer struct {
	data  []byte
	limit int
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.limit {
		return 0, ErrTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
