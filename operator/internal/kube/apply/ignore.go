package apply

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Ignored is a list of JSON pointers, in which * stands for any key or index.
type Ignored []string

// injected are the fields that a CA injector fills at run time.
var injected = map[string]Ignored{
	"MutatingWebhookConfiguration":   {"/webhooks/*/clientConfig/caBundle"},
	"ValidatingWebhookConfiguration": {"/webhooks/*/clientConfig/caBundle"},
	"CustomResourceDefinition":       {"/spec/conversion/webhook/clientConfig/caBundle"},
	"APIService":                     {"/spec/caBundle"},
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// Covers reports whether a field is at or under one of the pointers.
func (ignored Ignored) Covers(field ...string) bool {
	return ignored.overlaps(field, false)
}

// overlaps also accepts, for a field that is owned as a whole, a pointer into it.
func (ignored Ignored) overlaps(field []string, whole bool) bool {
	return slices.ContainsFunc(ignored, func(pointer string) bool {
		steps := strings.Split(pointer, "/")[1:]
		if len(steps) > len(field) && !whole {
			return false
		}
		for i, step := range steps[:min(len(steps), len(field))] {
			if step != "*" && unescape.Replace(step) != field[i] {
				return false
			}
		}
		return true
	})
}

// foreignFields gives the ignored fields that others have set, and the additions to a workload
// that are not ignored.
func foreignFields(live *unstructured.Unstructured, ignored Ignored) (yielded, additions *fieldpath.Set) {
	yielded, additions = fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		if !isForeign(entry) {
			continue
		}
		fields := fieldsOf(entry)
		leaves := fields.Leaves()
		for path := range fields.All() {
			field, _, found := locate(live.Object, path)
			switch {
			case found && ignored.overlaps(field, leaves.Has(path) && !isKeyField(path)):
				yielded.Insert(path.Copy())
			case isAddition(path):
				additions.Insert(path.Copy())
			}
		}
	}
	return yielded, additions
}

// isKeyField reports whether the path ends in a field that identifies its list item.
func isKeyField(path fieldpath.Path) bool {
	if len(path) < 2 || path[len(path)-2].Key == nil || path[len(path)-1].FieldName == nil {
		return false
	}
	return slices.ContainsFunc(*path[len(path)-2].Key, func(key value.Field) bool { return key.Name == *path[len(path)-1].FieldName })
}

// yield takes fields out of a manifest, so that an apply leaves them to their owners.
func yield(manifest map[string]any, fields *fieldpath.Set) {
	for path := range fields.Leaves().All() {
		last := path[len(path)-1]
		if _, parent, found := locate(manifest, path[:len(path)-1]); found && last.FieldName != nil && !isKeyField(path) {
			if object, ok := parent.(map[string]any); ok {
				delete(object, *last.FieldName)
			}
		}
	}
}

// copyFields gives a manifest the live values of some fields, as far as it has a place for them.
func copyFields(manifest, live map[string]any, fields *fieldpath.Set) {
	for path := range fields.Leaves().All() {
		// The shortest prefix that the manifest lacks is copied whole.
		for n := 1; n <= len(path); n++ {
			if _, _, found := locate(manifest, path[:n]); found && n < len(path) {
				continue
			}
			if _, content, found := locate(live, path[:n]); found {
				place(manifest, path[:n], content)
			}
			break
		}
	}
}

// place sets a field, or appends a list item that is missing.
func place(manifest map[string]any, path fieldpath.Path, content any) {
	_, parent, _ := locate(manifest, path[:len(path)-1])
	last := path[len(path)-1]
	if object, ok := parent.(map[string]any); ok && last.FieldName != nil {
		object[*last.FieldName] = content
	} else if list, ok := parent.([]any); ok && indexOf(list, last) < 0 {
		place(manifest, path[:len(path)-1], append(list, content))
	}
}

// locate follows a managed-fields path, and gives the steps of its JSON pointer and what is there.
func locate(root map[string]any, path fieldpath.Path) (steps []string, node any, found bool) {
	node = root
	for _, element := range path {
		if element.FieldName != nil {
			object, _ := node.(map[string]any)
			if node, found = object[*element.FieldName]; !found {
				return nil, nil, false
			}
			steps = append(steps, *element.FieldName)
			continue
		}
		list, _ := node.([]any)
		index := indexOf(list, element)
		if index < 0 {
			return nil, nil, false
		}
		node, steps = list[index], append(steps, strconv.Itoa(index))
	}
	return steps, node, true
}

func indexOf(list []any, element fieldpath.PathElement) int {
	return slices.IndexFunc(list, func(item any) bool {
		if element.Value != nil {
			return value.Equals(*element.Value, value.NewValueInterface(item))
		}
		object, isObject := item.(map[string]any)
		// A manifest may leave out a key that has a default, such as a port's protocol.
		return isObject && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
			content, set := object[key.Name]
			return set && !value.Equals(key.Value, value.NewValueInterface(content))
		})
	})
}

// withAdditionsAsOwn gives managed fields in which Stagger alone holds the additions. The next
// apply then removes them, as it does any field that Stagger no longer wants.
func withAdditionsAsOwn(live *unstructured.Unstructured, additions *fieldpath.Set) ([]metav1.ManagedFieldsEntry, error) {
	entries := live.GetManagedFields()
	if !slices.ContainsFunc(entries, isOwnApply) {
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
		})
	}
	for i, entry := range entries {
		fields := fieldsOf(entry).Difference(additions)
		if isOwnApply(entry) {
			fields = fields.Union(additions)
		}
		encoded, err := fields.ToJSON()
		if err != nil {
			return nil, err
		}
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(encoded))
	}
	return entries, nil
}
