package preview

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/stagger-operator/stagger/operator/internal/render/check"
)

// WriteObjects prints the CRDs, the shared objects and the per-namespace objects of a version. An
// empty asked stands for the version that the Context would run.
func (j *Job) WriteObjects(ctx context.Context, out *bytes.Buffer, asked string) error {
	version, err := j.resolve(asked)
	if err != nil {
		return err
	}
	template, perNamespace, err := j.render(ctx, version)
	if err != nil {
		return err
	}
	if err := j.checkPatches(ctx, version); err != nil {
		return err
	}
	shared, err := template.Shared()
	if err != nil {
		return err
	}
	crds := template.CRDs()
	if newest := j.newestReleased(); newest != "" && newest != version && len(crds)+len(shared) > 0 {
		j.warn("these are the shared objects of %s; a cluster takes them from the newest released version, now %s",
			version, newest)
	}
	if proxy := check.Tenant(j.class, template, j.tenant.Namespace, perNamespace).Proxy; proxy != nil {
		for _, line := range proxy.Describe() {
			out.WriteString("# " + line + "\n")
		}
	}
	var documents []any
	for _, crd := range crds {
		documents = append(documents, json.RawMessage(crd.JSON))
	}
	template.BindOwnRoles(perNamespace)
	for _, obj := range slices.Concat(shared, template.OwnRoles(), perNamespace) {
		documents = append(documents, obj.Object)
	}
	for _, document := range documents {
		text, err := toYAML(document)
		if err != nil {
			return err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return nil
}
