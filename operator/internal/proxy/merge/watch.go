package merge

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

// Watch answers with the events of all parts, until one of them ends.
// If it returns an error other than ErrAborted, it has sent nothing.
func (m *Merger) Watch(ctx context.Context, w http.ResponseWriter, r *Request) error {
	s := newStream(w, r, m.Positions)
	version := r.options.ResourceVersion
	if !r.wantsInitialEvents() && version != "" && version != "0" {
		ranges, found := m.Positions.Lookup(s.key, parseVersion(version), len(r.Parts))
		if !found {
			w.Header().Set("Content-Type", wire.JSON)
			_, _ = w.Write(expiredEvent(version))
			return nil
		}
		s.progress = progress{ranges: ranges, delivered: parseVersion(version)}
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	responses, err := m.openWatches(ctx, r, s.progress.ranges) //nolint:bodyclose // Each reader closes its own.
	if err != nil {
		return err
	}
	copyHeader(w.Header(), responses[0].Header)
	_ = s.flush() // If the client has gone, the context ends.

	var readers sync.WaitGroup
	for part, response := range responses {
		readers.Go(func() {
			defer response.Body.Close()
			s.copyPart(ctx, part, response.Body)
			cancel()
		})
	}
	readers.Wait()
	return s.err
}

// openWatches opens every part or none, so that a refusal of one becomes the status of the answer.
func (m *Merger) openWatches(ctx context.Context, r *Request, from []positions.Range) ([]*http.Response, error) {
	responses, failures := make([]*http.Response, len(r.Parts)), make([]error, len(r.Parts))
	var opening sync.WaitGroup
	for i, part := range r.Parts {
		// Bookmarks keep the position of a quiet part recent enough to resume from.
		replace := map[string]string{"allowWatchBookmarks": "true"}
		if r.wantsInitialEvents() {
			replace["resourceVersion"] = "" // As for a list, the client's version may not be the highest it has seen.
		} else if from[i].Low != 0 {
			replace["resourceVersion"] = strconv.FormatUint(from[i].Low, 10)
		}
		opening.Go(func() {
			responses[i], failures[i] = m.open(ctx, r, part, replace) //nolint:bodyclose // Closed below, or by Watch.
		})
	}
	opening.Wait()
	err := cmp.Or(failures...)
	if err == nil {
		return responses, nil
	}
	for _, response := range responses {
		if response != nil {
			response.Body.Close()
		}
	}
	return nil, err
}

// expiredEvent is how the API server tells a watch's client to list again.
func expiredEvent(version string) []byte {
	return encodeEvent(watch.Error, wire.Status(apierrors.NewResourceExpired(
		"too old resource version: "+version+" (stagger-proxy cannot tell where to resume)")))
}
