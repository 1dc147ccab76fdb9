package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/allocation"
)

func TestWhatFillingAndPatchingAddIsBounded(t *testing.T) {
	value := "values: {A: " + strings.Repeat("a", 4096) + "}\n"
	almost2MiB := `"` + strings.Repeat("${A}", 511) + `"`
	var oneObject strings.Builder
	var manyObjects, emptyObjects []string
	for i := range 300 {
		name := fmt.Sprintf(`name: "c%d-${INSTANCE}"`, i)
		fmt.Fprintf(&oneObject, "  key%d: %s\n", i, almost2MiB)
		manyObjects = append(manyObjects, object("v1", "ConfigMap", name, "data: {a: "+almost2MiB+"}"))
		emptyObjects = append(emptyObjects, object("v1", "ConfigMap", name, "data: {}"))
	}
	copies := "{op: add, path: /data/a, value: " + almost2MiB + "}"
	var copying []string
	for i := range 60 {
		copying = append(copying,
			fmt.Sprintf("{target: {name: c0-.*}, patch: '[{op: copy, from: /data/a, path: /data/b%d}]'}", i))
	}
	for name, c := range map[string]struct {
		spec string
		more []string
		want string
	}{
		"one object": {
			value, []string{object("v1", "ConfigMap", ownName, "data:\n"+oneObject.String())}, "more than 3 MiB to it",
		},
		"a shared object": {
			value,
			[]string{object("v1", "ConfigMap", "name: x", "data:\n"+oneObject.String())},
			"more than 3 MiB to it",
		},
		"many objects": {value, manyObjects, "more than 16 MiB to the package"},
		"a patch of many": {
			value + "patches: [{target: {name: c.*, kind: ConfigMap}, patch: '[" + copies + "]'}]",
			emptyObjects,
			"more than 16 MiB to the package",
		},
		"a literal patch": {
			"patches: [{target: {name: c.*, kind: ConfigMap}, patch: 'data: {a: " +
				strings.Repeat("a", 60<<10) + "}'}]",
			emptyObjects,
			"more than 16 MiB to the package",
		},
		"copies of a text": {
			value + "patches: [" + strings.Join(copying, ", ") + "]", manyObjects[:1], "more than 3 MiB to it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			allocated := allocation.MiB(func() { _, err = compileWith(t, c.spec, c.more...) })
			wantError(t, err, c.want)
			if (allocated > 400 && !allocation.Inflated()) || len(fmt.Sprint(err)) > 1000 {
				t.Errorf("it took %d MiB to say %.2000s", allocated, err)
			}
		})
	}
}
