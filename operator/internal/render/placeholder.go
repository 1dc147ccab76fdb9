package render

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stagger-operator/stagger/operator/internal/render/budget"
)

const (
	tenantPlaceholder   = "${NAMESPACE}"
	instancePlaceholder = "${INSTANCE}"
	// maxTextBytes stops values that refer to each other from growing without bound. No API server
	// stores a longer string.
	maxTextBytes = 2 << 20
)

// These quote nothing, because the text may be a Secret's.
var (
	errMalformedPlaceholder = errors.New("a placeholder must look like ${NAME}; write $${ for a literal ${")
	errTextTooLong          = fmt.Errorf(
		"the text grows past %d MiB when its placeholders are filled; use shorter values", maxTextBytes>>20)
)

// text is a string together with what went into it.
type text struct {
	string
	origin
}

// origin is a set of facts about what went into a text.
type origin uint8

const (
	// perTenant text is different for every tenant.
	perTenant origin = 1 << iota
	// fromTenant text holds something that a tenant chose.
	fromTenant
	// unset text holds a stand-in for a value that nobody has set yet.
	unset
)

func (o origin) has(facts origin) bool { return o&facts != 0 }

// expand fills the placeholders of s in one pass: what lookup returns is not looked at again.
func expand(s string, lookup func(name string) (text, error)) (text, error) {
	if !strings.Contains(s, "${") {
		return text{string: s}, nil
	}
	var out strings.Builder
	var from origin
	for {
		before, after, found := strings.Cut(s, "${")
		out.WriteString(before)
		if !found {
			return text{out.String(), from}, nil
		}
		if strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			s = after
			continue
		}
		name, rest, closed := strings.Cut(after, "}")
		name = strings.TrimSuffix(name, "?")
		if !closed || !isValueName(name) {
			return text{}, errMalformedPlaceholder
		}
		value, err := lookup(name)
		if err != nil {
			return text{}, err
		}
		if out.Len()+len(value.string) > maxTextBytes {
			return text{}, errTextTooLong
		}
		out.WriteString(value.string)
		from |= value.origin
		s = rest
	}
}

func isValueName(name string) bool {
	for i, c := range name {
		letter := c == '_' || 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// fieldError is a mistake at a place in an object.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return strings.TrimPrefix(e.path, ".") + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

// under puts a step in front of an error's path, so that no path is built while all goes well.
func under(step string, err error) error {
	if budget.Exceeded(err) {
		return err // Where that happens depends on the order in which a map is read.
	}
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{step + inner.path, inner.err}
	}
	return &fieldError{step, err}
}

// fill returns a deep copy of a JSON value with the placeholders in its strings and keys filled.
func (s *scope) fill(value any) (any, error) {
	switch value := value.(type) {
	case string:
		filled, err := expand(value, s.lookup)
		return filled.string, err
	case map[string]any:
		return s.fillMap(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			items[i], err = s.fill(item)
			if err != nil {
				return nil, under("["+strconv.Itoa(i)+"]", err)
			}
		}
		return items, nil
	default:
		return value, nil
	}
}

func (s *scope) fillMap(fields map[string]any) (map[string]any, error) {
	filled := make(map[string]any, len(fields))
	// Of several mistakes the same one must be reported each time, or status would never settle.
	var firstKey string
	var firstErr error
	fail := func(key string, err error) {
		if firstErr == nil || budget.Exceeded(err) || key < firstKey ||
			(key == firstKey && err.Error() < firstErr.Error()) {
			firstKey, firstErr = key, err
		}
	}
	for key, item := range fields {
		if budget.Exceeded(firstErr) {
			break
		}
		name, err := expand(key, s.lookup)
		if err != nil {
			fail(key, err)
			continue
		}
		if _, taken := filled[name.string]; taken {
			fail(name.string, errors.New("two keys come out the same; change a value or a key"))
		}
		filled[name.string], err = s.fill(item)
		if err != nil {
			fail(key, err)
		}
	}
	if firstErr != nil {
		return nil, under("."+firstKey, firstErr)
	}
	return filled, nil
}
