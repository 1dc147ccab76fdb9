package classes

import (
	"cmp"
	"context"

	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

// labelSharedNamespace keeps the class's namespaceLabels on the namespace of its shared objects.
func (p *pass) labelSharedNamespace(ctx context.Context) error {
	if !policy.NamespacePerCopy(p.class) || policy.Validate(p.class) != nil {
		return nil
	}
	live := p.Namespaces.Get("", cmp.Or(p.class.Spec.SharedNamespace, policy.ClassNamespace(p.class.Name)))
	if live == nil || live.DeletionTimestamp != nil || !namespaces.NeedsLabels(live, p.class) {
		return nil
	}
	if edit := namespaces.EditOf(live, namespaces.For(live.Name, p.class, nil)); !edit.Empty() {
		return p.Namespaces.Edit(ctx, live, edit)
	}
	return nil
}
