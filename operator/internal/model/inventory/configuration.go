package inventory

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	configMap = schema.GroupKind{Kind: "ConfigMap"}
	secret    = schema.GroupKind{Kind: "Secret"}
)

// IsConfiguration reports whether the object is a ConfigMap or a Secret.
func (r Ref) IsConfiguration() bool {
	kind := r.GVK().GroupKind()
	return kind == configMap || kind == secret
}

// configurationFields are the fields of a pod spec that name a ConfigMap or a Secret for the pod to
// read: in env, envFrom, volumes and projected volumes.
var configurationFields = map[string]schema.GroupKind{
	"configMap": configMap, "configMapRef": configMap, "configMapKeyRef": configMap,
	"secret": secret, "secretRef": secret, "secretKeyRef": secret,
}

// configurationOf lists the ConfigMaps and Secrets that a workload's pods read.
func configurationOf(workload *unstructured.Unstructured) (keys []Key) {
	var walk func(node any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(item)
			}
		case map[string]any:
			for field, child := range node {
				kind, refers := configurationFields[field]
				if reference, _ := child.(map[string]any); refers {
					name, _ := reference["name"].(string)
					secretName, _ := reference["secretName"].(string)
					keys = append(keys, Key{kind, workload.GetNamespace(), cmp.Or(name, secretName)})
				} else {
					walk(child)
				}
			}
		}
	}
	podSpec, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec")
	walk(podSpec)
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(keys)
}

// restartReaders marks for a restart each workload of wanted whose pods read a ConfigMap or Secret
// that changes, appears or goes. A process commonly reads its configuration only when it starts, so
// without a restart the old configuration would run, and soak, in place of the new.
func restartReaders(wanted, current []Object) {
	hashIn := func(objects []Object, key Key) string {
		if i := Index(objects, key); i >= 0 && !objects[i].Prune {
			return objects[i].Hash
		}
		return ""
	}
	for _, object := range wanted {
		// An entry without a hash is new, or was rebuilt from the cluster and has nothing to compare with.
		if object.Workload == nil || hashIn(current, object.Key()) == "" {
			continue
		}
		if slices.ContainsFunc(object.Reads, func(key Key) bool { return hashIn(wanted, key) != hashIn(current, key) }) {
			object.Workload.Restart = true
		}
	}
}
