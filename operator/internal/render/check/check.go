// Package check finds what is wrong with a package that renders: references that lead nowhere,
// rights that miss the tenant, and copies that are not isolated. kubectl stagger check and the
// operator both report its findings. It is pure.
package check

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// Report is what was found for one tenant.
type Report struct {
	// Scopes say what the tenant's copy may do, and where.
	Scopes []Scope
	// Errors refuse the version. A plain package has none: it ran before these checks existed, so
	// the same findings are only Warnings there.
	Errors, Warnings []string
}

// Scope is the rights of a copy in one place.
type Scope struct {
	// Where is "tenant", "own", "tenant and own", "other" or "cluster".
	Where string
	// Namespace is empty for the whole cluster.
	Namespace string
	Rights    []rbac.Right
}

// Err returns the Errors, one on each line, or nil.
func (r Report) Err() (err error) {
	for _, message := range r.Errors {
		err = errors.Join(err, errors.New(message))
	}
	return err
}

// rendered is all that the checks look at.
type rendered struct {
	template              *render.Template
	settings              render.Settings
	tenant, own           string
	perNamespace, objects []*unstructured.Unstructured
	// pods are those of the per-namespace workloads, and held is the grants that apply to them.
	pods         []pod
	grants, held []rbac.Grant
}

// Class checks a template for a made-up tenant, whose names show as placeholders in the messages.
func Class(template *render.Template) Report {
	objects, namespace := template.Sample()
	report := Tenant(template, namespace, objects)
	for _, messages := range [][]string{report.Errors, report.Warnings} {
		for i, message := range messages {
			messages[i] = template.WithoutSample(message)
		}
	}
	return report
}

// Tenant checks the objects that a template gave for a namespace.
func Tenant(template *render.Template, namespace string, perNamespace []*unstructured.Unstructured) Report {
	shared, _ := template.Shared() // Compiling has rendered them already.
	r := &rendered{template: template, settings: template.Settings(), tenant: namespace, perNamespace: perNamespace}
	r.own, r.objects = r.settings.ControllerNamespaceFor(namespace), slices.Concat(shared, perNamespace)
	r.pods, r.grants = podsOf(perNamespace), rbac.Grants(r.objects)
	for _, grant := range r.grants {
		if slices.ContainsFunc(r.pods, func(p pod) bool { return grant.AppliesTo(p.namespace, p.serviceAccount()) }) {
			r.held = append(r.held, grant)
		}
	}

	report := Report{
		Scopes:   r.scopes(),
		Errors:   slices.Concat(r.misplacedServices(), r.misplacedServiceAccounts(), r.noRightInTenant(), r.sharedSecrets()),
		Warnings: slices.Concat(r.blockingWebhooks(), r.missingProbes(), r.imagesInText()),
	}
	if !template.IsChart() {
		report.Errors, report.Warnings = nil, slices.Concat(report.Errors, report.Warnings)
	}
	return report
}

func (r *rendered) heldIn(namespace string) []rbac.Grant {
	return slices.DeleteFunc(slices.Clone(r.held), func(grant rbac.Grant) bool { return grant.Namespace != namespace })
}

func (r *rendered) scopes() []Scope {
	scopes := []Scope{{Where: "tenant", Namespace: r.tenant}, {Where: "own", Namespace: r.own}, {Where: "cluster"}}
	if r.own == r.tenant {
		scopes = []Scope{{Where: "tenant and own", Namespace: r.tenant}, {Where: "cluster"}}
	}
	for _, grant := range r.held {
		if !slices.ContainsFunc(scopes, func(scope Scope) bool { return scope.Namespace == grant.Namespace }) {
			scopes = append(scopes, Scope{Where: "other", Namespace: grant.Namespace})
		}
	}
	for i, scope := range scopes {
		scopes[i].Rights = rbac.Rights(r.heldIn(scope.Namespace)...)
	}
	return scopes
}

func (r *rendered) noRightInTenant() []string {
	// Rights over the whole cluster count only if they could concern a tenant's objects.
	if len(r.heldIn(r.tenant)) > 0 || slices.ContainsFunc(r.heldIn(""), func(grant rbac.Grant) bool { return !grant.OnlyReviewsAccess() }) {
		return nil
	}
	cure := "add a RoleBinding in ${NAMESPACE}"
	if r.template.IsChart() {
		cure = "set the value that names the namespace to watch to ${NAMESPACE}, or set controllerNamespace: ${NAMESPACE} if it can watch only its own"
	}
	return []string{fmt.Sprintf("the controller has no right in the tenant's namespace %s, so it cannot manage anything there; %s", r.tenant, cure)}
}

func (r *rendered) sharedSecrets() []string {
	if r.settings.NamespacePerTenant() {
		return nil
	}
	for _, grant := range slices.Concat(r.heldIn(r.own), r.heldIn("")) {
		if grant.ReadsSecrets() {
			return []string{fmt.Sprintf("all copies run in the namespace %s, and %s lets each read the Secrets of the others; "+
				"give each copy a namespace of its own with controllerNamespace: stagger-${INSTANCE}", r.own, grant.Role)}
		}
	}
	return nil
}
