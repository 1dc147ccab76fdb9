package renderer

import (
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// problemList is an obstacle that keeps its problems apart on their way out of the child process.
type problemList struct {
	error
	problems []string
}

func (r problemList) Unwrap() error { return r.error }

// Problems is for render.Problems.
func (r problemList) Problems() []string { return r.problems }

// problemsResponse is the child's answer for an error. One that had to be cut short counts as one problem.
func problemsResponse(err error) response {
	message := InvalidPackage(err).Message
	if len(err.Error()) > maxMessageBytes {
		return response{Refusal: message, Problems: []string{message}}
	}
	return response{Refusal: message, Problems: render.Problems(err)}
}

func (r *response) obstacle() error {
	if len(r.Problems) == 0 {
		return refuse("%s", r.Refusal)
	}
	return problemList{refuse("%s", r.Refusal), r.Problems}
}
