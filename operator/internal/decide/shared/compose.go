package shared

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/check"
)

// Version is one version's shared objects, rendered with one set of settings.
type Version struct {
	Version string
	// Objects leave out the CRDs.
	Objects []*unstructured.Unstructured
	CRDs    []CRD
	// OwnRoles have exactly its rules, and are what its copies are bound to.
	OwnRoles []*unstructured.Unstructured
	// Namespace is where the settings put shared objects. It may be empty.
	Namespace string
	// Ignored gives the fields of an object that the class leaves to others.
	Ignored func(*unstructured.Unstructured) inventory.Ignored
	// Findings are about the whole version.
	Findings check.Report
	// Complete is true for a chart or a base, which has no shared objects only if it needs none.
	Complete bool
	// Released is true for the newest of a channel. The admin chose it, so it may bring objects
	// that a version which only a tenant chose may merely keep.
	Released bool
	// RulesOnly is true for roles that add rules to those of the same name, and are not applied themselves.
	RulesOnly bool
}

// Empty reports whether the version has no shared objects at all, and so leaves them to another.
func (v Version) Empty() bool { return !v.Complete && len(v.Objects) == 0 && len(v.CRDs) == 0 }

// IsRole reports whether objects of the kind hold the rules of every version in use.
func IsRole(kind schema.GroupKind) bool {
	return kind.Group == "rbac.authorization.k8s.io" && (kind.Kind == "Role" || kind.Kind == "ClusterRole")
}

// Compose gives the objects of from, with the rules of the other versions in use added to its
// roles, then what only those others have, and then the own roles of all.
func Compose(from Version, others []Version, existing []inventory.Object) []*unstructured.Unstructured {
	composed := make([]*unstructured.Unstructured, len(from.Objects))
	position := map[inventory.Key]int{}
	for i, object := range from.Objects {
		composed[i], position[inventory.RefOf(object).Key()] = object.DeepCopy(), i
	}
	for _, other := range others {
		for _, object := range other.Objects {
			key := inventory.RefOf(object).Key()
			switch i, have := position[key]; {
			case have && IsRole(key.GroupKind):
				addRules(composed[i], object)
			case !have && !other.RulesOnly &&
				(other.Released || IsRole(key.GroupKind) || inventory.Index(existing, key) >= 0):
				position[key], composed = len(composed), append(composed, object.DeepCopy())
			}
		}
	}
	for _, version := range append([]Version{from}, others...) {
		for _, role := range version.OwnRoles {
			key := inventory.RefOf(role).Key()
			if _, have := position[key]; !have {
				position[key], composed = len(composed), append(composed, role.DeepCopy())
			}
		}
	}
	return composed
}

// addRules reports whether the role lacked any of the other's rules.
func addRules(role, from *unstructured.Unstructured) (added bool) {
	rules, _ := role.Object["rules"].([]any)
	more, _ := from.Object["rules"].([]any)
	for _, rule := range more {
		if !slices.ContainsFunc(rules, func(known any) bool { return equality.Semantic.DeepEqual(known, rule) }) {
			rules = append(rules, rule)
			role.Object["rules"], added = rules, true
		}
	}
	return added
}

// Mark annotates an object with its package, and with a hash that is the same for every class and
// version that wants the same of it.
func Mark(object *unstructured.Unstructured, packageName string) {
	neutral := object.DeepCopy()
	for _, label := range []string{v1alpha1.ClassLabel, v1alpha1.VersionLabel} {
		unstructured.RemoveNestedField(neutral.Object, "metadata", "labels", label)
	}
	mark(object, packageName, inventory.Hash(neutral.Object))
}

func mark(object *unstructured.Unstructured, packageName, content string) {
	object.SetAnnotations(with(object.GetAnnotations(), inventory.PackageAnnotation, packageName,
		inventory.ContentAnnotation, content))
}

func with(entries map[string]string, pairs ...string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	for pair := range slices.Chunk(pairs, 2) {
		entries[pair[0]] = pair[1]
	}
	return entries
}

// CRD is a CRD with the version that it comes from.
type CRD struct {
	render.CRD
	Version string
	// Hash covers the version too, because the label that holds it keeps older ones out.
	Hash string
}

// CRDsOf gives the CRDs of a rendered version.
func CRDsOf(version string, rendered []render.CRD) (crds []CRD) {
	for _, crd := range rendered {
		digest := sha256.Sum256(crd.JSON)
		crds = append(crds, CRD{crd, version, inventory.Hash([]string{hex.EncodeToString(digest[:]), version})})
	}
	return crds
}

// composeCRDs gives those of from, and those that only another released version in use has.
func composeCRDs(from Version, others []Version) (crds []CRD) {
	have := map[string]bool{}
	for i, version := range append([]Version{from}, others...) {
		if i > 0 && !version.Released {
			continue
		}
		for _, crd := range version.CRDs {
			if !have[crd.Name] {
				have[crd.Name], crds = true, append(crds, crd)
			}
		}
	}
	return crds
}

// Ref names the CRD.
func (c CRD) Ref() inventory.Ref {
	return inventory.Ref{
		APIVersion: apiextensionsv1.SchemeGroupVersion.String(),
		Kind:       inventory.CRD.Kind,
		Name:       c.Name,
	}
}

// Decode gives an *conditions.Obstacle for what is not a CRD.
func (c CRD) Decode() (*apiextensionsv1.CustomResourceDefinition, error) {
	decoded := &apiextensionsv1.CustomResourceDefinition{}
	if err := json.Unmarshal(c.JSON, decoded); err != nil {
		return nil, &conditions.Obstacle{
			Reason:  v1alpha1.ReasonInvalidPackage,
			Message: fmt.Sprintf("CRD %s: %v", c.Name, err),
		}
	}
	return decoded, nil
}

// Manifest gives the CRD as it is applied.
func (c CRD) Manifest(class, packageName string) (*unstructured.Unstructured, error) {
	manifest := &unstructured.Unstructured{}
	if err := manifest.UnmarshalJSON(c.JSON); err != nil {
		return nil, err
	}
	delete(manifest.Object, "status")
	manifest.SetLabels(with(manifest.GetLabels(), v1alpha1.ClassLabel, class, v1alpha1.VersionLabel,
		render.VersionLabelValue(c.Version)))
	mark(manifest, packageName, c.Hash)
	return manifest, nil
}
