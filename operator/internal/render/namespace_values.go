package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// MaxValueBytes is for a value from an annotation what the schema sets for all others.
const MaxValueBytes = 4096

// NamespaceValues returns what a Namespace gives for s.ValuesFromNamespace, or nil.
func (s Settings) NamespaceValues(labels, annotations map[string]string) (values map[string]string) {
	for _, from := range s.ValuesFromNamespace {
		value, found := labels[from.Label]
		if from.Annotation != "" {
			value, found = annotations[from.Annotation]
		}
		if !found {
			continue
		}
		if values == nil {
			values = map[string]string{}
		}
		values[from.Name] = value
	}
	return values
}

// plainValues are those that are filled in as they are, and never reach Helm.
func (t Tenant) plainValues() map[string]string {
	if len(t.NamespaceValues) == 0 {
		return t.Values
	}
	values := maps.Clone(t.NamespaceValues)
	maps.Copy(values, t.Values)
	return values
}

// setNamespaceValues trusts them no more than a tenant's, since some clusters let tenants label
// their namespaces.
func (s *scope) setNamespaceValues(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		err := s.setTenantValues(map[string]string{name: values[name]})
		if len(values[name]) > MaxValueBytes {
			err = fmt.Errorf("the value of %s is longer than %d bytes; shorten it", name, MaxValueBytes)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.namespaceKey(name), err)
		}
	}
	return nil
}

// namespaceKey says where on the Namespace a value is read, or gives "".
func (s *scope) namespaceKey(name string) string {
	switch i := slices.IndexFunc(s.fromNamespace,
		func(from v1alpha1.NamespaceValue) bool { return from.Name == name }); {
	case i < 0:
		return ""
	case s.fromNamespace[i].Annotation != "":
		return "the Namespace's annotation " + s.fromNamespace[i].Annotation
	default:
		return "the Namespace's label " + s.fromNamespace[i].Label
	}
}
