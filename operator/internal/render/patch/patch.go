// Package patch applies strategic merge patches and JSON 6902 patches to decoded objects.
//
// It follows kustomize, apart from the order of merged lists, without linking it. kustomize would cost the operator the
// memory of its copy of Kubernetes's schema, and a newer kustomize could change how a running revision renders.
package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// maxCopyBytes stops copy operations that double an object again and again.
const maxCopyBytes = 2 << 20

// Merge applies a strategic merge patch, and may change both arguments. typed is an object of the
// kind's Go type. Where it is nil there are no merge keys, so lists are replaced.
func Merge(object, body map[string]any, typed any) (map[string]any, error) {
	if typed != nil && hasKubectlDirective(body) {
		return mergeAsKubectl(object, body, typed)
	}
	var schema strategicpatch.LookupPatchMeta
	if typed != nil {
		var err error
		schema, err = strategicpatch.NewPatchMetaFromStruct(typed)
		if err != nil {
			return nil, err
		}
	}
	return mergeMap(object, body, schema)
}

// mergeAsKubectl refuses what makes the library panic, such as a map where it compares names.
func mergeAsKubectl(object, body map[string]any, typed any) (merged map[string]any, err error) {
	defer func() {
		if recover() != nil {
			merged, err = nil, errors.New("it has a map, a list or null where a name or a number belongs")
		}
	}()
	return strategicpatch.StrategicMergeMapPatch(object, body, typed)
}

// hasKubectlDirective finds what kubectl knows and kustomize does not, such as $retainKeys.
func hasKubectlDirective(value any) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if hasKubectlDirective(item) {
				return true
			}
		}
	case map[string]any:
		for key, item := range value {
			if key == "$retainKeys" || strings.HasPrefix(key, "$setElementOrder/") ||
				strings.HasPrefix(key, "$deleteFromPrimitiveList/") || hasKubectlDirective(item) {
				return true
			}
		}
	}
	return false
}

// Apply applies the operations of a JSON 6902 patch.
func Apply(object map[string]any, operations []any) (map[string]any, error) {
	return asJSON(object, withLenientReplace(object, operations), func(document, patch []byte) ([]byte, error) {
		decoded, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = maxCopyBytes
		return decoded.ApplyWithOptions(document, options)
	})
}

// withLenientReplace lets replace set a key that is absent. For a key, add does just that. For an
// index it would insert, so a path that may end in one is left alone.
func withLenientReplace(object map[string]any, operations []any) []any {
	lenient := slices.Clone(operations)
	for i, item := range operations {
		operation, _ := item.(map[string]any)
		path, _ := operation["path"].(string)
		if operation["op"] == "replace" && endsInKey(object, strings.Split(path, "/")[1:]) {
			lenient[i] = map[string]any{"op": "add", "path": path, "value": operation["value"]}
		}
	}
	return lenient
}

// endsInKey needs the object only for a key that looks like an index, such as a port in a ConfigMap.
func endsInKey(object map[string]any, steps []string) bool {
	last := len(steps) - 1
	if last < 0 || strings.Trim(steps[last], "+-0123456789") != "" {
		return last >= 0
	}
	parent, _, _ := unstructured.NestedFieldNoCopy(object, steps[:last]...)
	_, isMap := parent.(map[string]any)
	return isMap
}

func asJSON(
	object map[string]any, body any, apply func(document, patch []byte) ([]byte, error),
) (map[string]any, error) {
	document, err := kjson.Marshal(object)
	if err != nil {
		return nil, err
	}
	patch, err := kjson.Marshal(body)
	if err != nil {
		return nil, err
	}
	document, err = apply(document, patch)
	if err != nil {
		return nil, err
	}
	var patched map[string]any
	err = kjson.Unmarshal(document, &patched)
	return patched, err
}

// ValidateOperations finds what is wrong with a JSON 6902 patch whatever the object.
func ValidateOperations(operations []any) error {
	isPointer := func(value any) bool {
		pointer, _ := value.(string)
		return strings.HasPrefix(pointer, "/")
	}
	for i, item := range operations {
		operation, _ := item.(map[string]any)
		op, _ := operation["op"].(string)
		_, hasValue := operation["value"]
		needsFrom, needsValue := op == "move" || op == "copy", op == "add" || op == "replace" || op == "test"
		switch {
		case !needsFrom && !needsValue && op != "remove":
			return fmt.Errorf("operation %d: op must be add, remove, replace, move, copy or test", i+1)
		case !isPointer(operation["path"]):
			return fmt.Errorf("operation %d: path must be a JSON pointer such as /spec/replicas", i+1)
		case needsFrom && !isPointer(operation["from"]):
			return fmt.Errorf("operation %d: from must be a JSON pointer such as /spec/replicas", i+1)
		case needsValue && !hasValue:
			return fmt.Errorf("operation %d: %s needs a value", i+1, op)
		}
	}
	return nil
}
