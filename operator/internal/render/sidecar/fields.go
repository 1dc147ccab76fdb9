package sidecar

import "slices"

// at gives the map at a path, or nil.
func at(node any, path ...string) fields {
	found, _ := node.(fields)
	for _, name := range path {
		found, _ = found[name].(fields)
	}
	return found
}

func list(node fields, name string) []any {
	items, _ := node[name].([]any)
	return items
}

// setList leaves no empty list behind.
func setList(node fields, name string, items []any) {
	node[name] = items
	if len(items) == 0 {
		delete(node, name)
	}
}

func text(node any, name string) string {
	value, _ := at(node)[name].(string)
	return value
}

// indexOf finds a container, a volume or a variable by its name.
func indexOf(items []any, name string) int {
	return slices.IndexFunc(items, func(item any) bool { return text(item, "name") == name })
}
