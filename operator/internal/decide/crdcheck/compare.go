package crdcheck

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type (
	crd     = apiextensionsv1.CustomResourceDefinition
	version = apiextensionsv1.CustomResourceDefinitionVersion
)

// Compare returns the changes from live to next that can do harm, ordered by ID. Where it cannot
// prove a change harmless, as with another pattern, it reports it and leaves the rest to Breaks.
func Compare(live, next *apiextensionsv1.CustomResourceDefinition) []Change {
	var changes []Change
	if live.Spec.Scope != next.Spec.Scope {
		changes = append(changes, Change{
			ID: live.Name + ":scope-changed", Type: ScopeChanged,
			Message: fmt.Sprintf("the scope changes from %s to %s", live.Spec.Scope, next.Spec.Scope),
			Cure: "a scope cannot change: save the objects and delete the CRD yourself, " +
				"or use a package version that keeps the scope",
		})
	}
	for i := range live.Spec.Versions {
		changes = append(changes, compareVersion(live, next, &live.Spec.Versions[i])...)
	}
	changes = append(changes, compareStorage(live, next)...)
	for i := range changes {
		changes[i].CRD, changes[i].ListVersion = live.Name, listVersion(live, changes[i].Version)
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.ID, b.ID) })
	return changes
}

func compareVersion(live, next *crd, was *version) []Change {
	id := live.Name + "/" + was.Name
	is := find(next, func(v *version) bool { return v.Name == was.Name })
	stored := was.Storage || slices.Contains(live.Status.StoredVersions, was.Name)

	var changes []Change
	if stored && is == nil {
		cure := fmt.Sprintf("rewrite every object so that it is stored in the current storage version (kubectl get "+
			"%s -A -o json | kubectl replace -f -), "+
			"then remove %s from the CRD's status.storedVersions (kubectl edit crd %[1]s --subresource status)",
			live.Name, was.Name)
		if was.Storage {
			cure = fmt.Sprintf("first release a package version that has %s but stores another; then %s",
				was.Name, cure)
		}
		changes = append(changes, Change{
			ID: id + ":stored-version-dropped", Version: was.Name, Type: StoredVersionDropped,
			Message: fmt.Sprintf("version %s is dropped, but objects may be stored in it", was.Name),
			Cure:    cure,
		})
	}
	if was.Served && (is == nil || !is.Served) {
		changes = append(changes, Change{
			ID: id + ":served-version-dropped", Version: was.Name, Type: ServedVersionDropped,
			Message: fmt.Sprintf("version %s is no longer served", was.Name),
			Cure: fmt.Sprintf("move the clients that write %s to another version, and have each write its objects "+
				"again, for example with kubectl apply", was.Name),
			breaks: writtenAs(live.Spec.Group + "/" + was.Name),
		})
	}
	if is != nil && (stored || was.Served && is.Served) {
		changes = append(changes, compareSchemas(id, was, is)...)
	}
	return changes
}

// compareStorage covers a move to another storage version. Without a conversion webhook, each
// object is pruned by that version's schema on its next write, whichever version the client uses.
func compareStorage(live, next *crd) []Change {
	isStorage := func(v *version) bool { return v.Storage }
	was, is := find(live, isStorage), find(next, isStorage)
	converted := next.Spec.Conversion != nil && next.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	if was == nil || is == nil || was.Name == is.Name || converted {
		return nil
	}
	changes := compareSchemas(fmt.Sprintf("%s/%s-to-%s", live.Name, was.Name, is.Name), was, is)
	for i := range changes {
		changes[i].Message += fmt.Sprintf(" in the new storage version %s, and there is no conversion", is.Name)
	}
	return changes
}

// writtenAs finds the objects that some client last wrote in a version. After a client-side apply in
// another version, the client's old entry in managedFields stays beside the new one, because it still
// holds the fields that did not change. So only a client's latest entry counts.
func writtenAs(apiVersion string) func(map[string]any) bool {
	return func(object map[string]any) bool {
		entries := (&unstructured.Unstructured{Object: object}).GetManagedFields()
		return slices.ContainsFunc(entries, func(old metav1.ManagedFieldsEntry) bool {
			return old.APIVersion == apiVersion &&
				!slices.ContainsFunc(entries, func(other metav1.ManagedFieldsEntry) bool {
					return other.APIVersion != apiVersion && clientOf(other) == clientOf(old) &&
						!other.Time.Before(old.Time)
				})
		})
	}
}

// clientOf counts kubectl as one client, although each of its commands writes under its own name.
func clientOf(entry metav1.ManagedFieldsEntry) string {
	if strings.HasPrefix(entry.Manager, "kubectl") {
		return "kubectl"
	}
	return entry.Manager
}

func listVersion(live *crd, name string) string {
	for _, suits := range []func(*version) bool{
		func(v *version) bool { return v.Served && v.Name == name },
		func(v *version) bool { return v.Served && v.Storage },
		func(v *version) bool { return v.Served },
	} {
		if v := find(live, suits); v != nil {
			return v.Name
		}
	}
	return ""
}

func find(c *crd, suits func(*version) bool) *version {
	for i := range c.Spec.Versions {
		if v := &c.Spec.Versions[i]; suits(v) {
			return v
		}
	}
	return nil
}
