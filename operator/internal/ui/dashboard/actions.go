package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

func (s *Server) actions() map[string]http.HandlerFunc {
	handlers := map[string]http.HandlerFunc{
		"preview-window": handle(previewWindow),
		"history":        handle(s.history),
		"leftovers":      handle(s.leftovers),
		"logs":           handle(s.readLogs),
	}
	for name, do := range map[string]change{
		"pause":         s.hold(edit.Editor.Pause),
		"suspend":       s.hold(edit.Editor.Suspend),
		"resume":        s.resume,
		"wake":          wake,
		"pin":           pin,
		"unpin":         unpin,
		"approve":       approve,
		"retry":         retry,
		"add-window":    addWindow,
		"delete-window": deleteWindow,
	} {
		handlers[name] = s.handleChange(do)
	}
	return handlers
}

// hold gives the change that pauses or suspends.
func (s *Server) hold(set func(edit.Editor, context.Context, client.Object, edit.Request) error) change {
	return func(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
		pause := edit.Request{Reason: r.Reason, By: s.viewer.User, Replace: r.Replace}
		length, err := r.length()
		if err != nil {
			return nil, err
		}
		if length > 0 {
			pause.Until = time.Now().Add(length)
		}
		target, err := r.target()
		if err != nil {
			return nil, err
		}
		err = set(editor, ctx, target, pause)
		if errors.Is(err, edit.ErrSetByOther) {
			err = fmt.Errorf("%w unless you tick Replace", err)
		}
		return target, err
	}
}

func (s *Server) resume(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	resumption := edit.Resumption{By: s.viewer.User}
	if r.Suspends != nil {
		resumption.Only = explain.Pause{Suspends: *r.Suspends}.Annotation()
	}
	return target, editor.Resume(ctx, target, resumption)
}

func wake(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	length, err := r.length()
	if err != nil {
		return nil, err
	}
	c := r.context()
	return c, editor.Wake(ctx, c, time.Now(), length)
}

func pin(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	c := r.context()
	return c, editor.Pin(ctx, c, r.Version)
}

func unpin(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	c := r.context()
	return c, editor.Unpin(ctx, c)
}

// retry, like approve, does not keep the dialog open for a class's status, which may take seconds.
func retry(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	class, isClass := target.(*v1alpha1.ControllerClass)
	switch {
	case !isClass:
		return target, editor.Retry(ctx, target, time.Now())
	case r.Version == "":
		return nil, editor.Retry(ctx, class, time.Now())
	}
	if err := editor.Client.Get(ctx, r.key(), class); err != nil {
		return nil, err
	}
	return nil, editor.RetryVersion(ctx, class, r.Version, time.Now())
}

func approve(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	var class v1alpha1.ControllerClass
	if err := editor.Client.Get(ctx, client.ObjectKey{Name: r.Name}, &class); err != nil {
		return nil, err
	}
	_, err := editor.Approve(ctx, &class, v1alpha1.Approval{Wave: r.Wave, Version: r.Version})
	return nil, err
}

func addWindow(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	key, err := r.windowKey()
	if err != nil {
		return nil, err
	}
	object, _, err := editor.AddWindow(ctx, key, r.Spec, time.Now())
	return object, err
}

func deleteWindow(ctx context.Context, editor edit.Editor, r request) (client.Object, error) {
	key, err := r.windowKey()
	if err == nil {
		_, err = editor.DeleteWindow(ctx, key)
	}
	return nil, err
}
