package source

import (
	"errors"
	"fmt"
)

var (
	// ErrNotFound marks a version that a readable source does not have.
	ErrNotFound = errors.New("not found")
	// ErrInvalid marks a refusal that stands until the source or the class changes.
	ErrInvalid = errors.New("invalid")
)

// markedError is one of the errors above, without adding their words to its message.
type markedError struct {
	message string
	mark    error
}

func (e markedError) Error() string { return e.message }
func (e markedError) Unwrap() error { return e.mark }

func invalidf(format string, args ...any) error {
	return markedError{fmt.Sprintf(format, args...), ErrInvalid}
}

func notFoundf(format string, args ...any) error {
	return markedError{fmt.Sprintf(format, args...), ErrNotFound}
}
