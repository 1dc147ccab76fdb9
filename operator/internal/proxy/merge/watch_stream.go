package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/stagger-operator/stagger/operator/internal/proxy/jsonscan"
	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
)

const watchBuffer = 4 << 10

var errEnded = errors.New("the watch has ended")

// stream is the answer to a merged watch. Each part has a goroutine that writes to it.
type stream struct {
	request *Request
	store   *positions.Store
	key     positions.Key
	// newestBefore is the highest version that was known before the parts were opened.
	newestBefore uint64
	// initialDone is closed when every part has sent its initial events.
	initialDone chan struct{}

	// mu is held from the first byte that is written of an event to the last, and guards what follows.
	mu       sync.Mutex
	w        http.ResponseWriter
	progress progress
	// bookmarks has the latest bookmark of each part, for as long as it is at the part's position.
	bookmarks [][]byte
	// inInitial counts the parts that have yet to end the initial events that the client asked for.
	inInitial int
	ended     bool
	// err is set if the stream ended in the middle of an event.
	err error
}

func newStream(w http.ResponseWriter, r *Request, store *positions.Store) *stream {
	s := &stream{
		request: r, store: store, key: r.key(), w: w,
		initialDone: make(chan struct{}),
		progress:    progress{ranges: make([]positions.Range, len(r.Parts))},
		bookmarks:   make([][]byte, len(r.Parts)),
	}
	s.newestBefore = store.Newest(s.key)
	// Without bookmarks a client cannot tell where the initial events end, as in a watch without a version.
	if r.wantsInitialEvents() && r.options.AllowWatchBookmarks {
		s.inInitial = len(r.Parts)
	}
	return s
}

// copyPart passes on a part's events until the part or the stream ends. It returns only between two events of
// the other parts, so that its caller can cancel them.
func (s *stream) copyPart(ctx context.Context, part int, body io.Reader) {
	in := jsonscan.New(body, watchBuffer)
	for in.Await() == nil {
		hold, err := s.copyEvent(part, in)
		if err != nil {
			return
		}
		if hold {
			select {
			case <-s.initialDone:
			case <-ctx.Done():
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
}

// copyEvent reports whether the part has ended its initial events, and must wait for the others.
// After an error, the stream has ended.
func (s *stream) copyEvent(part int, in *jsonscan.Scanner) (hold bool, err error) {
	e := &event{held: eventBuffers.Get().(*bytes.Buffer)}
	defer eventBuffers.Put(e.held)
	e.held.Reset()

	locked, begun := false, false
	e.overflow = func() error {
		if !locked {
			s.mu.Lock()
			locked = true
			if err := s.admit(part, e); err != nil {
				return err
			}
		}
		begun = true
		_, err := s.w.Write(e.held.Bytes())
		return err
	}
	err = e.read(in)
	if !locked {
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	if err == nil && !begun {
		err = s.admit(part, e)
	}
	if err == nil {
		e.held.WriteByte('\n')
		hold, err = s.finishEvent(part, e)
	}
	if err != nil {
		s.ended = true
		if begun {
			s.err = fmt.Errorf("%w: %w", ErrAborted, err)
		}
	}
	return hold, err
}

// admit decides, before an event's first byte is sent, whether the stream goes on.
func (s *stream) admit(part int, e *event) error {
	if s.ended {
		return errEnded
	}
	if e.eventType != watch.Bookmark && e.eventType != watch.Error && s.progress.mayHaveSeen(part, e.version) {
		return errors.Join(errEnded, s.send(expiredEvent(s.request.options.ResourceVersion)))
	}
	return nil
}

func (s *stream) finishEvent(part int, e *event) (hold bool, err error) {
	switch {
	case e.eventType == watch.Error:
		return false, errors.Join(errEnded, s.send(e.held.Bytes()))
	case s.inInitial > 0 && e.eventType == watch.Bookmark:
		if !e.endsInitialEvents() {
			return false, nil
		}
		s.noteBookmark(part, e)
		return true, s.endInitialEvents()
	case s.inInitial > 0:
		// No client resumes from an initial event, so its version is not recorded.
		s.progress.delivered = max(s.progress.delivered, e.version)
		return false, s.send(e.held.Bytes())
	case e.eventType == watch.Bookmark:
		s.noteBookmark(part, e)
		// A client takes a bookmark to mean that it has had everything up to that version, and nothing later.
		if _, low := s.progress.lowest(); low <= s.progress.delivered {
			return false, nil
		}
		return false, s.sendLowestBookmark()
	}
	s.progress.event(part, e.eventType, e.version)
	s.bookmarks[part] = nil
	return false, s.recordAndSend(e.version, e.held.Bytes())
}

func (s *stream) noteBookmark(part int, e *event) {
	if e.version >= s.progress.ranges[part].Low {
		s.progress.advance(part, e.version)
		s.bookmarks[part] = bytes.Clone(e.held.Bytes())
	}
}

func (s *stream) endInitialEvents() error {
	s.inInitial--
	if s.inInitial > 0 {
		return nil
	}
	close(s.initialDone)
	_, low := s.progress.lowest()
	if err := s.store.ForgetIfRestored(s.key, low, s.newestBefore); err != nil {
		return err
	}
	return s.sendLowestBookmark()
}

func (s *stream) sendLowestBookmark() error {
	part, low := s.progress.lowest()
	if !s.request.options.AllowWatchBookmarks || s.bookmarks[part] == nil {
		return nil
	}
	s.progress.delivered = max(s.progress.delivered, low)
	return s.recordAndSend(low, s.bookmarks[part])
}

// recordAndSend records even positions that are unknown, or another client's record of the version would be used.
func (s *stream) recordAndSend(version uint64, data []byte) error {
	if err := s.store.Record(s.key, version, s.progress.ranges); err != nil {
		s.err = fmt.Errorf("%w: %w", ErrAborted, err)
		return err
	}
	return s.send(data)
}

func (s *stream) send(data []byte) error {
	if _, err := s.w.Write(data); err != nil {
		return err
	}
	return s.flush()
}

func (s *stream) flush() error { return http.NewResponseController(s.w).Flush() }
