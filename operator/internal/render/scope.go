package render

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/render/budget"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// The sample tenant stands for every tenant in checks that need none. Its texts are unlikely ones,
// so that they can be told apart in what they were filled into.
const (
	sampleNamespace = "zqsampleqz"
	sampleValue     = "zqunsetqz"
)

// errPerTenant marks the use of a per-tenant placeholder where there is no tenant.
var errPerTenant = errors.New("differs by tenant")

// declaration is a value of the Package document.
type declaration struct {
	channel.Value
	whole *regexp.Regexp
}

type declarations map[string]declaration

func declare(values []channel.Value) (declarations, error) {
	declared := declarations{}
	for _, value := range values {
		next := declaration{Value: value}
		if value.Pattern != "" {
			var err error
			next.whole, err = regexp.Compile(anchored(value.Pattern))
			if err != nil {
				return nil, fmt.Errorf("the pattern of %s: %w", value.Name, err)
			}
		}
		declared[value.Name] = next
	}
	return declared, nil
}

// scope gives placeholders their values during one rendering.
type scope struct {
	declared declarations
	// layers hold values that may use placeholders. Later ones win.
	layers []map[string]string
	// known starts with the built-in values and the tenant's, and gains the others as they are used.
	known     map[string]text
	resolving []string
	// sample lets a value be unset, since an override or a tenant may still set it.
	sample bool
	// standIn, if set, gives a sample the text for an unset value.
	standIn func(name string) string
	// fromNamespace serves only messages.
	fromNamespace []v1alpha1.NamespaceValue
	budget        budget.Budget
}

func (s Settings) sharedScope(declared declarations, version string) *scope {
	known := map[string]text{"VERSION": {string: version}}
	if s.SharedNamespace != "" {
		known["CONTROLLER_NAMESPACE"] = text{string: s.SharedNamespace}
	}
	return &scope{declared: declared, layers: []map[string]string{s.Values}, known: known}
}

func (s Settings) sampleScope(declared declarations, version string, overrides []int) *scope {
	sample := s.namespaceScope(declared, version, sampleNamespace, overrides)
	sample.sample = true
	return sample
}

func (s Settings) namespaceScope(declared declarations, version, namespace string, overrides []int) *scope {
	controllerNamespace := text{string: s.ControllerNamespaceFor(namespace)}
	if s.NamespacePerTenant() {
		controllerNamespace.origin = perTenant
	}
	layers := []map[string]string{s.Values}
	for i, override := range s.Overrides {
		if slices.Contains(overrides, i) {
			layers = append(layers, override.Values)
		}
	}
	return &scope{declared: declared, layers: layers, fromNamespace: s.ValuesFromNamespace, known: map[string]text{
		"VERSION":              {string: version},
		"NAMESPACE":            {namespace, perTenant},
		"INSTANCE":             {Instance(s.Class, namespace), perTenant},
		"CONTROLLER_NAMESPACE": controllerNamespace,
	}}
}

// setTenantValues takes a tenant's values as plain text.
func (s *scope) setTenantValues(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := checkSettable(name); err != nil {
			return err
		}
		if err := s.checkPattern(name, values[name]); err != nil {
			return err
		}
		s.known[name] = text{values[name], fromTenant}
	}
	return nil
}

func checkSettable(name string) error {
	switch {
	case !isValueName(name):
		return fmt.Errorf("the name %q must be letters, digits and _, and not start with a digit", name)
	case name == "VERSION" || name == "NAMESPACE" || name == "INSTANCE" || name == "CONTROLLER_NAMESPACE":
		return fmt.Errorf("%s is set by Stagger; remove it from the values", name)
	}
	return nil
}

func (s *scope) checkPattern(name, value string) error {
	if declared := s.declared[name]; declared.whole != nil && !declared.whole.MatchString(value) {
		return fmt.Errorf("the value of %s must match the package's pattern %q", name, declared.Pattern)
	}
	return nil
}

// lookup gives a placeholder's text, and counts it as used once more.
func (s *scope) lookup(name string) (text, error) {
	value, err := s.resolve(name)
	switch {
	case err != nil:
		return text{}, err
	case len(s.resolving) > 0:
		return value, s.budget.AddToPackage(len(value.string))
	}
	return value, s.budget.AddToObject(len(value.string))
}

func (s *scope) resolve(name string) (text, error) {
	if value, ok := s.known[name]; ok {
		return value, nil
	}
	written, ok := s.written(name)
	if !ok {
		return s.missing(name)
	}
	if start := slices.Index(s.resolving, name); start >= 0 {
		return text{}, fmt.Errorf("values refer to each other in a circle (%s -> %s); break it",
			strings.Join(s.resolving[start:], " -> "), name)
	}
	s.resolving = append(s.resolving, name)
	value, err := expand(written, s.lookup)
	s.resolving = s.resolving[:len(s.resolving)-1]
	//nolint:errorlint // Only the innermost value is named.
	if err == errMalformedPlaceholder || err == errTextTooLong {
		err = fmt.Errorf("the value of %s: %w", name, err)
	}
	if standIn := s.sample && value.has(perTenant|unset); err == nil && !standIn {
		err = s.checkPattern(name, value.string)
	}
	if err != nil {
		return text{}, err
	}
	s.known[name] = value
	return value, nil
}

func (s *scope) written(name string) (string, bool) {
	for _, layer := range slices.Backward(s.layers) {
		if value, ok := layer[name]; ok {
			return value, true
		}
	}
	if value := s.declared[name].Default; value != nil {
		return *value, true
	}
	return "", false
}

func (s *scope) missing(name string) (text, error) {
	switch {
	case name == "NAMESPACE" || name == "INSTANCE":
		return text{}, fmt.Errorf(
			"${%s} %w, but the object is shared by all; put ${INSTANCE} in its name, or do without the placeholder",
			name, errPerTenant)
	case name == "CONTROLLER_NAMESPACE":
		return text{}, sharedNamespaceError{
			fmt.Errorf("${%s} %w, but the object is shared by all; set the class's sharedNamespace",
				name, errPerTenant),
		}
	case s.standIn != nil:
		return text{s.standIn(name), unset}, nil
	case s.sample:
		return text{sampleValue, unset}, nil
	case s.namespaceKey(name) != "":
		return text{}, fmt.Errorf("${%[1]s} has no value; ask an admin to set %[2]s, or values.%[1]s in the class",
			name, s.namespaceKey(name))
	}
	return text{}, fmt.Errorf(
		"${%[1]s} has no value; set values.%[1]s in the class, or write $${%[1]s} for the text itself", name)
}

// lookupAdminSet is lookup for text that decides which object or field is written.
func (s *scope) lookupAdminSet(name string) (text, error) {
	value, err := s.lookup(name)
	if err == nil && value.has(fromTenant) {
		if key := s.namespaceKey(name); key != "" {
			return text{}, fmt.Errorf("${%s} comes from %s, which may not choose a name, a namespace or what a patch "+
				"applies to; set it in an override", name, key)
		}
		return text{}, fmt.Errorf("${%s} comes from the Context's values, which may not choose a name, "+
			"a namespace or what a patch applies to; remove it there", name)
	}
	return value, err
}
