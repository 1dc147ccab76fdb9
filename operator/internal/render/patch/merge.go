package patch

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

const directive = "$patch"

var errDirective = errors.New("$patch must be replace, delete or merge")

// mergeMap gives nil where the patch deletes the map. object and schema may be nil.
func mergeMap(object, patch map[string]any, schema strategicpatch.LookupPatchMeta) (map[string]any, error) {
	switch patch[directive] {
	case "delete":
		return nil, nil
	case "replace":
		object = nil
	case nil, "merge":
	default:
		return nil, errDirective
	}
	if object == nil {
		object = map[string]any{}
	}
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if key == directive {
			continue
		}
		merged, err := mergeField(key, object[key], patch[key], schema)
		if err != nil {
			return nil, fmt.Errorf("%.100s: %w", key, err)
		}
		object[key] = merged
		if merged == nil {
			delete(object, key)
		}
	}
	return object, nil
}

// mergeField gives nil where the field is to go.
func mergeField(key string, old, patch any, parent strategicpatch.LookupPatchMeta) (any, error) {
	// A field that the schema does not know is merged like one of a custom resource.
	var schema strategicpatch.LookupPatchMeta
	var meta strategicpatch.PatchMeta
	switch patch := patch.(type) {
	case map[string]any:
		if parent != nil {
			schema, meta, _ = parent.LookupPatchMetadataForStruct(key)
		}
		fields, _ := old.(map[string]any)
		if slices.Contains(meta.GetPatchStrategies(), "replace") {
			fields = nil
		}
		merged, err := mergeMap(fields, patch, schema)
		if merged == nil {
			return nil, err
		}
		return merged, nil
	case []any:
		if parent != nil {
			schema, meta, _ = parent.LookupPatchMetadataForSlice(key)
		}
		if !slices.Contains(meta.GetPatchStrategies(), "merge") {
			return withoutReplaceMarker(patch), nil
		}
		items, _ := old.([]any)
		return mergeList(items, patch, meta.GetPatchMergeKey(), schema)
	}
	return patch, nil
}

// listDirective gives the directive of an item that holds nothing else, and so is about its whole list.
func listDirective(item any) any {
	if fields, _ := item.(map[string]any); len(fields) == 1 {
		return fields[directive]
	}
	return nil
}

// withoutReplaceMarker is for a list that is replaced anyway.
func withoutReplaceMarker(items []any) []any {
	return slices.DeleteFunc(items, func(item any) bool { return listDirective(item) == "replace" })
}

// entry is an item of a merged list, with its place in the object's list, or -1 if it is new.
type entry struct {
	value any
	place int
}

// mergeList merges by key, or where that is empty, as a set.
func mergeList(old, patch []any, key string, schema strategicpatch.LookupPatchMeta) (any, error) {
	for _, item := range patch {
		switch listDirective(item) {
		case "delete":
			return nil, nil
		case "replace":
			old = nil
		case nil, "merge":
		default:
			return nil, errDirective
		}
	}
	var patched []entry
	untouched := make([]entry, len(old))
	for i, item := range old {
		untouched[i] = entry{item, i}
	}
	for _, item := range patch {
		if listDirective(item) != nil {
			continue
		}
		fields, _ := item.(map[string]any)
		if key != "" && fields[key] == nil {
			return nil, fmt.Errorf("each item needs the key %s, by which the list is merged", key)
		}
		next := entry{place: -1}
		if fields[directive] == "delete" {
			// A list may hold one key twice, and then both go.
			same := func(e entry) bool { return find([]entry{e}, item, key) == 0 }
			untouched, patched = slices.DeleteFunc(untouched, same), slices.DeleteFunc(patched, same)
			continue
		}
		at := len(patched)
		if i := find(untouched, item, key); i >= 0 {
			next = untouched[i]
			untouched = slices.Delete(untouched, i, i+1)
		} else if i := find(patched, item, key); i >= 0 {
			next, at = patched[i], i
			patched = slices.Delete(patched, i, i+1)
		}
		if fields != nil {
			current, _ := next.value.(map[string]any)
			var err error
			item, err = mergeMap(current, fields, schema)
			if err != nil {
				return nil, err
			}
		}
		patched = slices.Insert(patched, at, entry{item, next.place})
	}
	return interleave(untouched, patched), nil
}

// secondKeys has the lists that two keys identify an item of, which the Go types do not tell, and
// what the second key is where an item leaves it out.
var secondKeys = map[string]struct{ name, absent string }{
	"port":          {"protocol", "TCP"},
	"containerPort": {"protocol", "TCP"},
	"topologyKey":   {"whenUnsatisfiable", "DoNotSchedule"},
}

// find gives the index of the entry that an item of a patch means, or -1. An item without the second
// key means the entry with the usual one, or else the first.
func find(entries []entry, item any, key string) int {
	if key == "" {
		return slices.IndexFunc(entries, func(e entry) bool { return reflect.DeepEqual(e.value, item) })
	}
	second, hasSecond := secondKeys[key]
	secondOf := func(fields map[string]any) any {
		if !hasSecond || fields[second.name] == nil {
			return second.absent
		}
		return fields[second.name]
	}
	wanted, found := item.(map[string]any), -1
	for i, e := range entries {
		fields, _ := e.value.(map[string]any)
		switch {
		case !reflect.DeepEqual(fields[key], wanted[key]):
		case reflect.DeepEqual(secondOf(fields), secondOf(wanted)):
			return i
		case wanted[second.name] == nil && found < 0:
			found = i
		}
	}
	return found
}

// interleave orders as kubectl does: each of the two keeps its order, and an item that was there stays
// behind those that it followed. kustomize moves what it patches to the front, which would change
// what an index in a later patch means, and what $(VAR) in an environment refers to.
func interleave(untouched, patched []entry) []any {
	items := make([]any, 0, len(untouched)+len(patched))
	for len(untouched)+len(patched) > 0 {
		from := &patched
		if len(patched) == 0 || (len(untouched) > 0 && untouched[0].place < patched[0].place) {
			from = &untouched
		}
		items, *from = append(items, (*from)[0].value), (*from)[1:]
	}
	return items
}
