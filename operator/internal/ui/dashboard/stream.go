package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

const (
	// settleTime gathers a burst of changes into one update.
	settleTime = 150 * time.Millisecond
	// refreshInterval renews what depends on the time of day, such as a pause that has expired.
	refreshInterval = 30 * time.Second
)

// update is one line of the stream: the entries that changed, with null for those that went.
type update struct {
	Entries entries `json:"entries"`
	// Broken says why the entries may be out of date.
	Broken string `json:"broken,omitempty"`
}

// stream sends everything once and then only what changes, so that an update costs the browser
// little however many Contexts there are.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	week, err := weekOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	refresh := time.NewTicker(refreshInterval)
	defer refresh.Stop()
	v := &view{cluster: s.cluster, viewer: s.viewer, week: week}
	for sent := (entries{}); ; {
		changed := s.cluster.Changed()
		current := v.entries(time.Now())
		next := update{Entries: changes(sent, current)}
		if err := s.cluster.Err(); err != nil {
			next.Broken = err.Error()
		}
		if json.NewEncoder(w).Encode(next) != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		sent = current
		select {
		case <-r.Context().Done():
			return
		case <-refresh.C:
			v.rows = nil
		case <-changed:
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
