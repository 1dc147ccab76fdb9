package render

import (
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patcher applies the patches of one rendering.
type patcher struct {
	scope    *scope
	patches  []*patch
	matchers []*matcher
}

func newPatcher(all []*patch, s *scope, overrides []int) (*patcher, error) {
	result := &patcher{scope: s}
	for _, p := range all {
		if p.override != noOverride && !slices.Contains(overrides, p.override) {
			continue
		}
		m, err := p.matcher(s)
		if errors.Is(err, errPerTenant) {
			continue // It names a tenant's object, and these are the shared ones.
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.description, err)
		}
		result.patches, result.matchers = append(result.patches, p), append(result.matchers, m)
	}
	return result, nil
}

func (r *patcher) targets(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.matchers, func(m *matcher) bool { return m.matches(obj) })
}

// apply patches obj in place, and reports false where a patch deletes it.
func (r *patcher) apply(obj *unstructured.Unstructured) (kept bool, err error) {
	for i, p := range r.patches {
		if !r.matchers[i].matches(obj) {
			continue
		}
		before := keyOf(obj)
		if p.operations != nil {
			obj.Object, err = r.applyOperations(p, obj)
		} else {
			obj.Object, err = r.applyMerge(p, obj)
		}
		switch {
		case errors.Is(err, errPerTenant):
			return false, fmt.Errorf("%s uses a placeholder that differs by tenant, but this object is shared by all; narrow the patch's target", p.description)
		case err != nil:
			return false, fmt.Errorf("%s: %w", p.description, err)
		case obj.Object == nil:
			return false, nil
		case keyOf(obj) != before:
			return false, fmt.Errorf("%s changes its kind, name or namespace, which a patch may not; change the package instead", p.description)
		}
	}
	return true, nil
}

func (r *patcher) applyOperations(p *patch, obj *unstructured.Unstructured) (map[string]any, error) {
	for _, operation := range p.operations {
		for _, field := range []string{"path", "from"} {
			pointer, _ := operation.(map[string]any)[field].(string)
			if _, err := expand(pointer, r.scope.lookupAdminSet); err != nil {
				return nil, err
			}
		}
	}
	operations, err := r.scope.fill(p.operations)
	if err != nil {
		return nil, err
	}
	return patchAsJSON(obj, operations, func(document, patch []byte) ([]byte, error) {
		decoded, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = maxTextBytes
		return decoded.ApplyWithOptions(document, options)
	})
}

// applyMerge returns nil for a patch that deletes the object.
func (r *patcher) applyMerge(p *patch, obj *unstructured.Unstructured) (map[string]any, error) {
	written, err := p.mergeFor(obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if written["$patch"] == "delete" {
		return nil, nil
	}
	body, err := r.scope.fillMap(written)
	if err != nil {
		return nil, err
	}
	typed, builtIn := typedObject(obj.GroupVersionKind())
	if !builtIn {
		// Without a schema there are no merge keys, so lists are replaced, as in kustomize.
		return patchAsJSON(obj, body, jsonpatch.MergePatch)
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(obj.Object, body, typed)
	if err != nil {
		return nil, explainPatchError(obj, err)
	}
	return merged, nil
}

func patchAsJSON(obj *unstructured.Unstructured, body any, apply func(document, patch []byte) ([]byte, error)) (map[string]any, error) {
	document, err := kjson.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	patch, err := kjson.Marshal(body)
	if err != nil {
		return nil, err
	}
	if document, err = apply(document, patch); err != nil {
		return nil, explainPatchError(obj, err)
	}
	var patched map[string]any
	err = kjson.Unmarshal(document, &patched)
	return patched, err
}

// explainPatchError withholds the libraries' words about a Secret, since they may quote it.
func explainPatchError(obj *unstructured.Unstructured, err error) error {
	if kindOf(obj) == secretKind {
		return errors.New("it does not fit the Secret; check its paths")
	}
	return fmt.Errorf("it does not fit the object; correct it or narrow its target: %w", err)
}
