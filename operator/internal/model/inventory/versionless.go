package inventory

import (
	"maps"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// versionlessHash leaves out of an object's labels and annotations each value whose key is called
// "version", and the package's version wherever it is part of another value.
func versionlessHash(object *unstructured.Unstructured) string {
	original, _ := object.Object["metadata"].(map[string]any)
	content, metadata := maps.Clone(object.Object), maps.Clone(original)
	content["metadata"] = metadata
	version := object.GetLabels()[v1alpha1.VersionLabel]
	for _, field := range []string{"labels", "annotations"} {
		values, _ := metadata[field].(map[string]any)
		if len(values) == 0 {
			continue
		}
		values = maps.Clone(values)
		metadata[field] = values
		for key, value := range values {
			// What the API server might refuse stays in, and so counts as a change.
			switch text, isText := value.(string); {
			case !isText:
			case path.Base(key) == "version" && len(validation.IsValidLabelValue(text)) == 0:
				values[key] = ""
			case version != "" && strings.Contains(text, version) && len(validation.IsValidLabelValue(text)) == 0:
				values[key] = strings.ReplaceAll(text, version, "\x00")
			}
		}
	}
	return Hash(content)
}

// DiffersOnlyInVersion reports whether an object is one that has been applied, but for the version
// in its labels and annotations.
func (o Object) DiffersOnlyInVersion(applied Object) bool {
	return o.VersionlessHash != "" && o.VersionlessHash == applied.VersionlessHash &&
		applied.Fingerprint != "" && !applied.Prune
}
