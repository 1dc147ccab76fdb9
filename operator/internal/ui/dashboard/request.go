package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
	"github.com/stagger-operator/stagger/pkg/window"
)

const (
	maxRequestBytes = 1 << 20
	requestTimeout  = 30 * time.Second
)

var errChanged = errors.New("the change would no longer do what the dialog said")

// request names an object, and holds whichever arguments its action takes.
type request struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`

	Reason  string                       `json:"reason"`
	For     string                       `json:"for"`
	Version string                       `json:"version"`
	Wave    string                       `json:"wave"`
	Spec    v1alpha1.ReconcileWindowSpec `json:"spec"`
	// Replace lets a pause or a suspension take the place of somebody else's.
	Replace bool `json:"replace"`
	// Suspends makes a resume end the suspension, or if false the pause. If absent, the editor chooses.
	Suspends *bool `json:"suspends"`
	// Log is "previous", "failed", or empty for the running pods.
	Log string `json:"log"`

	// DryRun asks only what a change would do. Seen is that answer, and the change is refused if it no longer holds.
	DryRun bool          `json:"dryRun"`
	Seen   *edit.Preview `json:"seen"`

	http *http.Request
}

// answer holds what its action gives.
type answer struct {
	edit.Preview
	// Notes say what the operator made of a change, if that is not what was meant.
	Notes       []string             `json:"notes,omitempty"`
	Occurrences []explain.Occurrence `json:"occurrences,omitempty"`
	Spans       []explain.Span       `json:"spans,omitempty"`
	History     []explain.Event      `json:"history,omitempty"`
	Logs        []logEntry           `json:"logs,omitempty"`
	Leftovers   []inspect.Leftover   `json:"leftovers,omitempty"`
}

// handle ends an action when the page cancels it, or the cluster takes too long.
func handle(act func(context.Context, request) (answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked := request{http: r}
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		switch result, err := act(ctx, asked); {
		case err == nil || errors.Is(err, errChanged):
			w.Header().Set("Content-Type", "application/json")
			if err != nil {
				w.WriteHeader(http.StatusConflict)
			}
			_, _ = w.Write(encode(result))
		case apierrors.IsForbidden(err):
			http.Error(w, err.Error(), http.StatusForbidden)
		case ctx.Err() != nil:
			http.Error(w, "The cluster did not answer in time, so it is not known whether anything has changed.",
				http.StatusGatewayTimeout)
		default:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	}
}

// change makes an edit. It returns the object whose status will show the operator's answer, or nil.
type change func(context.Context, edit.Editor, request) (client.Object, error)

// handleChange holds a change to what its dialog has said, and waits a moment for the operator's answer.
func (s *Server) handleChange(do change) http.HandlerFunc {
	return handle(func(ctx context.Context, r request) (result answer, _ error) {
		editor := edit.Editor{
			Client:  s.client,
			Classes: map[string]*v1alpha1.ControllerClass{},
			Confirm: func(p edit.Preview) error {
				result.Preview = p
				if r.Seen != nil && !p.Matches(*r.Seen) {
					return errChanged
				}
				return nil
			},
		}
		// A request that comes from no dialog is a script's, and gets warnings as on the command line.
		editor.Force = r.Seen == nil && !r.DryRun
		if r.DryRun {
			editor.DryRun = edit.DryRunServer
		}
		edited, err := do(ctx, editor, r)
		if err == nil && edited != nil && !r.DryRun {
			result.Notes = inspect.Answer(ctx, s.client, edited)
		}
		return result, err
	})
}

func (r request) key() client.ObjectKey {
	return client.ObjectKey{Namespace: r.Namespace, Name: r.Name}
}

// target gives an object that holds only its name.
func (r request) target() (client.Object, error) {
	object, known := map[string]client.Object{
		v1alpha1.KindContext:         &v1alpha1.Context{},
		v1alpha1.KindControllerClass: &v1alpha1.ControllerClass{},
		v1alpha1.KindNamespace:       &corev1.Namespace{},
	}[r.Kind]
	switch {
	case !known:
		return nil, fmt.Errorf("the kind %.64q is not Context, ControllerClass or Namespace", r.Kind)
	case r.Kind != v1alpha1.KindContext && r.Namespace != "":
		return nil, fmt.Errorf("a namespace does not narrow a %s; name a Context instead", r.Kind)
	}
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object, nil
}

func (r request) context() *v1alpha1.Context {
	c := &v1alpha1.Context{}
	c.Namespace, c.Name = r.Namespace, r.Name
	return c
}

// length is 0 only if the field was left empty.
func (r request) length() (time.Duration, error) {
	if r.For == "" {
		return 0, nil
	}
	length, err := window.ParseDuration(r.For)
	if err == nil && length == 0 {
		err = errors.New("the duration must be longer than 0, or left empty")
	}
	return length, err
}

// windowKey makes sure that a namespace left empty by mistake does not reach the whole cluster.
func (r request) windowKey() (client.ObjectKey, error) {
	if r.Kind == v1alpha1.KindReconcileWindow && r.Namespace != "" ||
		r.Kind == v1alpha1.KindClusterReconcileWindow && r.Namespace == "" {
		return r.key(), nil
	}
	return client.ObjectKey{}, errors.New(
		"name a ReconcileWindow with its namespace, or a ClusterReconcileWindow without one")
}
