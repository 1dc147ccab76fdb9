package merge

import (
	"bytes"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stagger-operator/stagger/operator/internal/proxy/jsonscan"
)

const (
	// maxHeldEvent is how much of an event is held in memory. A larger one is passed on while it arrives.
	maxHeldEvent = 16 << 10
	// maxControlEvent bounds a bookmark or an error, which has to be held whole.
	maxControlEvent = 1 << 20
)

// eventBuffers lets an idle watch hold no buffer.
var eventBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// event is a watch event that is being read. Its fields are filled in as they are found.
type event struct {
	eventType watch.EventType
	kind      string
	version   uint64
	// held is what the client has not been sent. It always has the event's last byte.
	held *bytes.Buffer
	// overflow is called to send what is held of a large event.
	overflow func() error
}

func (e *event) read(in *jsonscan.Scanner) error {
	return in.Tee(e, func() error {
		return in.Object(func(key string) error {
			switch key {
			case "type":
				text, err := in.String()
				e.eventType = watch.EventType(text)
				return err
			case "object":
				return e.readObject(in)
			}
			return in.Skip()
		})
	})
}

func (e *event) readObject(in *jsonscan.Scanner) error {
	return in.Object(func(key string) (err error) {
		switch key {
		case "kind":
			e.kind, err = in.String()
			return err
		case "metadata":
			return in.Object(func(key string) error {
				if key != "resourceVersion" {
					return in.Skip()
				}
				text, err := in.String()
				e.version = parseVersion(text)
				return err
			})
		}
		return in.Skip()
	})
}

// Write takes the event's bytes from the scanner.
func (e *event) Write(p []byte) (int, error) {
	size := e.held.Len() + len(p)
	if e.eventType == watch.Bookmark || e.eventType == watch.Error {
		if size > maxControlEvent {
			return 0, jsonscan.ErrTooLarge
		}
	} else if size > maxHeldEvent {
		if err := e.overflow(); err != nil {
			return 0, err
		}
		e.held.Reset()
	}
	return e.held.Write(p)
}

// endsInitialEvents reports whether a bookmark is the one after a part's initial events. A Table may leave out the
// annotation, and is then known by being the first, since the API server sends no bookmark before that one.
func (e *event) endsInitialEvents() bool {
	return e.kind == "Table" || bytes.Contains(e.held.Bytes(), []byte(metav1.InitialEventsAnnotationKey))
}
