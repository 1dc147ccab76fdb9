package channel

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/internal/yamldoc"
)

// PackageSpec is what the optional Package document says about a version.
type PackageSpec struct {
	// Manages lists the kinds that the controller reconciles. Nil: the package's namespaced CRDs.
	Manages []v1alpha1.ManagedKind `json:"manages,omitzero"`
	// Values declares placeholders, with their defaults and patterns.
	Values []Value `json:"values,omitempty"`
	// UpgradeFrom is the range of versions that may be swapped for this one.
	UpgradeFrom string `json:"upgradeFrom,omitempty"`
	// DowngradeTo is the range of versions that this one may go back to.
	DowngradeTo string `json:"downgradeTo,omitempty"`
}

// Value declares a placeholder.
type Value struct {
	Name string `json:"name"`
	// Default is nil where somebody has to set the value.
	Default *string `json:"default,omitempty"`
	// Pattern is a regular expression that the whole value must match.
	Pattern     string `json:"pattern,omitempty"`
	Description string `json:"description,omitempty"`
}

type packageDocument struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            PackageSpec       `json:"spec"`
}

var (
	packageKind   = schema.GroupVersionKind{Group: "stagger.dev", Version: "v1alpha1", Kind: "Package"}
	valueName     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	builtInValues = []string{"NAMESPACE", "CONTROLLER_NAMESPACE", "INSTANCE", "VERSION"}
)

func isPackageDocument(kind schema.GroupVersionKind) bool {
	return strings.EqualFold(kind.Group, packageKind.Group) && strings.EqualFold(kind.Kind, packageKind.Kind)
}

func parseSpec(document yamldoc.Document, kind schema.GroupVersionKind) (PackageSpec, error) {
	if kind != packageKind {
		return PackageSpec{}, fmt.Errorf("write apiVersion %s and kind %s, not %s and %s",
			packageKind.GroupVersion(), packageKind.Kind, kind.GroupVersion(), kind.Kind)
	}
	var decoded packageDocument
	if err := document.Decode(&decoded); err != nil {
		return PackageSpec{}, err
	}
	return decoded.Spec, decoded.Spec.validate()
}

func (s PackageSpec) validate() error {
	if _, err := ParseRange(s.UpgradeFrom); err != nil {
		return fmt.Errorf("spec.upgradeFrom: %w", err)
	}
	if _, err := ParseRange(s.DowngradeTo); err != nil {
		return fmt.Errorf("spec.downgradeTo: %w", err)
	}
	for i, kind := range s.Manages {
		if err := validateManagedKind(kind); err != nil {
			return fmt.Errorf("spec.manages[%d]: %w", i, err)
		}
	}
	declared := map[string]bool{}
	for i, value := range s.Values {
		if declared[value.Name] {
			return fmt.Errorf("spec.values[%d]: %s is declared twice; remove one", i, value.Name)
		}
		declared[value.Name] = true
		if err := value.validate(); err != nil {
			return fmt.Errorf("spec.values[%d]: %w", i, err)
		}
	}
	return nil
}

func validateManagedKind(kind v1alpha1.ManagedKind) error {
	if kind.Kind == "" {
		return errors.New(`kind is missing; write "*" for all kinds of the group`)
	}
	for _, glob := range []string{kind.Group, kind.Kind} {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q is not a valid glob", glob)
		}
	}
	marker := kind.Suspend
	switch {
	case strings.Contains(kind.Group, "/"):
		return fmt.Errorf("write the group %q without its version", kind.Group)
	case marker == nil:
		return nil
	case (marker.Annotation == "") == (marker.Field == ""):
		return errors.New("suspend needs either annotation or field")
	case marker.Annotation != "" && len(validation.IsQualifiedName(marker.Annotation)) > 0:
		return fmt.Errorf("suspend.annotation %q is not a valid annotation key", marker.Annotation)
	case marker.Field != "" && slices.Contains(strings.Split(marker.Field, "."), ""):
		return fmt.Errorf("suspend.field %q must be a dotted path such as spec.suspend", marker.Field)
	}
	return nil
}

func (v Value) validate() error {
	if !valueName.MatchString(v.Name) {
		return fmt.Errorf("the name %q must be letters, digits and _, and not start with a digit", v.Name)
	}
	if slices.Contains(builtInValues, v.Name) {
		return fmt.Errorf("%s is set by Stagger; choose another name", v.Name)
	}
	if v.Pattern == "" {
		return nil
	}
	if _, err := regexp.Compile(v.Pattern); err != nil {
		return fmt.Errorf("the pattern of %s: %w", v.Name, err)
	}
	whole, err := regexp.Compile("^(?:" + v.Pattern + ")$")
	if err != nil {
		return fmt.Errorf("the pattern of %s: %w", v.Name, err)
	}
	// A default with placeholders can only be checked once they are filled.
	if v.Default != nil && !strings.Contains(*v.Default, "${") && !whole.MatchString(*v.Default) {
		return fmt.Errorf("the default of %s does not match its pattern %q", v.Name, v.Pattern)
	}
	return nil
}
