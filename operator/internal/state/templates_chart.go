package state

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/check"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// ErrRendering says that a chart is being rendered in the background.
var ErrRendering = errors.New("the chart is being rendered")

// Template gives store.ErrGone for a part that is not stored, and an *conditions.Obstacle for a
// package that is invalid under the settings. It waits for a chart to be rendered.
func (c *TemplateCache) Template(ctx context.Context, class string, revision record.Revision) (*render.Template, error) {
	template, err := c.storedTemplate(ctx, class, revision)
	if missing, ok := errors.AsType[*missingRender](err); ok {
		if err := c.renders.create(ctx, missing); err != nil {
			return nil, err
		}
		return c.storedTemplate(ctx, class, revision)
	}
	return template, err
}

// TenantObjects gives a revision's objects for one namespace, with the errors of Template. It never
// waits for a chart to be rendered, since its caller may be needed to stop a controller. It then
// gives ErrRendering, and calls rendered when it is worth asking again.
func (c *TemplateCache) TenantObjects(ctx context.Context, owner inventory.Owner, revision record.Revision, rendered func()) (*render.Template, []*unstructured.Unstructured, error) {
	tenant := render.Tenant{Namespace: owner.Namespace, Overrides: revision.Overrides, Values: revision.Values, NamespaceValues: revision.NamespaceValues}
	ofClass, err := c.storedTemplate(ctx, owner.Class, revision)
	template := ofClass
	if err == nil {
		template, err = ofClass.For(tenant, func(variant render.Variant) (*render.Output, error) {
			return c.variant(ctx, entryKey{owner.Class, revision.Digest, revision.Settings, revision.Version}, ofClass, variant)
		})
	}
	if missing, ok := errors.AsType[*missingRender](err); ok {
		if err = c.renders.knownFailure(missing.key); err == nil {
			go func() {
				_ = c.renders.create(context.WithoutCancel(ctx), missing) // The next pass finds a failure.
				rendered()
			}()
			err = ErrRendering
		}
	}
	if err != nil {
		return nil, nil, err
	}
	objects, err := template.Tenant(tenant)
	if err == nil && template != ofClass {
		report := check.Tenant(nil, template, owner.Namespace, objects)
		// The class judges the leaks that it can see, and it does not see what an override brings.
		if len(report.Leaks) > 0 && len(check.Class(nil, ofClass).Leaks) > 0 {
			report = report.WithoutLeaks()
		}
		err = report.Err()
	}
	if err != nil {
		return nil, nil, onOneLine(&conditions.Obstacle{Reason: v1alpha1.ReasonRenderFailed, Message: renderer.InvalidPackage(err).Message})
	}
	return template, objects, nil
}

// compileChart gives a *missingRender for a chart or a base whose render is not stored.
func (c *TemplateCache) compileChart(ctx context.Context, key entryKey, pkg *channel.Package, settings render.Settings) (compiled, error) {
	output, err := c.renders.load(ctx, keyOfRender(key, ""))
	if errors.Is(err, store.ErrGone) {
		err = &missingRender{
			key: keyOfRender(key, ""),
			job: func() render.Job { return render.NewJob(pkg, key.version, settings, render.Cluster{}) },
			accept: func(output *render.Output) error {
				template, err := render.CompileOutput(output, pkg.Spec, key.version, settings)
				if err == nil {
					// The class judges leaks itself, because a version that is in place must still be repaired.
					err = check.Class(nil, template).WithoutLeaks().Err()
				}
				if err != nil {
					return renderer.InvalidPackage(err)
				}
				return nil
			},
		}
	}
	if err != nil {
		return compiled{}, err
	}
	template, err := render.CompileOutput(output, pkg.Spec, key.version, settings)
	if err != nil {
		return compiled{obstacle: onOneLine(renderer.InvalidPackage(err))}, nil
	}
	return compiled{template: template}, nil
}

func (c *TemplateCache) variant(ctx context.Context, key entryKey, template *render.Template, variant render.Variant) (*render.Output, error) {
	stored := keyOfRender(key, variant.ID)
	key.version += "/" + variant.ID
	return getOrLoad(c, key, func() (*render.Output, error) {
		output, err := c.renders.load(ctx, stored)
		if !errors.Is(err, store.ErrGone) {
			return output, err
		}
		pkg, err := c.Package(ctx, key.class, key.digest)
		if err != nil {
			return nil, err
		}
		return nil, &missingRender{key: stored, job: func() render.Job { return template.VariantJob(pkg, variant) }}
	})
}
