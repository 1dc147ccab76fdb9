package classes

import (
	"context"

	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// labelSharedNamespace keeps the class's namespaceLabels on the namespace of its shared objects.
func (p *pass) labelSharedNamespace(ctx context.Context) error {
	if !policy.NamespacePerCopy(p.class) || policy.Validate(p.class) != nil {
		return nil
	}
	live := p.Namespaces.Get("", render.SettingsOf(p.class).SharedNamespace)
	if live == nil || live.DeletionTimestamp != nil || !namespaces.NeedsLabels(live, p.class) {
		return nil
	}
	if edit := namespaces.EditOf(live, namespaces.For(live.Name, p.class, nil)); !edit.Empty() {
		return p.Namespaces.Edit(ctx, live, edit)
	}
	return nil
}
