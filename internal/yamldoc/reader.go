// Package yamldoc reads the YAML and JSON that people write, for every part of Stagger.
//
// It uses go.yaml.in/yaml to parse, but splits streams and converts nodes by hand, because the stock
// readers have three faults that would reach users:
//
//   - They have no limits. Here size, aliases and nesting are bounded, so that one package cannot
//     use up the operator's memory.
//   - They drop some malformed documents without an error, and Stagger would then prune the objects
//     of those documents. Here every document is either read or refused.
//   - They read an unquoted 1.10 as the number 1.1. Here the Go type that a value is meant for
//     decides how a scalar is read, so it stays "1.10".
//
// Errors give a line and never quote a value, because the document may be a Secret.
package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Reader splits streams into documents. All that it reads shares one budget for aliases and one
// for nodes, so that many small files cannot add up to a bomb. The zero value is ready to use.
type Reader struct {
	aliasBytes, separators int
}

// Document is one mapping of a stream.
type Document struct {
	// Where names the document within its stream, such as "document 2".
	Where string

	node   *yaml.Node
	reader *Reader
}

// Documents yields the documents of a stream in UTF-8, or in UTF-16 with a byte order mark. It
// skips empty ones, yields the items of a List in its place, and stops at the first error.
func (r *Reader) Documents(stream io.Reader) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		parser := r.newParser(stream)
		for number := 1; ; number++ {
			where := fmt.Sprintf("document %d", number)
			root, err := parser.next()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Document{}, fmt.Errorf("%s: %w", where, err))
				}
				return
			}
			if len(root.Content) > 0 && !r.yieldFlattened(root.Content[0], where, yield) {
				return
			}
		}
	}
}

func (r *Reader) yieldFlattened(node *yaml.Node, where string, yield func(Document, error) bool) bool {
	if isNull(node) {
		return true
	}
	if node.Kind != yaml.MappingNode {
		yield(Document{}, fmt.Errorf("%s: line %d: expected keys and values (\"key: value\")", where, node.Line))
		return false
	}
	document := Document{Where: where, node: node, reader: r}
	items := document.listItems()
	if items == nil {
		if err := checkObjectSize(node); err != nil {
			yield(Document{}, fmt.Errorf("%s: %w", where, err))
			return false
		}
		return yield(document, nil)
	}
	for i, item := range items.Content {
		if !r.yieldFlattened(item, fmt.Sprintf("%s, item %d", where, i+1), yield) {
			return false
		}
	}
	return true
}

// listItems returns nil unless the document is a List. An AllowList with a name is an object.
func (d Document) listItems() *yaml.Node {
	kind, items, metadata := d.Text("kind"), child(d.node, "items"), child(d.node, "metadata")
	named := metadata != nil && child(metadata, "name") != nil
	isList := kind == "List" || (strings.HasSuffix(kind, "List") && !named)
	if !isList || items == nil || (items.Kind != yaml.SequenceNode && !isNull(items)) {
		return nil
	}
	return items
}

func describeSyntaxError(err error) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "unknown anchor"):
		// The parser's own message quotes the text, which may be a password that starts with *.
		return "a value starts with * but names no anchor; put it in quotes"
	case strings.Contains(message, "UTF-"), strings.Contains(message, "control characters"):
		return message + "; save the file as UTF-8 text"
	case strings.Contains(message, "cannot start any token"):
		return message + "; indent with spaces, not tabs, quote a value that starts with @ or %, " +
			"and remove any ``` lines"
	case strings.Contains(message, "mapping values are not allowed"):
		return "not valid YAML: " + message + "; check the indentation, and that each key above has a plain " +
			"space after its colon"
	case strings.Contains(message, "did not find expected ','"):
		return "not valid YAML: " + message + "; between { } or [ ], a value with a placeholder needs quotes"
	}
	return "not valid YAML: " + message
}

// Text returns the scalar under a top-level key as it was written, or "".
func (d Document) Text(key string) string {
	if node := child(d.node, key); node != nil && node.Kind == yaml.ScalarNode && !isNull(node) {
		return node.Value
	}
	return ""
}

// Require is Text for a key that must be there.
func (d Document) Require(key string) (string, error) {
	if text := d.Text(key); text != "" {
		return text, nil
	}
	for i := 0; i < len(d.node.Content); i += 2 {
		if found := d.node.Content[i]; found.Value != key && strings.EqualFold(found.Value, key) {
			return "", fmt.Errorf("line %d: write %q, not %q", found.Line, key, found.Value)
		}
	}
	return "", fmt.Errorf("line %d: it has no %s", d.node.Line, key)
}

// Map returns the document as JSON values. Fields that the type of like has are read as that type
// wants them; the others as kubectl reads them. like may be nil.
func (d Document) Map(like any) (map[string]any, error) {
	return (&converter{reader: d.reader}).mapping(d.node, shapeOf(reflect.TypeOf(like)))
}

// Decode fills the struct that into points to, and refuses a field that it does not have.
func (d Document) Decode(into any) error {
	fields, err := (&converter{reader: d.reader, strict: true}).mapping(d.node, shapeOf(reflect.TypeOf(into)))
	if err != nil {
		return err
	}
	data, err := kjson.Marshal(fields)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, into)
}

// Value reads a text that holds one document of any form. Where it is a mapping, like guides the
// reading as in Document.Map.
func Value(text string, like any) (any, error) {
	reader := &Reader{}
	nodes, err := reader.Nodes(text)
	switch {
	case len(nodes) == 0:
		return nil, err
	case len(nodes) > 1:
		return nil, fmt.Errorf("line %d: a second document begins; only one is allowed here", nodes[1].line)
	}
	return reader.Read(nodes[0], like)
}

// Node is a parsed document of any form.
type Node struct {
	content *yaml.Node
	line    int
}

// Nodes parses a text whose documents may have any form, such as a patch, and skips empty ones.
func (r *Reader) Nodes(text string) (nodes []Node, _ error) {
	parser := r.newParser(strings.NewReader(text))
	for {
		root, err := parser.next()
		switch {
		case errors.Is(err, io.EOF):
			return nodes, nil
		case err != nil:
			return nil, err
		case len(root.Content) > 0 && !isNull(root.Content[0]):
			nodes = append(nodes, Node{root.Content[0], root.Line})
		}
	}
}

// Read is Value for a parsed document. Several Readers may read one Node at once.
func (r *Reader) Read(node Node, like any) (any, error) {
	return (&converter{reader: r}).value(node.content, reflect.TypeOf(like))
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
