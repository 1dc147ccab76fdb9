package record

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Markers is Stagger's memory of the object windows of one namespace. It is written before the
// first marker, so that restoring needs no window, class or package.
type Markers struct {
	Marks    []Mark        `json:"marks,omitempty"`
	Problems []MarkProblem `json:"problems,omitempty"`
}

// Mark says that objects of a kind may carry a marker on behalf of a class's Context.
type Mark struct {
	Class  string                 `json:"class"`
	Group  string                 `json:"group,omitempty"`
	Kind   string                 `json:"kind"`
	Marker v1alpha1.SuspendMarker `json:"marker"`
}

// GroupKind gives the marked kind.
func (m Mark) GroupKind() schema.GroupKind { return schema.GroupKind{Group: m.Group, Kind: m.Kind} }

// MarkProblem says why a kind's markers cannot be set or restored. It is kept so that a restart
// does not take Stalled off a Context only to put it back.
type MarkProblem struct {
	Class   string `json:"class"`
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// Of tells whether markers may be out for a class, and its first problem. m may be nil.
func (m *Markers) Of(class string) (marked bool, problem string) {
	if m == nil {
		return false, ""
	}
	if i := slices.IndexFunc(m.Problems, func(p MarkProblem) bool { return p.Class == class }); i >= 0 {
		problem = m.Problems[i].Message
	}
	return slices.ContainsFunc(m.Marks, func(mark Mark) bool { return mark.Class == class }), problem
}
