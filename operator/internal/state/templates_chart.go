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

// Template gives store.ErrGone for a part that is not stored, and a *conditions.Obstacle for a package
// that is invalid under the settings. For a chart that has yet to be rendered it gives ErrRendering, and
// wakes the class afterwards.
func (c *TemplateCache) Template(
	ctx context.Context, class string, revision record.Revision,
) (*render.Template, error) {
	template, err := c.storedTemplate(ctx, class, revision)
	if missing, ok := errors.AsType[*missingRender](err); ok {
		return nil, c.renders.start(ctx, missing, inventory.Owner{Class: class}, Want{Done: func() {
			c.rendersEnded.Add(1)
			c.wakeClass(class)
		}})
	}
	return template, err
}

// RendersEnded goes up whenever a render that Template has started comes to an end.
func (c *TemplateCache) RendersEnded() int64 { return c.rendersEnded.Load() }

// RetryRenders forgets which of a class's renders have failed.
func (c *TemplateCache) RetryRenders(class string) { c.renders.forgetFailures(class, madeFrom("")) }

// TenantOf gives what a revision has that differs between namespaces.
func TenantOf(namespace string, revision record.Revision) render.Tenant {
	return render.Tenant{
		Namespace:       namespace,
		Overrides:       revision.Overrides,
		Values:          revision.Values,
		NamespaceValues: revision.NamespaceValues,
		ProxyImage:      revision.ProxyImage,
	}
}

// TenantObjects gives a revision's objects for one namespace, with the errors of Template.
func (c *TemplateCache) TenantObjects(
	ctx context.Context, owner inventory.Owner, revision record.Revision, want Want,
) (*render.Template, []*unstructured.Unstructured, error) {
	tenant := TenantOf(owner.Namespace, revision)
	ofClass, err := c.storedTemplate(ctx, owner.Class, revision)
	template := ofClass
	if err == nil {
		template, err = ofClass.For(tenant, func(variant render.Variant) (*render.Output, error) {
			key := keyOfTemplate(owner.Class, revision)
			c.asked.note(owner, keyOfRender(key, variant.ID).id)
			return c.variant(ctx, key, ofClass, variant)
		})
	}
	if missing, ok := errors.AsType[*missingRender](err); ok {
		err = c.renders.start(ctx, missing, owner, want)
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
		return nil, nil, onOneLine(&conditions.Obstacle{
			Reason:  v1alpha1.ReasonRenderFailed,
			Message: renderer.InvalidPackage(err).Message,
		})
	}
	return template, objects, nil
}

// compileChart gives a *missingRender for a chart or a base whose render is not stored.
func (c *TemplateCache) compileChart(
	ctx context.Context, key entryKey, pkg *channel.Package, settings render.Settings,
) (compiled, error) {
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

func (c *TemplateCache) variant(
	ctx context.Context, key entryKey, template *render.Template, variant render.Variant,
) (*render.Output, error) {
	stored := keyOfRender(key, variant.ID)
	key.render = stored.id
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
