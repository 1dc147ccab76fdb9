package render

import (
	"regexp/syntax"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// UnmatchedPatches describes each patch of s, its overrides' too, that matches nothing in any of
// the templates, whatever the tenant. Without templates nothing is known, and it returns nil.
func UnmatchedPatches(s Settings, templates []*Template) []string {
	patches, err := parsePatches(s)
	if err != nil || len(templates) == 0 {
		return nil // Validate reports a patch that does not parse.
	}
	var unmatched []string
	for _, p := range patches {
		if !slices.ContainsFunc(templates, func(t *Template) bool { return t.matchesShared(s, p) || t.matchesSomeTenant(s, p) }) {
			unmatched = append(unmatched, p.description)
		}
	}
	return unmatched
}

func (t *Template) matchesShared(s Settings, p *patch) bool {
	m, err := p.matcher(s.sharedScope(t.declared, t.version))
	return p.override == noOverride && err == nil && slices.ContainsFunc(t.sharedIdentities, m.matches)
}

func (t *Template) matchesSomeTenant(s Settings, p *patch) bool {
	sample := s.sampleScope(t.declared, t.version, p.overrides())
	m, err := p.matcher(sample)
	if err != nil {
		return false
	}
	open := strings.NewReplacer(Instance(s.Class, sampleNamespace), anyName, sampleNamespace, anyName, sampleValue, anyName).Replace
	// The patched objects count too, since a patch may go by a label that an earlier one adds.
	return slices.ContainsFunc(slices.Concat(unpatched(t.perNamespace, sample), t.sample), func(obj *unstructured.Unstructured) bool {
		return m.matchesKind(obj) &&
			couldMatch(m.name.source, open(obj.GetName())) && couldMatch(m.namespace.source, open(obj.GetNamespace())) &&
			couldSelect(m.labels, obj.GetLabels(), open) && couldSelect(m.annotations, obj.GetAnnotations(), open)
	})
}

func unpatched(sources []source, s *scope) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, src := range sources {
		if obj, err := src.fill(s); err == nil {
			objects = append(objects, obj)
		}
	}
	return objects
}

// couldSelect takes a value that depends on the tenant to be whatever the selector asks for.
func couldSelect(selector labels.Selector, values labels.Set, open func(string) string) bool {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if !requirement.Matches(values) && !strings.Contains(open(values[requirement.Key()]), anyName) {
			return false
		}
	}
	return true
}

const (
	// anyName stands, within a text, for whatever name a tenant has.
	anyName        = "\x00"
	nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-"
)

// couldMatch reports whether an expression matches a text for some choice of each anyName in it.
// It runs the expression's automaton, letting anyName take one or more steps.
func couldMatch(expression, text string) bool {
	if expression == "" {
		return true
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return false
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return false
	}
	current := states{}
	current.enter(program, uint32(program.Start)) //nolint:gosec // An index into the program.
	for _, c := range text {
		if string(c) != anyName {
			current = current.step(program, string(c))
			continue
		}
		current = current.step(program, nameCharacters)
		for known := 0; known < len(current); {
			known = len(current)
			for state := range current.step(program, nameCharacters) {
				current[state] = true
			}
		}
	}
	for state := range current {
		if program.Inst[state].Op == syntax.InstMatch {
			return true
		}
	}
	return false
}

// states is a set of places in an expression's program.
type states map[uint32]bool

// enter adds a state and all that it leads to without reading a character.
func (s states) enter(program *syntax.Prog, state uint32) {
	if s[state] {
		return
	}
	s[state] = true
	switch instruction := program.Inst[state]; instruction.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		s.enter(program, instruction.Out)
		s.enter(program, instruction.Arg)
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		s.enter(program, instruction.Out)
	default:
	}
}

// step returns the states that reading any one of the characters leads to.
func (s states) step(program *syntax.Prog, characters string) states {
	next := states{}
	for state := range s {
		if instruction := program.Inst[state]; len(instruction.Rune) > 0 && strings.ContainsFunc(characters, instruction.MatchRune) {
			next.enter(program, instruction.Out)
		}
	}
	return next
}
