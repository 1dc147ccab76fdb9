// Package edit makes the changes that people ask for through the command line or the dashboard,
// with their own credentials. Each method updates the object that it is given.
package edit

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// FieldManager owns what is edited here, so that re-applying a manifest leaves it. It does not
// begin with "kubectl", because Flux undoes the edits of managers that do.
const FieldManager = "stagger-cli"

// DryRun has the values of kubectl's flag.
type DryRun string

// The zero DryRun writes, as DryRunNone does.
const (
	DryRunNone   DryRun = "none"
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

// Editor writes through a client.
type Editor struct {
	Client client.Client
	DryRun DryRun
	// Confirm is told what a change will do just before it is written, and refuses it by returning
	// an error. It is called again if the object has changed in between. It may be nil.
	Confirm func(Preview) error
	// Force warns of a pin or a window that would have no effect as things stand, instead of refusing it.
	Force bool
	// Classes remembers the classes that were read, for a command that edits many Contexts. It may be nil.
	Classes map[string]*v1alpha1.ControllerClass

	// locked makes a patch fail if the object has changed since it was read.
	locked bool
}

// write calls do, unless this is a client-side dry run.
func (e Editor) write(do func(client.Writer) error) error {
	c := client.WithFieldOwner(e.Client, FieldManager)
	switch e.DryRun {
	case DryRunClient:
		return nil
	case DryRunServer:
		return do(client.NewDryRunClient(c))
	default:
		return do(c)
	}
}

func (e Editor) merge(ctx context.Context, object client.Object, patch map[string]any) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return e.write(func(w client.Writer) error {
		return w.Patch(ctx, object, client.RawPatch(types.MergePatchType, data))
	})
}

// annotate sets annotations, and removes those whose value is empty. It names each in the patch, so
// the result does not depend on how fresh the object is.
func (e Editor) annotate(ctx context.Context, object client.Object, values map[string]string) error {
	patch := map[string]any{}
	for key, value := range values {
		patch[key] = orNull(value)
	}
	setAnnotations(object, values)
	metadata := map[string]any{"annotations": patch}
	if e.locked {
		metadata["resourceVersion"] = object.GetResourceVersion()
	}
	return e.merge(ctx, object, map[string]any{"metadata": metadata})
}

func setAnnotations(object client.Object, values map[string]string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	for key, value := range values {
		annotations[key] = value
		if value == "" {
			delete(annotations, key)
		}
	}
	object.SetAnnotations(annotations)
}

func orNull(value string) any {
	if value == "" {
		return nil
	}
	return value
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
