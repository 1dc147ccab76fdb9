package preview

import (
	"context"

	"errors"

	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/check"
)

// Findings is what Check found in one version for one namespace. It has no Scopes if the version
// does not render.
type Findings struct {
	Class, Version, Namespace string
	check.Report
}

// Check gives an error only if the version cannot be found or read, which is no finding about it.
func (j *Job) Check(ctx context.Context, asked string) (Findings, error) {
	version, err := j.resolve(asked)
	if err != nil {
		return Findings{}, err
	}
	if _, err := j.fetch(ctx, version); err != nil {
		return Findings{}, err
	}
	found := Findings{Class: j.class.Name, Version: version, Namespace: j.tenant.Namespace}
	template, objects, err := j.renderUnchecked(ctx, version)
	if err == nil {
		found.Report = check.Tenant(j.class, template, j.tenant.Namespace, objects)
		if webhook := template.ServedWebhook(objects); webhook != "" && policy.Sleep(j.class, j.tenant).Enabled() {
			found.Errors = append(found.Errors, policy.WebhookForbidsSleep(webhook))
		}
		err = errors.Join(j.checkPatches(ctx, version), template.ValidateProbe(j.class))
	}
	found.Warnings = append(found.Warnings, policy.UncheckedSoaks(j.class)...)
	found.Errors = append(found.Errors, render.Problems(err)...)
	return found, nil
}
