package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/window"
)

const (
	maxRequestBytes      = 1 << 20
	previewedOccurrences = 5
)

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

	http *http.Request
}

// answer is empty for a change that needs no remark.
type answer struct {
	Warnings    []string             `json:"warnings,omitempty"`
	Occurrences []explain.Occurrence `json:"occurrences,omitempty"`
	Spans       []explain.Span       `json:"spans,omitempty"`
}

func (s *Server) actions() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"pause": handle(s.pause), "suspend": handle(s.suspend), "resume": handle(s.resume),
		"pin": handle(s.pin), "unpin": handle(s.unpin), "approve": handle(s.approve), "retry": handle(s.retry),
		"preview-window": handle(previewWindow), "add-window": handle(s.addWindow), "delete-window": handle(s.deleteWindow),
	}
}

func handle(act func(request) (answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked := request{http: r}
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		switch result, err := act(asked); {
		case apierrors.IsForbidden(err):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(encode(result))
		}
	}
}

func (r request) key() client.ObjectKey {
	return client.ObjectKey{Namespace: r.Namespace, Name: r.Name}
}

// target gives an object that holds only its name, which is all that a patch needs.
func (r request) target() (client.Object, error) {
	object, known := map[string]client.Object{
		v1alpha1.KindContext: &v1alpha1.Context{}, v1alpha1.KindControllerClass: &v1alpha1.ControllerClass{}, v1alpha1.KindNamespace: &corev1.Namespace{},
	}[r.Kind]
	if !known {
		return nil, fmt.Errorf("the kind %.64q is not Context, ControllerClass or Namespace", r.Kind)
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

func (s *Server) pause(r request) (answer, error) {
	target, pause, err := s.pauseOf(r)
	if err != nil {
		return answer{}, err
	}
	return answer{}, s.editor.Pause(r.http.Context(), target, pause)
}

func (s *Server) suspend(r request) (answer, error) {
	target, pause, err := s.pauseOf(r)
	if err != nil {
		return answer{}, err
	}
	return answer{}, s.editor.Suspend(r.http.Context(), target, pause)
}

func (s *Server) pauseOf(r request) (client.Object, edit.Request, error) {
	pause := edit.Request{Reason: r.Reason, By: s.viewer.User}
	if r.For != "" {
		length, err := window.ParseDuration(r.For)
		if err != nil {
			return nil, pause, err
		}
		if length == 0 {
			return nil, pause, errors.New("the duration must be longer than 0; leave it empty for no end")
		}
		pause.Until = time.Now().Add(length)
	}
	target, err := r.target()
	return target, pause, err
}

func (s *Server) resume(r request) (result answer, err error) {
	target, err := r.target()
	if err != nil {
		return result, err
	}
	if err := s.editor.Resume(r.http.Context(), target); err != nil {
		return result, err
	}
	if c, isContext := target.(*v1alpha1.Context); isContext {
		for _, obstacle := range explain.Obstacles(c, nil, nil, time.Now()) {
			result.Warnings = append(result.Warnings, "It is still held: "+obstacle)
		}
	}
	return result, nil
}

func (s *Server) pin(r request) (answer, error) {
	return answer{}, s.editor.Pin(r.http.Context(), r.context(), r.Version)
}

func (s *Server) unpin(r request) (answer, error) {
	return answer{}, s.editor.Unpin(r.http.Context(), r.context())
}

func (s *Server) retry(r request) (answer, error) {
	target, err := r.target()
	if err != nil {
		return answer{}, err
	}
	if class, isClass := target.(*v1alpha1.ControllerClass); isClass && r.Version != "" {
		// An id of settings is checked against the class's status.
		if err := s.editor.Client.Get(r.http.Context(), client.ObjectKeyFromObject(class), class); err != nil {
			return answer{}, err
		}
		return answer{}, s.editor.RetryVersion(r.http.Context(), class, r.Version, time.Now())
	}
	return answer{}, s.editor.Retry(r.http.Context(), target, time.Now())
}

func (s *Server) approve(r request) (answer, error) {
	var class v1alpha1.ControllerClass
	if err := s.editor.Client.Get(r.http.Context(), client.ObjectKey{Name: r.Name}, &class); err != nil {
		return answer{}, err
	}
	_, err := s.editor.Approve(r.http.Context(), &class, v1alpha1.Approval{Wave: r.Wave, Version: r.Version})
	return answer{}, err
}

func previewWindow(r request) (result answer, err error) {
	week, err := weekOf(r.http)
	if err != nil {
		return result, err
	}
	if len(r.Spec.Windows) != 1 {
		return result, errors.New("a preview takes one window")
	}
	w, now := r.Spec.Windows[0], time.Now()
	if result.Spans, err = explain.Active(w, week); err != nil {
		return result, err
	}
	description := gate.Describe(gate.Namespaced(&v1alpha1.ReconcileWindow{Spec: r.Spec}), now)
	result.Warnings = description.Warnings
	result.Occurrences, err = explain.Occurrences(w, now, previewedOccurrences)
	return result, errors.Join(description.Err, err)
}

// windowKey makes sure that a namespace left empty by mistake does not reach the whole cluster.
func (r request) windowKey() (client.ObjectKey, error) {
	if r.Kind == v1alpha1.KindReconcileWindow && r.Namespace != "" || r.Kind == v1alpha1.KindClusterReconcileWindow && r.Namespace == "" {
		return r.key(), nil
	}
	return client.ObjectKey{}, errors.New("name a ReconcileWindow with its namespace, or a ClusterReconcileWindow without one")
}

func (s *Server) addWindow(r request) (answer, error) {
	key, err := r.windowKey()
	if err != nil {
		return answer{}, err
	}
	_, description, err := s.editor.AddWindow(r.http.Context(), key, r.Spec, time.Now())
	return answer{Warnings: description.Warnings}, err
}

func (s *Server) deleteWindow(r request) (result answer, err error) {
	key, err := r.windowKey()
	if err != nil {
		return result, err
	}
	if _, err := s.editor.DeleteWindow(r.http.Context(), key); err != nil {
		return result, err
	}
	if n := len(explain.Referrers(s.cluster.contexts.All(), r.Kind, key)); n > 0 {
		result.Warnings = []string{fmt.Sprintf("Contexts that refer to it stall until it is removed from their spec.windowRefs: %d.", n)}
	}
	return result, nil
}
