package merge

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/proxy/jsonscan"
)

const (
	listBuffer = 16 << 10
	// maxListField bounds what a list has beside its items, such as a Table's columns.
	maxListField = 1 << 20
)

// listWriter joins lists or Tables into one. The other fields are those of the first. The metadata comes last,
// as in a list of custom resources, because only then is it known where the next page begins.
//
// A bufio.Writer keeps its first error, so only the writes that end a step are checked.
type listWriter struct {
	out   *bufio.Writer
	parts int
	items int64
	// inItems says that the array has been opened, so that further fields have to wait in trailer.
	inItems bool
	trailer []byte
}

func newListWriter(w io.Writer) *listWriter {
	l := &listWriter{out: bufio.NewWriterSize(w, listBuffer)}
	_ = l.out.WriteByte('{')
	return l
}

// copyPart adds the items of one list, and returns its metadata.
func (l *listWriter) copyPart(body io.Reader) (metav1.ListMeta, error) {
	var metadata metav1.ListMeta
	in := jsonscan.New(body, listBuffer)
	l.parts++
	err := in.Object(func(key string) error {
		if key == "items" || key == "rows" {
			return l.copyItems(in, key)
		}
		value, err := in.Raw(maxListField)
		switch {
		case err != nil:
			return err
		case key == "metadata":
			return json.Unmarshal(value, &metadata)
		case l.parts == 1:
			l.addField(key, value)
		}
		return nil
	})
	if err == nil {
		// A body that is closed before its end costs a reset of the stream, or with HTTP/1.1 the connection.
		_, err = io.Copy(io.Discard, body)
	}
	return metadata, err
}

func (l *listWriter) copyItems(in *jsonscan.Scanner, key string) error {
	l.openItems(key)
	return in.Array(func() error {
		if l.items > 0 {
			_ = l.out.WriteByte(',')
		}
		l.items++
		return in.Tee(l.out, in.Skip)
	})
}

func (l *listWriter) openItems(key string) {
	if !l.inItems {
		l.inItems = true
		_, _ = l.out.WriteString(`"` + key + `":[`)
	}
}

func (l *listWriter) addField(key string, value []byte) {
	quoted, _ := json.Marshal(key) // A string always encodes.
	if l.inItems {
		l.trailer = fmt.Appendf(l.trailer, "%s:%s,", quoted, value)
	} else {
		fmt.Fprintf(l.out, "%s:%s,", quoted, value)
	}
}

func (l *listWriter) finish(metadata metav1.ListMeta) error {
	encoded, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	l.openItems("items")
	fmt.Fprintf(l.out, "],%s\"metadata\":%s}\n", l.trailer, encoded)
	return l.out.Flush()
}
