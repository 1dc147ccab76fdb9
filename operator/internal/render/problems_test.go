package render

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestProblemsFollowJoinsAndNotLines(t *testing.T) {
	a, b := errors.New("a"), errors.New("b\nand a hint")
	got := Problems(errors.Join(errors.Join(a, b), fmt.Errorf("%w, or %w", a, a)))
	if !slices.Equal(got, []string{"a", "b\nand a hint", "a, or a"}) || Problems(nil) != nil {
		t.Errorf("got %q", got)
	}
}
