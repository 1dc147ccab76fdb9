// Package edit makes the changes that people ask for through the command line or the dashboard,
// with their own credentials. Each method updates the object that it is given.
package edit

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	return e.write(func(w client.Writer) error { return w.Patch(ctx, object, client.RawPatch(types.MergePatchType, data)) })
}

// annotate sets annotations, and removes those whose value is empty. It names each in the patch, so
// the result does not depend on how fresh the object is.
func (e Editor) annotate(ctx context.Context, object client.Object, values map[string]string) error {
	local, patch := object.GetAnnotations(), map[string]any{}
	if local == nil {
		local = map[string]string{}
	}
	for key, value := range values {
		if local[key], patch[key] = value, orNull(value); value == "" {
			delete(local, key)
		}
	}
	object.SetAnnotations(local)
	return e.merge(ctx, object, map[string]any{"metadata": map[string]any{"annotations": patch}})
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
