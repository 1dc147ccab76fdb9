package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

const (
	// settleTime gathers a burst of changes into one update.
	settleTime = 150 * time.Millisecond
	// refreshInterval renews what depends on the time of day, such as a pause that has expired.
	refreshInterval = 30 * time.Second
	// heartbeatInterval is the longest silence, so that the page can tell when this process is frozen.
	heartbeatInterval = 2 * time.Second
)

// update is one message of the stream: the entries that changed, with null for those that went.
type update struct {
	Entries entries `json:"entries"`
	// Broken says why the entries may be out of date.
	Broken string `json:"broken,omitempty"`
	// Unanswered is set while the operator acts on no edits.
	Unanswered *notice `json:"unanswered,omitempty"`
}

// stream sends updates as lines of JSON, or over a WebSocket. The page uses that, because a browser opens
// only six connections of the other kind to one server, and six tabs would leave none for an action.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	week, err := weekOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if r.Header.Get("Upgrade") == "" {
		w.Header().Set("Content-Type", "application/x-ndjson")
		s.sendUpdates(r.Context(), week, func(next update) error {
			return errors.Join(json.NewEncoder(w).Encode(next), http.NewResponseController(w).Flush())
		})
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{s.token}})
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	ctx := socket.CloseRead(r.Context())
	s.sendUpdates(ctx, week, func(next update) error { return wsjson.Write(ctx, socket, next) })
}

// sendUpdates sends everything once and then only what changes, so that an update costs the browser
// little however many Contexts there are.
func (s *Server) sendUpdates(ctx context.Context, week explain.Span, send func(update) error) {
	refresh := time.NewTicker(refreshInterval)
	defer refresh.Stop()
	v := &view{cluster: s.cluster, viewer: s.viewer, week: week}
	var changed <-chan struct{}
	for sent := (entries{}); ; {
		next := update{Entries: entries{}}
		if changed == nil {
			changed = s.cluster.Changed()
			current := v.entries(time.Now())
			next.Entries, sent = changes(sent, current), current
		}
		if err := s.cluster.Err(); err != nil {
			next.Broken = err.Error()
		} else {
			next.Unanswered = s.lag.check(s.cluster, time.Now())
		}
		if send(next) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatInterval):
		case <-refresh.C:
			v.rows, changed = nil, nil
		case <-changed:
			changed = nil
			time.Sleep(settleTime)
		}
	}
}

func changes(before, after entries) entries {
	changed := entries{}
	for key, value := range after {
		if !bytes.Equal(before[key], value) {
			changed[key] = value
		}
	}
	for key := range before {
		if after[key] == nil {
			changed[key] = nil
		}
	}
	return changed
}

// weekOf takes the period from the page, because only the browser knows the viewer's midnights.
func weekOf(r *http.Request) (explain.Span, error) {
	const longestWeek = 8 * 24 * time.Hour
	start, startErr := time.Parse(time.RFC3339, r.URL.Query().Get("start"))
	end, endErr := time.Parse(time.RFC3339, r.URL.Query().Get("end"))
	if startErr != nil || endErr != nil || !end.After(start) || end.Sub(start) > longestWeek {
		return explain.Span{}, errors.New("start and end must be RFC 3339 times, at most a week apart")
	}
	return explain.Span{Start: start, End: end}, nil
}
