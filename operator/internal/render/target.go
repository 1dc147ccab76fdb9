package render

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Matches reports whether a target picks an object, as in kustomize: group, version, kind, name and
// namespace are regular expressions on the whole text. An invalid target matches nothing.
func Matches(target v1alpha1.Target, obj *unstructured.Unstructured) bool {
	m, err := newMatcher(target)
	return err == nil && m.matches(obj)
}

// ValidateTarget reports a regular expression, selector or placeholder that does not parse.
func ValidateTarget(target v1alpha1.Target) error {
	filled, err := Settings{}.sampleScope(nil, "0.0.0", nil).fillTarget(target)
	if err != nil {
		return err
	}
	_, err = newMatcher(filled)
	return err
}

// FillTarget fills the placeholders of a target for a tenant or, where its Namespace is empty, for
// the shared objects. A target that cannot be filled comes back as it is, and so matches nothing.
func (t *Template) FillTarget(target v1alpha1.Target, tenant Tenant) v1alpha1.Target {
	s := t.settings.sharedScope(t.declared, t.version)
	if tenant.Namespace != "" {
		s = t.settings.namespaceScope(t.declared, t.version, tenant.Namespace, tenant.Overrides)
	}
	filled, err := s.fillTarget(target)
	if err != nil {
		return target
	}
	return filled
}

func (s *scope) fillTarget(target v1alpha1.Target) (v1alpha1.Target, error) {
	quoted := func(name string) (text, error) {
		value, err := s.lookupAdminSet(name)
		value.string = regexp.QuoteMeta(value.string)
		return value, err
	}
	for _, field := range []struct {
		value  *string
		lookup func(string) (text, error)
	}{
		{&target.Name, quoted},
		{&target.Namespace, quoted},
		{&target.LabelSelector, s.lookupAdminSet},
		{&target.AnnotationSelector, s.lookupAdminSet},
	} {
		filled, err := expand(*field.value, field.lookup)
		if err != nil {
			return target, fmt.Errorf("target: %w", err)
		}
		*field.value = filled.string
	}
	return target, nil
}

type matcher struct {
	group, version, kind, name, namespace pattern
	labels, annotations                   labels.Selector
}

func newMatcher(target v1alpha1.Target) (*matcher, error) {
	m := &matcher{
		group:     pattern{source: target.Group},
		version:   pattern{source: target.Version},
		kind:      pattern{source: target.Kind},
		name:      pattern{source: target.Name},
		namespace: pattern{source: target.Namespace},
	}
	for _, p := range []*pattern{&m.group, &m.version, &m.kind, &m.name, &m.namespace} {
		if err := p.compile(); err != nil {
			return nil, fmt.Errorf("target: %q is not a regular expression (for any text write .*): %w", p.source, err)
		}
	}
	var err error
	if m.labels, err = labels.Parse(target.LabelSelector); err != nil {
		return nil, fmt.Errorf("target.labelSelector: %w", err)
	}
	if m.annotations, err = labels.Parse(target.AnnotationSelector); err != nil {
		return nil, fmt.Errorf("target.annotationSelector: %w", err)
	}
	return m, nil
}

func (m *matcher) matches(obj *unstructured.Unstructured) bool {
	return m.matchesKind(obj) && m.name.matches(obj.GetName()) && m.namespace.matches(obj.GetNamespace()) &&
		(m.labels.Empty() || m.labels.Matches(labels.Set(obj.GetLabels()))) &&
		(m.annotations.Empty() || m.annotations.Matches(labels.Set(obj.GetAnnotations())))
}

func (m *matcher) matchesKind(obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind()
	return m.kind.matches(kind.Kind) && m.group.matches(kind.Group) && m.version.matches(kind.Version)
}

// pattern is a regular expression on a whole text. Most are plain names, which need no compiling.
type pattern struct {
	source   string
	compiled *regexp.Regexp
}

func (p *pattern) compile() (err error) {
	if regexp.QuoteMeta(p.source) != p.source {
		p.compiled, err = regexp.Compile(anchored(p.source))
	}
	return err
}

func (p *pattern) matches(s string) bool {
	if p.compiled != nil {
		return p.compiled.MatchString(s)
	}
	return p.source == "" || p.source == s
}

func anchored(expression string) string {
	return "^(?:" + expression + ")$"
}

func describeTarget(target v1alpha1.Target) string {
	var parts []string
	for _, field := range [][2]string{
		{"group", target.Group}, {"version", target.Version}, {"kind", target.Kind},
		{"name", target.Name}, {"namespace", target.Namespace},
		{"labels", target.LabelSelector}, {"annotations", target.AnnotationSelector},
	} {
		if field[1] != "" {
			parts = append(parts, field[0]+" "+field[1])
		}
	}
	if len(parts) == 0 {
		return "every object"
	}
	return strings.Join(parts, ", ")
}
