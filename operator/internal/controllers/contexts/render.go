package contexts

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/kube/apply"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/check"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// manifests are one revision's objects for one namespace.
type manifests struct {
	template *render.Template
	tenant   render.Tenant
	objects  map[inventory.Key]*unstructured.Unstructured
}

// render fills Facts.Rendered. It gives nil where that holds no objects.
func (p *pass) render(ctx context.Context, revision record.Revision) (*manifests, error) {
	id := revision.ID()
	if _, done := p.observed.Facts.Rendered[id]; done {
		return p.manifests[id], nil
	}
	rendered := &manifests{
		tenant:  render.Tenant{Namespace: p.owner.Namespace, Overrides: revision.Overrides, Values: revision.Values, NamespaceValues: revision.NamespaceValues},
		objects: map[inventory.Key]*unstructured.Unstructured{},
	}
	template, objects, err := p.Templates.TenantObjects(ctx, p.owner, revision, func() { p.Wake.WakeContext(p.owner) })
	switch obstacle, err := conditions.ObstacleIn(err); {
	case errors.Is(err, state.ErrRendering):
		return nil, errPassOver
	case errors.Is(err, store.ErrGone):
		p.observed.Facts.Rendered[id] = action.Rendering{Unavailable: true}
		return nil, nil
	case err != nil:
		return nil, err
	case obstacle != nil:
		p.observed.Facts.Rendered[id] = action.Rendering{Obstacle: &conditions.Obstacle{
			Reason: obstacle.Reason, Message: fmt.Sprintf("version %s: %s", revision.Version, obstacle.Message),
		}}
		return nil, nil
	}
	rendered.template = template
	for _, object := range objects {
		rendered.objects[inventory.RefOf(object).Key()] = object
	}
	p.manifests[id] = rendered
	rendering := action.Rendering{Objects: inventory.Describe(objects), Manages: template.Manages(), ServedWebhook: template.ServedWebhook(objects)}
	if p.observed.Context.DeletionTimestamp != nil || p.observed.Namespace.GetDeletionTimestamp() != nil {
		rendering.MayFinalize = check.MayFinalize(template, p.owner.Namespace, objects)
	}
	// Only sleep needs the requests, which cost a conversion of each pod template.
	if policy.Sleep(p.observed.Class, policy.Tenant{Namespace: p.owner.Namespace, Labels: p.observed.Namespace.GetLabels()}).Enabled() {
		rendering.Requests = inventory.RequestsOf(objects, rendering.Objects)
	}
	p.observed.Facts.Rendered[id] = rendering
	return rendered, nil
}

func (p *pass) ignored(rendered *manifests, key inventory.Key) apply.Ignored {
	return render.IgnoredPaths(p.observed.Class, rendered.template, rendered.tenant, rendered.objects[key])
}

// request gives what applies one object of a revision that has been rendered in this pass.
func (p *pass) request(revision record.Revision, entry inventory.Object, live *inventory.Live) (apply.Request, error) {
	rendered := p.manifests[revision.ID()]
	manifest := rendered.objects[entry.Key()]
	if manifest == nil {
		return apply.Request{}, &conditions.Obstacle{Reason: v1alpha1.ReasonRenderFailed, Message: fmt.Sprintf(
			"version %s no longer renders %s, because the scope of its kind has changed; change the version or the values", revision.Version, entry.Ref)}
	}
	ownership := inventory.Ownership{Owner: p.owner, Adopt: p.observed.Class != nil && p.observed.Class.Spec.Adopt}
	request := apply.Request{
		Ownership: ownership, Entry: entry, Manifest: manifest, Live: live, Ignored: p.ignored(rendered, entry.Key()), OwnWebhooks: p.ownWebhooks(),
	}
	// The tenant's namespace goes with the tenant, and a copy's own is adopted as a whole.
	inOwn := entry.Namespace == p.observed.ControllerNamespace && p.observed.Class != nil && policy.NamespacePerCopy(p.observed.Class)
	if entry.Namespace != p.owner.Namespace && !inOwn {
		request.Tenant.UID = p.observed.Namespace.GetUID()
		if !entry.Applied {
			request.Tenant.Since = p.observed.Namespace.GetCreationTimestamp().Time
		}
	}
	return request, nil
}

// ownWebhooks lists the Context's webhook configurations. Its controller may serve them, and has no
// pod while a swap writes the objects that they guard.
func (p *pass) ownWebhooks() []inventory.Ref {
	if p.observed.Record == nil {
		return nil
	}
	return webhooksAmong(p.observed.Record.Objects)
}

func webhooksAmong(objects []inventory.Object) (refs []inventory.Ref) {
	for _, object := range objects {
		if object.Applied && object.IsWebhookConfiguration() {
			refs = append(refs, object.Ref)
		}
	}
	return refs
}
