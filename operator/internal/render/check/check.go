// Package check finds what is wrong with a package that renders: references that lead nowhere,
// rights that miss the tenant, and copies that are not isolated. kubectl stagger check and the
// operator both report its findings. It is pure.
package check

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/render"
	"github.com/stagger-operator/stagger/operator/internal/render/rbac"
)

// Report is what was found for one tenant.
type Report struct {
	// Scopes say what the tenant's copy may do, and where.
	Scopes []Scope
	// Proxy is nil unless the copy runs behind the proxy.
	Proxy *Proxy
	// Errors refuse the version.
	Errors, Warnings []string
	// Leaks are those of the Errors that let a copy reach what is another tenant's.
	Leaks []string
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

// WithoutLeaks is for a caller that must let a class which already runs go on.
func (r Report) WithoutLeaks() Report {
	r.Errors = slices.DeleteFunc(slices.Clone(r.Errors), func(message string) bool {
		return slices.Contains(r.Leaks, message)
	})
	r.Leaks = nil
	return r
}

// rendered is all that the checks look at.
type rendered struct {
	template    *render.Template
	settings    render.Settings
	tenant, own string
	// sharingChosen is true if the admin has written out the one namespace in which all copies run.
	sharingChosen         bool
	perNamespace, objects []*unstructured.Unstructured
	// pods are those of the per-namespace workloads, and held is the grants that apply to them.
	pods         []pod
	grants, held []rbac.Grant
}

// Class checks a template for a made-up tenant, whose names show as placeholders in the messages.
func Class(class *v1alpha1.ControllerClass, template *render.Template) Report {
	objects, namespace := template.Sample()
	report := Tenant(class, template, namespace, objects)
	for _, messages := range [][]string{report.Errors, report.Warnings, report.Leaks} {
		for i, message := range messages {
			messages[i] = template.WithoutSample(message)
		}
	}
	return report
}

func newRendered(template *render.Template, namespace string, perNamespace []*unstructured.Unstructured) *rendered {
	shared, _ := template.Shared() // Compiling has rendered them already.
	r := &rendered{template: template, settings: template.Settings(), tenant: namespace, perNamespace: perNamespace}
	r.own, r.objects = r.settings.ControllerNamespaceFor(namespace), slices.Concat(shared, perNamespace)
	r.pods, r.grants = podsOf(perNamespace), rbac.Grants(r.objects)
	for _, grant := range r.grants {
		if slices.ContainsFunc(r.pods, func(p pod) bool { return grant.AppliesTo(p.namespace, p.serviceAccount()) }) {
			r.held = append(r.held, grant)
		}
	}

	return r
}

// Tenant checks the objects that a template gave for a namespace. The class may be nil for a chart.
func Tenant(
	class *v1alpha1.ControllerClass,
	template *render.Template,
	namespace string,
	perNamespace []*unstructured.Unstructured,
) Report {
	r := newRendered(template, namespace, perNamespace)
	// A chart's makers have not written it for copies that run side by side.
	r.sharingChosen = !r.settings.NamespacePerTenant() && !template.IsChart() && class.Spec.ControllerNamespace != ""
	report := Report{
		Scopes: r.scopes(),
		Proxy:  r.proxy(),
		Errors: slices.Concat(r.misplacedServices(), r.misplacedServiceAccounts(), r.misplacedForPods()),
		Leaks:  r.commonBindings(),
		Warnings: slices.Concat(template.RenderWarnings(), r.sharedBetweenCopies(), r.blockingWebhooks(),
			r.voidClusterRules(), r.missingProbes(), r.imagesInText()),
	}
	if report.Proxy != nil {
		report.Errors = append(report.Errors, r.watchesOnlyItsOwn()...)
		report.Warnings = append(report.Warnings, r.confinedRights(report.Proxy)...)
	}
	if r.asksForNoRights() {
		report.Warnings = slices.Concat(r.noRightInTenant(), report.Warnings)
	} else {
		report.Errors = append(report.Errors, r.noRightInTenant()...)
	}
	if r.sharingChosen {
		report.Warnings = slices.Concat(r.sharedSecrets(), report.Warnings)
	} else {
		report.Leaks = slices.Concat(r.sharedSecrets(), report.Leaks)
	}
	report.Errors = slices.Concat(report.Errors, report.Leaks)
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

// asksForNoRights is true for a plain package with no account and no binding for its pods. Its author
// has left them out, whereas in a chart a value has turned them off.
func (r *rendered) asksForNoRights() bool {
	binds := func(grant rbac.Grant) bool {
		return len(grant.Subjects) > 0 && grant.Role != "Role "+render.LogReadersName && !isClusterRules(grant)
	}
	return !r.template.IsChart() && !slices.ContainsFunc(rbac.Grants(r.perNamespace), binds) &&
		!slices.ContainsFunc(r.pods, func(p pod) bool { return p.serviceAccount() != defaultServiceAccount })
}

func (r *rendered) noRightInTenant() []string {
	// Rights over the whole cluster count only if they could concern a tenant's objects.
	if len(r.heldIn(r.tenant)) > 0 || slices.ContainsFunc(r.heldIn(""), func(grant rbac.Grant) bool {
		return !grant.OnlyReviewsAccess() && !isClusterRules(grant)
	}) {
		return nil
	}
	cure := "add a RoleBinding in ${NAMESPACE}"
	if r.template.IsChart() {
		cure = "set the value that names the namespace to watch to ${NAMESPACE}, or set controllerNamespace: " +
			"${NAMESPACE} if it can watch only its own"
	}
	return []string{
		fmt.Sprintf("the controller has no right in the tenant's namespace %s, so it cannot manage anything there; %s",
			r.tenant, cure),
	}
}
