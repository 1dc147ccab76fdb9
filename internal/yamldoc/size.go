package yamldoc

import (
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// These limits are stated in docs/reference.md.
const (
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes = 3 << 20
	// maxDocumentBytes leaves room for indentation, and for a List of many objects.
	maxDocumentBytes = 16 << 20
	// The parser holds a whole document at about 200 bytes a node, and two bytes of text can make
	// two nodes. No node comes without a separator, so counting those bounds it before it is spent.
	maxDocumentSeparators = 500_000
	maxTotalSeparators    = 4_000_000
)

const splitCure = "write a List's items as documents of their own, with --- between them"

var (
	errDocumentTooLarge = fmt.Errorf("it is larger than %d MiB; %s", maxDocumentBytes>>20, splitCure)
	errDocumentTooDense = fmt.Errorf("it has more than %d separators (, : - ? [ {); %s",
		maxDocumentSeparators, splitCure)
	errTotalTooDense = fmt.Errorf("the files have more than %d separators (, : - ? [ {) in all; leave some out",
		maxTotalSeparators)
)

// meter stops the parser within a document that is too large. The parser reads a few hundred
// bytes ahead, which count towards the document before.
type meter struct {
	stream io.Reader
	reader *Reader

	bytes, separators int
	exceeded          error
}

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.stream.Read(buffer)
	m.bytes += n
	for _, char := range buffer[:n] {
		switch char {
		case ',', ':', '-', '?', '[', '{':
			m.separators++
			m.reader.separators++
		}
	}
	switch {
	case m.bytes > maxDocumentBytes:
		m.exceeded = errDocumentTooLarge
	case m.separators > maxDocumentSeparators:
		m.exceeded = errDocumentTooDense
	case m.reader.separators > maxTotalSeparators:
		m.exceeded = errTotalTooDense
	default:
		return n, err
	}
	return 0, m.exceeded
}

// checkObjectSize leaves out what aliases expand to, which has a limit of its own.
func checkObjectSize(node *yaml.Node) error {
	if textBytes(node) > maxObjectBytes {
		return fmt.Errorf("line %d: the object is larger than %d MiB, which no API server takes; split it",
			node.Line, maxObjectBytes>>20)
	}
	return nil
}

func textBytes(node *yaml.Node) int {
	sum := len(node.Value)
	for _, part := range node.Content {
		sum += textBytes(part)
	}
	return sum
}
