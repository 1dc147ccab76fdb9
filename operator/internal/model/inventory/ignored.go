package inventory

import (
	"slices"
	"strings"
)

// Ignored lists the fields that are left to other managers, as JSON pointers in which * stands for
// any key or index.
type Ignored []string

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// Covers reports whether a field is at or under one of the pointers.
func (ignored Ignored) Covers(field ...string) bool { return ignored.match(field, false) }

// Overlaps is also true for a pointer that leads into the field. That is what counts for a field
// which can only be owned as a whole.
func (ignored Ignored) Overlaps(field ...string) bool { return ignored.match(field, true) }

func (ignored Ignored) match(field []string, orInside bool) bool {
	return slices.ContainsFunc(ignored, func(pointer string) bool {
		steps := strings.Split(pointer, "/")[1:]
		if len(steps) > len(field) && !orInside {
			return false
		}
		for i, step := range steps[:min(len(steps), len(field))] {
			if step != "*" && unescape.Replace(step) != field[i] {
				return false
			}
		}
		return true
	})
}
