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

// configurationOf lists the ConfigMaps and Secrets that a workload's pods read.
func configurationOf(workload *unstructured.Unstructured) (keys []Key) {
	for _, reference := range PodTemplateOf(workload).References {
		if reference.Read {
			keys = append(keys, Key{reference.GroupKind, workload.GetNamespace(), reference.Name})
		}
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(keys)
}

// NoteSharedConfiguration sets the SharedHash of each workload among the described objects.
func NoteSharedConfiguration(described []Object, shared []*unstructured.Unstructured) {
	for _, object := range described {
		var contents []any
		for _, manifest := range shared {
			if slices.Contains(object.Reads, RefOf(manifest).Key()) {
				fields := manifest.Object
				contents = append(contents, manifest.GetName(), fields["data"],
					fields["binaryData"], fields["stringData"])
			}
		}
		if len(contents) > 0 {
			object.Workload.SharedHash = Hash(contents)
		}
	}
}

// ReadsOtherSharedContent reports whether pods that were started for was must restart to read what w reads.
func (w *WorkloadSpec) ReadsOtherSharedContent(was *WorkloadSpec) bool {
	return w != nil && was != nil && was.SharedHash != "" && was.SharedHash != w.SharedHash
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
		if slices.ContainsFunc(object.Reads,
			func(key Key) bool { return hashIn(wanted, key) != hashIn(current, key) }) {
			object.Workload.Restart = true
		}
	}
}
