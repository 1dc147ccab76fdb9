package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// FieldManager is the name that all of Stagger's writes go under.
const FieldManager = "stagger"

var (
	replicasPath = fieldpath.MakePathOrDie("spec", "replicas")
	pausedPath   = fieldpath.MakePathOrDie("spec", "paused")
	podSpecPath  = fieldpath.MakePathOrDie("spec", "template", "spec")
)

func isOwnApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

func isForeign(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager != FieldManager && entry.Subresource != "status"
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(entry.FieldsV1.GetRawReader()) // the API server wrote it
	}
	return set
}

// isAddition reports whether a field of a workload is drift when somebody else sets it, even
// though the package does not.
func isAddition(path fieldpath.Path) bool {
	return path.Equals(pausedPath) || (len(path) > len(podSpecPath) && path[:len(podSpecPath)].Equals(podSpecPath))
}

// managers is what an object's managed fields say.
type managers struct {
	fingerprint        string
	managed, coManaged bool
	scaledBy           string
}

// readManagers makes drift visible in metadata alone. Whoever changes or removes a field that
// Stagger applied takes it out of Stagger's set, while what admission adds is in nobody's. So the
// set, as the API server answered the last apply, stands for "unchanged".
func readManagers(entries []metav1.ManagedFieldsEntry, workload bool) managers {
	result := managers{coManaged: len(entries) == 0}
	var lines []string
	for _, entry := range entries {
		result.managed = result.managed || entry.Manager == FieldManager
		result.coManaged = result.coManaged || isForeign(entry)
		if entry.Manager == exemptionManager {
			// An exemption that outlasted its write, because the operator was killed, is drift.
			lines = append(lines, exemptionManager)
		}
		own := isOwnApply(entry)
		if own && entry.Time != nil {
			// This shows somebody who applies under Stagger's name.
			lines = append(lines, fmt.Sprint(entry.Time.Unix()))
		}
		if !own && (!workload || !isForeign(entry)) {
			continue
		}
		held := heldBy(entry, own, workload)
		lines = append(lines, held.lines...)
		if !own && held.replicas {
			result.scaledBy = entry.Manager
		}
	}
	slices.Sort(lines)
	digest := sha256.New()
	for _, line := range lines {
		_, _ = fmt.Fprintln(digest, line) // a hash takes every write
	}
	result.fingerprint = hex.EncodeToString(digest.Sum(nil)[:8])
	return result
}

// othersHoldKeys reports whether a ConfigMap or Secret has a key whose value is not the one that
// Stagger applied. Without managed fields nobody can tell, so it says yes.
func othersHoldKeys(entries []metav1.ManagedFieldsEntry) bool {
	own, others := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range entries {
		if isOwnApply(entry) {
			own = fieldsOf(entry)
		} else if isForeign(entry) {
			others = others.Union(fieldsOf(entry))
		}
	}
	others = others.Difference(own)
	return len(entries) == 0 || slices.ContainsFunc([]string{"data", "binaryData"}, func(field string) bool {
		keys := others.WithPrefix(fieldpath.PathElement{FieldName: &field})
		return !keys.Empty()
	})
}

// CreatedNamespace tells a namespace that Stagger created from one that it adopted. The API server
// adds the label with the name to the request that creates a namespace, so the creator holds it.
func CreatedNamespace(namespace metav1.Object) bool {
	return slices.ContainsFunc(namespace.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager &&
			fieldsOf(entry).Has(fieldpath.MakePathOrDie("metadata", "labels", corev1.LabelMetadataName))
	})
}

// heldFields are the fields of one manager that count towards a fingerprint.
type heldFields struct {
	lines    []string
	replicas bool
}

// knownFields caches parsed field sets, because the same set comes in every namespace and with each
// update of a status. Sets larger than largestKnown are left out, or a few could fill the memory.
var knownFields = lru.New(64)

const largestKnown = 16 << 10

func heldBy(entry metav1.ManagedFieldsEntry, own, workload bool) heldFields {
	key := struct {
		set           string
		own, workload bool
	}{entry.FieldsV1.GetRawString(), own, workload}
	known, _ := knownFields.Get(key)
	held, found := known.(heldFields)
	if found {
		return held
	}
	for path := range fieldsOf(entry).All() {
		switch {
		case workload && path.Equals(replicasPath):
			held.replicas = true
		case own:
			held.lines = append(held.lines, path.String())
		case isAddition(path):
			held.lines = append(held.lines, "+"+path.String())
		}
	}
	if len(key.set) <= largestKnown {
		knownFields.Add(key, held)
	}
	return held
}
