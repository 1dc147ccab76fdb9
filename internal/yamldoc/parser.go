package yamldoc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/stagger-operator/stagger/internal/textfile"
)

// parser gives a stream's documents as nodes, within the limits on size.
type parser struct {
	meter   *meter
	decoder *yaml.Decoder
}

func (r *Reader) newParser(stream io.Reader) parser {
	m := &meter{stream: withYAMLEscapes(textfile.NewReader(stream)), reader: r}
	return parser{m, yaml.NewDecoder(m)}
}

// next gives io.EOF after the last document. Any other error is fit to be shown.
func (p parser) next() (*yaml.Node, error) {
	p.meter.bytes, p.meter.separators = 0, 0
	var root yaml.Node
	switch err := p.decoder.Decode(&root); {
	case p.meter.exceeded != nil:
		return nil, p.meter.exceeded
	case err == nil || errors.Is(err, io.EOF):
		return &root, err
	default:
		return nil, errors.New(describeSyntaxError(err))
	}
}

// jsonEscape matches an escaped backslash too, so that what follows one is not taken for an escape.
var jsonEscape = regexp.MustCompile(`\\(?:[\\/]|u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2})`)

// withYAMLEscapes rewrites the escapes of JSON that the YAML parser refuses: surrogate pairs and \/.
// It leaves alone a stream that is not JSON, where the same characters may be plain text.
func withYAMLEscapes(stream io.Reader) io.Reader {
	buffered := bufio.NewReader(stream)
	head, _ := buffered.Peek(buffered.Size()) // a shorter stream gives what it has
	head = bytes.TrimLeft(head, " \t\r\n")
	if len(head) == 0 || (head[0] != '{' && head[0] != '[') {
		return buffered
	}
	text, err := io.ReadAll(io.LimitReader(buffered, maxDocumentBytes+1))
	if err != nil {
		return failingReader{err}
	}
	if json.Valid(text) {
		text = jsonEscape.ReplaceAllFunc(text, asYAMLEscape)
	}
	return io.MultiReader(bytes.NewReader(text), buffered)
}

func asYAMLEscape(escape []byte) []byte {
	var char string
	if json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) != nil || char == `\` {
		return escape
	}
	return fmt.Appendf(nil, `\U%08X`, []rune(char)[0])
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
