// Package windowfile reads the Contexts and window objects of a file, to check their windows without a cluster.
package windowfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/internal/yamldoc"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// File is the Contexts and window objects among the documents of a file.
type File struct {
	Objects []*Object
	// ClusterName is what appliesTo.clusters is matched against. It may be empty.
	ClusterName string

	windows        []v1alpha1.ReconcileWindow
	clusterWindows []v1alpha1.ClusterReconcileWindow
}

// Object is a Context or a window object.
type Object struct {
	// Name is the kind and the name, as Context/example.
	Name string
	spec v1alpha1.ReconcileWindowSpec
	// context is nil for a window object.
	context *v1alpha1.Context
}

// Read puts objects without a namespace into the given one, as kubectl apply does.
func Read(stream io.Reader, namespace string) (*File, error) {
	var file File
	var reader yamldoc.Reader
	for document, err := range reader.Documents(stream) {
		if err != nil {
			return nil, err
		}
		if err := file.add(document, namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", document.Where, err)
		}
	}
	if len(file.Objects) == 0 {
		return nil, errors.New("it holds no Context, ReconcileWindow or ClusterReconcileWindow")
	}
	return &file, nil
}

func (f *File) add(document yamldoc.Document, namespace string) error {
	kind, err := document.Require("kind")
	if err != nil {
		return err
	}
	version, ours := document.Text("apiVersion"), v1alpha1.GroupVersion.String()
	o := &Object{}
	// Status is dropped, because a last valid form in it would hide the spec's mistake.
	switch {
	case version != ours && strings.HasPrefix(version, v1alpha1.GroupVersion.Group):
		return fmt.Errorf("apiVersion %q is unknown: use %s", version, ours)
	case version != "" && version != ours, kind == "ControllerClass", kind == "Package":
		return nil
	case kind == v1alpha1.KindContext:
		o.context = &v1alpha1.Context{}
		err = document.Decode(o.context)
		o.context.Namespace = cmp.Or(o.context.Namespace, namespace)
		o.Name, o.spec.Windows = o.context.Name, o.context.Spec.Windows
	case kind == v1alpha1.KindReconcileWindow:
		var w v1alpha1.ReconcileWindow
		err = document.Decode(&w)
		w.Namespace, w.Status.LastValid = cmp.Or(w.Namespace, namespace), nil
		o.Name, o.spec, f.windows = w.Name, w.Spec, append(f.windows, w)
	case kind == v1alpha1.KindClusterReconcileWindow:
		var w v1alpha1.ClusterReconcileWindow
		err = document.Decode(&w)
		w.Status.LastValid = nil
		o.Name, o.spec, f.clusterWindows = w.Name, w.Spec, append(f.clusterWindows, w)
	case version == ours:
		return fmt.Errorf("the kind %q is unknown: use Context, ReconcileWindow or ClusterReconcileWindow", kind)
	default:
		return nil
	}
	o.Name = kind + "/" + o.Name
	f.Objects = append(f.Objects, o)
	return err
}

// Vet returns the warnings, and as an error the first mistake of each object that has one.
func (f *File) Vet(at time.Time) (warnings []string, _ error) {
	var errs []error
	for _, o := range f.Objects {
		description := gate.Describe(gate.Namespaced(&v1alpha1.ReconcileWindow{Spec: o.spec}), at)
		if description.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", o.Name, description.Err))
		}
		if o.context == nil || len(o.spec.Windows) > 0 {
			for _, warning := range description.Warnings {
				warnings = append(warnings, o.Name+": "+warning)
			}
		}
	}
	if errs != nil {
		return warnings, errors.Join(errs...)
	}
	for _, o := range f.Objects {
		in, unanswered := f.Input(o)
		verdict := gate.Evaluate(in, at)
		if broken := verdict.BrokenWindow; broken != nil {
			errs = append(errs, fmt.Errorf("%s: %s", o.Name, broken.Message))
		}
		i := slices.IndexFunc(verdict.Windows, func(w v1alpha1.AppliedWindow) bool { return w.ClusterUnknown })
		if i >= 0 {
			warnings = append(warnings,
				fmt.Sprintf("%s: the window %s names clusters, and applies as it does where the operator has no name; "+
					"give --cluster-name to see one cluster", o.Name, verdict.Windows[i].Origin.Name))
		}
		for _, ref := range unanswered {
			warnings = append(warnings, fmt.Sprintf(
				"%s: its reference to %s counts only as far as this file answers it",
				o.Name, cmp.Or(ref.Name, metav1.FormatLabelSelector(ref.Selector))))
		}
	}
	return warnings, errors.Join(errs...)
}

// Input gives an object's windows to the gate: a window object's alone, and a Context's with those
// of the file that reach it. It also returns the references that the file cannot answer.
func (f *File) Input(o *Object) (in gate.Input, unanswered []v1alpha1.WindowRef) {
	if o.context == nil {
		return gate.Input{Context: &v1alpha1.Context{Spec: v1alpha1.ContextSpec{Windows: o.spec.Windows}}}, nil
	}
	in = gate.Input{Windows: f.windows, ClusterWindows: f.clusterWindows, ClusterName: f.ClusterName}
	in.Context = &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Name: o.context.Name, Namespace: o.context.Namespace}}
	var answered []v1alpha1.WindowRef
	for _, ref := range o.context.Spec.WindowRefs {
		in.Context.Spec.WindowRefs = []v1alpha1.WindowRef{ref}
		broken := gate.Evaluate(in, time.Time{}).BrokenWindow
		missing := broken != nil && broken.Reason == v1alpha1.ReasonWindowNotFound
		if missing || ref.Selector != nil {
			unanswered = append(unanswered, ref)
		}
		if !missing {
			answered = append(answered, ref)
		}
	}
	in.Context.Spec = v1alpha1.ContextSpec{Windows: o.spec.Windows, WindowRefs: answered}
	return in, unanswered
}
