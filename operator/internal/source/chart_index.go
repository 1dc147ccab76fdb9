package source

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/stagger-operator/stagger/internal/yamldoc"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxIndexPartBytes bounds what is parsed at once: a small index, or one entry of a large one.
const maxIndexPartBytes = 1 << 20

var errNotAnIndex = invalidf("%s is not the index of a chart repository; check source.url", indexFile)

type index struct {
	Entries map[string][]chartEntry `json:"entries"`
}

// readIndex returns the entries of one chart. Parsing takes many times the memory of the text, and
// public indexes have tens of megabytes, so a large one is cut into entries as it arrives.
func readIndex(body io.Reader, chart string) ([]chartEntry, error) {
	reader := bufio.NewReaderSize(transform.NewReader(body, unicode.BOMOverride(transform.Nop)), maxIndexPartBytes)
	start, err := reader.Peek(maxIndexPartBytes)
	switch {
	case errors.Is(err, io.EOF):
		var whole index
		if err := decodeIndexPart(start, &whole); err != nil {
			return nil, err
		}
		if whole.Entries == nil {
			return nil, errNotAnIndex
		}
		return whole.Entries[chart], nil
	case err != nil:
		return nil, err
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")):
		return scanJSONIndex(reader, chart)
	}
	return scanYAMLIndex(reader, chart)
}

func decodeIndexPart(text []byte, into any) error {
	value, err := yamldoc.Value(string(text), into)
	if err != nil {
		return invalidf("%s is not the index of a chart repository (%v); check source.url", indexFile, err)
	}
	data, err := json.Marshal(value)
	if err != nil || json.Unmarshal(data, into) != nil {
		return errNotAnIndex
	}
	return nil
}

// scanYAMLIndex goes by indentation, which is enough for the block style that tools write.
func scanYAMLIndex(body io.Reader, chart string) (found []chartEntry, _ error) {
	var (
		sawEntries, inEntries, inChart bool
		chartIndent, itemIndent        = -1, -1
		item                           []byte
	)
	endItem := func() error {
		var entries []chartEntry
		if len(item) > 0 {
			if err := decodeIndexPart(item, &entries); err != nil {
				return err
			}
		}
		found, item = append(found, entries...), item[:0]
		if len(found) > maxIndexEntries {
			return errTooManyVersions
		}
		return nil
	}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxIndexPartBytes)
	for lines.Scan() {
		line := lines.Bytes()
		text := bytes.TrimLeft(line, " ")
		indent := len(line) - len(text)
		startsItem := bytes.HasPrefix(text, []byte("- ")) || string(text) == "-"
		switch {
		case len(bytes.TrimSpace(text)) == 0 || text[0] == '#' || text[0] == '\'' && indent == 0:
			// Neither a comment nor the closing quote of a text says anything about the structure.
		case indent == 0:
			inEntries, inChart = keyOf(text) == "entries", false
			sawEntries = sawEntries || inEntries
		case inEntries && (chartIndent < 0 || indent == chartIndent) && !startsItem:
			chartIndent, inChart = indent, keyOf(text) == chart
			continue
		case inChart && startsItem && (itemIndent < 0 || indent == itemIndent):
			if err := endItem(); err != nil {
				return nil, err
			}
			itemIndent = indent
		}
		if inChart && itemIndent >= 0 {
			item = append(append(item, line...), '\n')
			if len(item) > maxIndexPartBytes {
				return nil, errIndexEntryTooLarge
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, errIndexEntryTooLarge
	case err != nil:
		return nil, err
	case !sawEntries:
		return nil, errNotAnIndex
	}
	err := endItem()
	return found, err
}

func keyOf(line []byte) string {
	key, _, _ := bytes.Cut(line, []byte(":"))
	return strings.Trim(string(key), `"' `)
}

// scanJSONIndex reads what helm repo index --json writes.
func scanJSONIndex(body io.Reader, chart string) (found []chartEntry, _ error) {
	decoder := json.NewDecoder(body)
	skip := func() error { return decoder.Decode(new(json.RawMessage)) }
	// each calls next for every member of the object or list that comes now.
	each := func(opening json.Delim, next func(key any) error) error {
		if token, err := decoder.Token(); err != nil || token == nil {
			return err
		} else if token != opening {
			return errNotAnIndex
		}
		for decoder.More() {
			var key any
			var err error
			if opening == '{' {
				key, err = decoder.Token()
			}
			if err == nil {
				err = next(key)
			}
			if err != nil {
				return err
			}
		}
		_, err := decoder.Token()
		return err
	}
	err := each('{', func(field any) error {
		if field != "entries" {
			return skip()
		}
		return each('{', func(name any) error {
			return each('[', func(any) error {
				if name != chart {
					return skip()
				}
				found = append(found, chartEntry{})
				if len(found) > maxIndexEntries {
					return errTooManyVersions
				}
				return decoder.Decode(&found[len(found)-1])
			})
		})
	})
	_, malformed := errors.AsType[*json.SyntaxError](err)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); malformed || mistyped {
		return nil, errNotAnIndex
	}
	return found, err
}
