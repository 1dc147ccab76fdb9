package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/internal/yamldoc"
)

const noOverride = -1

// patch is a parsed patch with its placeholders still in it.
type patch struct {
	description string
	// override is the index of the override that it belongs to, or noOverride.
	override int
	target   v1alpha1.Target

	// operations are those of a JSON 6902 patch, and nil for a merge patch.
	operations []any
	source     string
	// merges caches source as read for each kind, since the kind decides whether 1.10 is text.
	merges sync.Map
}

// parsePatches returns the class's patches and then its overrides', which is the order to apply.
func parsePatches(s Settings) ([]*patch, error) {
	var parsed []*patch
	add := func(written []v1alpha1.Patch, override int, owner string) error {
		for i, w := range written {
			p, err := parsePatch(w)
			if err != nil {
				return fmt.Errorf("patches[%d]%s: %w", i, owner, err)
			}
			p.override = override
			p.description = fmt.Sprintf("patches[%d]%s (%s)", i, owner, describeTarget(p.target))
			parsed = append(parsed, p)
		}
		return nil
	}
	if err := add(s.Patches, noOverride, ""); err != nil {
		return nil, err
	}
	for i, override := range s.Overrides {
		if err := add(override.Patches, i, " of "+describeOverride(override)); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parsePatch(written v1alpha1.Patch) (*patch, error) {
	body, err := yamldoc.Value(written.Patch, nil)
	if err != nil {
		return nil, err
	}
	if _, err := (&scope{sample: true, known: anyBuiltIns()}).fill(body); err != nil {
		return nil, err
	}
	p := &patch{source: written.Patch}
	if written.Target != nil {
		p.target = *written.Target
	}
	switch body := body.(type) {
	case []any:
		if written.Target == nil {
			return nil, errors.New("a JSON 6902 patch needs a target")
		}
		p.operations = body
		return p, validateOperations(body)
	case map[string]any:
		if written.Target == nil {
			p.target, err = targetNamedBy(&unstructured.Unstructured{Object: body})
		}
		return p, err
	default:
		return nil, errors.New("a patch is either part of an object (strategic merge) or a list of operations (JSON 6902)")
	}
}

func anyBuiltIns() map[string]text {
	return map[string]text{"NAMESPACE": {}, "INSTANCE": {}, "CONTROLLER_NAMESPACE": {}}
}

func validateOperations(operations []any) error {
	for i, item := range operations {
		operation, _ := item.(map[string]any)
		op, _ := operation["op"].(string)
		_, hasValue := operation["value"]
		switch {
		case !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, op):
			return fmt.Errorf("operation %d: op must be add, remove, replace, move, copy or test", i+1)
		case !isPointer(operation["path"]):
			return fmt.Errorf("operation %d: path must be a JSON pointer such as /spec/replicas", i+1)
		case (op == "move" || op == "copy") && !isPointer(operation["from"]):
			return fmt.Errorf("operation %d: from must be a JSON pointer such as /spec/replicas", i+1)
		case (op == "add" || op == "replace" || op == "test") && !hasValue:
			return fmt.Errorf("operation %d: %s needs a value", i+1, op)
		}
	}
	return nil
}

func isPointer(value any) bool {
	pointer, _ := value.(string)
	return strings.HasPrefix(pointer, "/")
}

func targetNamedBy(body *unstructured.Unstructured) (v1alpha1.Target, error) {
	if body.GetKind() == "" || body.GetName() == "" {
		return v1alpha1.Target{}, errors.New("give it a target, or write kind and metadata.name in the patch")
	}
	// Dots are all that a name has of a regular expression; QuoteMeta would break its placeholders.
	literal := strings.NewReplacer(".", `\.`).Replace
	return v1alpha1.Target{
		Group:     regexp.QuoteMeta(body.GroupVersionKind().Group),
		Kind:      regexp.QuoteMeta(body.GetKind()),
		Name:      literal(body.GetName()),
		Namespace: literal(body.GetNamespace()),
	}, nil
}

func (p *patch) overrides() []int {
	if p.override == noOverride {
		return nil
	}
	return []int{p.override}
}

func (p *patch) matcher(s *scope) (*matcher, error) {
	target, err := s.fillTarget(p.target)
	if err != nil {
		return nil, err
	}
	return newMatcher(target)
}

// mergeFor returns the merge patch as read for a kind. The caller must not change it.
func (p *patch) mergeFor(kind schema.GroupVersionKind) (map[string]any, error) {
	if cached, ok := p.merges.Load(kind); ok {
		return cached.(map[string]any), nil
	}
	like, _ := typedObject(kind)
	value, err := yamldoc.Value(p.source, like)
	if err != nil {
		return nil, err
	}
	body := value.(map[string]any)
	if _, namesAnObject := body["kind"]; namesAnObject {
		// As in kustomize, these only make the patch look like an object; the target decides.
		delete(body, "kind")
		unstructured.RemoveNestedField(body, "metadata", "name")
		unstructured.RemoveNestedField(body, "metadata", "namespace")
	}
	delete(body, "apiVersion")
	p.merges.Store(kind, body)
	return body, nil
}
