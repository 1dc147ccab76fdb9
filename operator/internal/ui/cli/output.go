package cli

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
	formatName = "name"
)

func addOutputFlag(cmd *cobra.Command, format *string, more ...string) {
	addChoiceFlag(cmd, format, "output", "o", "Output format", append([]string{formatJSON, formatYAML}, more...)...)
}

func isStructured(format string) bool { return format == formatJSON || format == formatYAML }

func writeStructured(w io.Writer, format string, value any) error {
	data, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return err
	}
	var escaped strings.Builder
	for line := range strings.SplitSeq(string(data), "\n") {
		writeLine(&escaped, "%s", line)
	}
	if format == formatJSON {
		_, err = io.WriteString(w, escaped.String())
		return err
	}
	// YAML escapes control characters by itself.
	data, err = yaml.JSONToYAML([]byte(escaped.String()))
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// writeObjects prints as kubectl get does: without managedFields, and as a List unless one object
// was asked for.
func (s *session) writeObjects(w io.Writer, format string, objects []client.Object, single bool) error {
	items := make([]client.Object, len(objects))
	for i, shared := range objects {
		object, _ := shared.DeepCopyObject().(client.Object)
		items[i] = object
		kind, err := apiutil.GVKForObject(object, s.client.Scheme())
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
		object.SetManagedFields(nil)
	}
	if single && len(objects) == 1 {
		return writeStructured(w, format, items[0])
	}
	return writeStructured(w, format, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
}

// nameOf gives an object as kubectl names it, such as context.stagger.dev/example.
func (s *session) nameOf(object client.Object) string {
	kind, _ := apiutil.GVKForObject(object, s.client.Scheme())
	return strings.ToLower(kind.GroupKind().String()) + "/" + object.GetName()
}
