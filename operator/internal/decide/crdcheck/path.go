package crdcheck

import (
	"slices"
	"strings"
)

// fieldPath leads from an object to the values that one node of its schema describes.
type fieldPath []step

// step goes to one key, to every item of a list, or to every key that is not named.
type step struct {
	key   string
	items bool
	named func(key string) bool
}

func (p fieldPath) then(s step) fieldPath { return append(slices.Clip(p), s) }

func (p fieldPath) String() string {
	var b strings.Builder
	for _, s := range p {
		switch {
		case s.items:
			b.WriteString("[*]")
		case s.named != nil:
			b.WriteString(".*")
		default:
			b.WriteString("." + s.key)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// reaches reports whether the path leads from value to anything that passes the test.
func (p fieldPath) reaches(value any, test func(any) bool) bool {
	if len(p) == 0 {
		return test(value)
	}
	s, rest := p[0], p[1:]
	if s.items {
		items, _ := value.([]any)
		return slices.ContainsFunc(items, func(item any) bool { return rest.reaches(item, test) })
	}
	fields, _ := value.(map[string]any)
	if s.named == nil {
		child, found := fields[s.key]
		return found && rest.reaches(child, test)
	}
	for key, child := range fields {
		if !s.named(key) && rest.reaches(child, test) {
			return true
		}
	}
	return false
}
