package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/stagger-operator/stagger/operator/internal/proxy/merge"
	"github.com/stagger-operator/stagger/operator/internal/proxy/upstream"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

// handler decides for each request whether to pass it on, or to answer it from narrower ones.
type handler struct {
	scope     scope
	transport http.RoundTripper
	discovery *upstream.Discovery
	merger    *merge.Merger
	passOn    http.Handler
	logger    *slog.Logger
	// stopping ends when the proxy is told to stop.
	stopping context.Context
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, err := wire.Parse(r)
	if err != nil || !info.IsResourceRequest {
		h.passOn.ServeHTTP(w, r)
		return
	}
	if isLongRunning(info) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(h.stopping, cancel)()
		r = r.WithContext(ctx)
	}
	switch {
	case r.Method == http.MethodGet && isClusterScopeRead(info):
		err = h.serveRead(w, r, info)
	case isAccessReview(info):
		err = h.serveAccessReview(w, r)
	default:
		h.passOn.ServeHTTP(w, r)
	}
	if err != nil {
		answerError(w, r, err, h.logger)
	}
}

func isLongRunning(info *request.RequestInfo) bool {
	return info.Verb == "watch" ||
		slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, info.Subresource)
}

func isClusterScopeRead(info *request.RequestInfo) bool {
	// The parser takes a Namespace to be inside itself. It also accepts empty segments, which lead nowhere.
	isNamespace := info.APIGroup == "" && info.Resource == "namespaces" && info.Name == info.Namespace
	return isRead(info.Verb) && len(info.Parts) <= 2 && (info.Namespace == "" || isNamespace) &&
		!strings.Contains(info.Path, "//")
}

func (h *handler) serveRead(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	began := time.Now()
	name := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	for {
		resource, err := h.discovery.Lookup(r, name)
		if err != nil {
			return err
		}
		// This is the API server's answer for a path that leads nowhere. Asked itself, RBAC would say 403 first.
		if resource == nil || resource.Namespaced && len(info.Parts) > 1 {
			return apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
		}
		parts, passes := h.scope.split(info.Verb, name.GroupResource(), resource.Namespaced, info.Name)
		if passes {
			h.passOn.ServeHTTP(w, r)
			return nil
		}
		// An answer of the proxy's own rests on discovery alone, so it must not come from the cache.
		if len(parts) == 0 && resource.Fetched.Before(began) {
			h.discovery.Forget(name.GroupVersion())
			continue
		}
		if len(parts) == 0 && !slices.Contains(resource.Verbs, info.Verb) {
			return apierrors.NewMethodNotSupported(name.GroupResource(), info.Verb)
		}
		if info.Verb == "get" {
			return apierrors.NewNotFound(name.GroupResource(), info.Name)
		}
		err = h.serveParts(w, r, info, resource.Kind, parts)
		if apierrors.IsNotFound(err) {
			h.discovery.Forget(name.GroupVersion())
		}
		return err
	}
}

func (h *handler) serveParts(w http.ResponseWriter, r *http.Request, info *request.RequestInfo, kind string,
	parts []merge.Part,
) error {
	merged, err := merge.NewRequest(r, info, parts)
	switch {
	case err != nil:
		return err
	case len(merged.Parts) == 1:
		narrowed := r.WithContext(r.Context())
		narrowed.URL = merged.URL(merged.Parts[0])
		h.passOn.ServeHTTP(w, narrowed)
	case info.Verb == "watch" && wire.IsUpgrade(r):
		return watchOverWebSocket(w, r, func(ctx context.Context, w http.ResponseWriter) error {
			return h.watch(ctx, w, merged, kind)
		})
	case info.Verb == "watch":
		return h.watch(r.Context(), w, merged, kind)
	case len(merged.Parts) == 0:
		merge.EmptyList(w, merged, kind)
	default:
		return h.merger.List(r.Context(), w, merged)
	}
	return nil
}

func (h *handler) watch(ctx context.Context, w http.ResponseWriter, merged *merge.Request, kind string) error {
	if len(merged.Parts) > 0 {
		return h.merger.Watch(ctx, w, merged)
	}
	merge.EmptyWatch(ctx, w, merged, kind)
	return nil
}

// answerError also logs an error, unless it is the API server's own or the client has gone.
func answerError(w http.ResponseWriter, r *http.Request, err error, logger *slog.Logger) {
	_, isStatus := errors.AsType[*apierrors.StatusError](err)
	aborted := errors.Is(err, merge.ErrAborted)
	if (aborted || !isStatus) && r.Context().Err() == nil {
		logger.Error("A request failed", "method", r.Method, "path", r.URL.Path, "error", err.Error())
	}
	if aborted {
		panic(http.ErrAbortHandler)
	}
	wire.WriteError(w, err)
}
