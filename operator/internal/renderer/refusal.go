package renderer

import (
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// refusal is an obstacle that keeps its problems apart on their way out of the child process.
type refusal struct {
	error
	problems []string
}

func (r refusal) Unwrap() error { return r.error }

// Problems is for render.Problems.
func (r refusal) Problems() []string { return r.problems }

// refusalResponse is the child's answer for an error. One that had to be cut short counts as one problem.
func refusalResponse(err error) response {
	message := InvalidPackage(err).Message
	if len(err.Error()) > maxMessageBytes {
		return response{Refusal: message, Problems: []string{message}}
	}
	return response{Refusal: message, Problems: render.Problems(err)}
}

func (r *response) refusal() error {
	if len(r.Problems) == 0 {
		return refuse("%s", r.Refusal)
	}
	return refusal{refuse("%s", r.Refusal), r.Problems}
}
