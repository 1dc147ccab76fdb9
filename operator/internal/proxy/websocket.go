package proxy

import (
	"context"
	"io"
	"net/http"

	"github.com/coder/websocket"
)

// watchOverWebSocket sends each event of a watch as one message, as the API server does. Java's fabric8 client
// watches in this way.
func watchOverWebSocket(
	w http.ResponseWriter, r *http.Request, watch func(context.Context, http.ResponseWriter) error,
) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	socket := &socketWriter{ResponseWriter: w, request: r.WithContext(ctx), clientGone: cancel}
	err := watch(ctx, socket)
	switch {
	case socket.conn == nil && socket.err == nil:
		return err // Nothing has been sent, so an error can still be the status.
	case socket.conn == nil:
	case err == nil && socket.FlushError() == nil:
		_ = socket.conn.Close(websocket.StatusNormalClosure, "")
	default:
		// A client drops a message that lacks its end, and watches again.
		_ = socket.conn.CloseNow()
	}
	return nil
}

// socketWriter upgrades the connection when it is first used, and ends a message at each flush.
type socketWriter struct {
	http.ResponseWriter
	request    *http.Request
	clientGone func()

	conn *websocket.Conn
	// err is that of the upgrade, which has then answered the request itself.
	err     error
	message io.WriteCloser
}

func (s *socketWriter) upgrade() error {
	if s.conn != nil || s.err != nil {
		return s.err
	}
	s.Header().Del("Content-Type")
	// The origin need not be checked, because the proxy takes no credential that a browser would add by itself.
	s.conn, s.err = websocket.Accept(s.ResponseWriter, s.request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if s.err != nil {
		s.clientGone()
		return s.err
	}
	// Only reading answers the client's pings, and shows when it has gone.
	context.AfterFunc(s.conn.CloseRead(context.WithoutCancel(s.request.Context())), s.clientGone)
	return nil
}

func (s *socketWriter) Write(p []byte) (_ int, err error) {
	err = s.upgrade()
	if err == nil && s.message == nil {
		s.message, err = s.conn.Writer(s.request.Context(), websocket.MessageText)
	}
	if err != nil {
		return 0, err
	}
	return s.message.Write(p)
}

// FlushError is what http.ResponseController calls.
func (s *socketWriter) FlushError() error {
	if err := s.upgrade(); err != nil || s.message == nil {
		return err
	}
	message := s.message
	s.message = nil
	return message.Close()
}
