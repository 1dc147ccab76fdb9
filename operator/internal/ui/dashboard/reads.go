package dashboard

import (
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

// These answer what the page asks for only when somebody wants to see it.

const (
	previewedOccurrences = 5
	// The page gets the end of each log.
	logLines    = 500
	maxLogBytes = 1 << 20
)

type logEntry struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func previewWindow(_ context.Context, r request) (result answer, err error) {
	week, err := weekOf(r.http)
	if err != nil {
		return result, err
	}
	if len(r.Spec.Windows) != 1 {
		return result, errors.New("a preview takes one window")
	}
	w, now := r.Spec.Windows[0], time.Now()
	description := gate.DescribeSingle(r.Spec, now)
	if description.Err != nil {
		return result, description.Err
	}
	result.Spans, err = explain.Active(w, week)
	if err != nil {
		return result, err
	}
	result.Warnings = description.Warnings
	result.Occurrences, err = explain.Occurrences(w, now, previewedOccurrences)
	return result, err
}

func (s *Server) history(ctx context.Context, r request) (result answer, err error) {
	result.History, err = inspect.History(ctx, s.client, r.key())
	return result, err
}

func (s *Server) leftovers(ctx context.Context, _ request) (result answer, _ error) {
	found, err := inspect.LeftoverSearch{Client: s.client, Tenants: s.cluster.only, Kinds: apply.DataKinds}.Find(ctx)
	result.Leftovers = append(found.Namespaces, found.Objects...)
	return result, err
}

func (s *Server) readLogs(ctx context.Context, r request) (result answer, err error) {
	c := r.context()
	if err := s.client.Get(ctx, r.key(), c); err != nil {
		return result, err
	}
	var logs []inspect.Log
	if r.Log == "failed" {
		var pod string
		logs, pod, err = s.logs.Failed(ctx, c)
		result.Notes = []string{"The last lines of " + pod}
	} else {
		logs, err = s.logs.OfPods(ctx, c, corev1.PodLogOptions{
			Previous:  r.Log == "previous",
			TailLines: new(int64(logLines)),
		})
	}
	if err != nil {
		return result, err
	}
	for _, log := range logs {
		stream, err := log.Open(ctx)
		if err != nil {
			return result, err
		}
		text, err := io.ReadAll(io.LimitReader(stream, maxLogBytes))
		if err := errors.Join(err, stream.Close()); err != nil {
			return result, err
		}
		if len(text) == maxLogBytes {
			result.Notes = append(result.Notes,
				log.Name+" is cut off after 1 MiB; kubectl stagger logs prints all of it.")
		}
		result.Logs = append(result.Logs, logEntry{log.Name, inspect.WithoutColours(string(text))})
	}
	return result, nil
}
