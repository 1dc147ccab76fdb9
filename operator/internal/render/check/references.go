package check

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serviceUse is a place where the API server is told to call a Service.
type serviceUse struct {
	user, namespace, name string
	// blocks is true for an admission webhook that fails closed.
	blocks bool
}

func serviceUses(objects []*unstructured.Unstructured) (uses []serviceUse) {
	for _, obj := range objects {
		add := func(fields map[string]any, blocks bool, path ...string) {
			namespace, _, _ := unstructured.NestedString(fields, append(path, "namespace")...)
			if name, _, _ := unstructured.NestedString(fields, append(path, "name")...); name != "" {
				uses = append(uses, serviceUse{obj.GetKind() + " " + obj.GetName(), namespace, name, blocks})
			}
		}
		switch obj.GetKind() {
		case "APIService":
			add(obj.Object, false, "spec", "service")
		case "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration":
			entries, _ := obj.Object["webhooks"].([]any)
			for _, entry := range entries {
				fields, _ := entry.(map[string]any)
				add(fields, fields["failurePolicy"] != "Ignore", "clientConfig", "service")
			}
		}
	}
	return uses
}

// namespacesOf returns the namespaces in which the objects have one of a core kind and a name.
func namespacesOf(objects []*unstructured.Unstructured, kind, name string) (namespaces []string) {
	for _, obj := range objects {
		if obj.GetAPIVersion() == "v1" && obj.GetKind() == kind && obj.GetName() == name {
			namespaces = append(namespaces, obj.GetNamespace())
		}
	}
	return namespaces
}

// misplaced says nothing of an object that the package does not have at all, since that may exist already.
func (r *rendered) misplaced(user, kind, namespace, name string) []string {
	found := namespacesOf(r.objects, kind, name)
	if len(found) == 0 || slices.Contains(found, namespace) {
		return nil
	}
	cure := "make both use the same namespace"
	if len(r.settings.RunOnce) > 0 {
		cure = "let runOnce pick both or neither"
	}
	return []string{
		fmt.Sprintf("%s names the %s %s in the namespace %s, but the package puts that %[2]s in %[5]s; %[6]s",
			user, kind, name, namespace, found[0], cure),
	}
}

func (r *rendered) misplacedServices() (findings []string) {
	uses := serviceUses(r.objects)
	for _, service := range r.template.ConversionServices() {
		uses = append(uses, serviceUse{user: service.Webhook, namespace: service.Namespace, name: service.Name})
	}
	for _, use := range uses {
		findings = append(findings, r.misplaced(use.user, "Service", use.namespace, use.name)...)
	}
	return slices.Compact(findings)
}

func (r *rendered) misplacedServiceAccounts() (findings []string) {
	for _, grant := range r.grants {
		for _, subject := range grant.Subjects {
			// Every namespace has the default one.
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Name != defaultServiceAccount {
				findings = append(findings,
					r.misplaced(grant.Binding, subject.Kind, subject.Namespace, subject.Name)...)
			}
		}
	}
	return slices.Compact(findings)
}

// misplacedForPods finds a copy's pod that needs an object which the package puts among the shared ones, and a pod
// that runOnce has taken without such an object.
func (r *rendered) misplacedForPods() (findings []string) {
	pods := r.pods
	if len(r.settings.RunOnce) > 0 {
		pods = podsOf(r.objects)
	}
	for _, p := range pods {
		for _, used := range p.template.References {
			if !used.Optional && used.Name != defaultServiceAccount {
				findings = append(findings, r.misplaced(p.workload, used.Kind, p.namespace, used.Name)...)
			}
		}
	}
	slices.Sort(findings)
	return slices.Compact(findings)
}

func (r *rendered) blockingWebhooks() (findings []string) {
	for _, use := range serviceUses(r.perNamespace) {
		if use.blocks && slices.Contains(namespacesOf(r.perNamespace, "Service", use.name), use.namespace) {
			findings = append(findings,
				fmt.Sprintf("%s is served by the tenant's own copy and fails closed, so while that copy is paused, "+
					"stopped or upgrading, it blocks that tenant's writes", use.user))
		}
	}
	return slices.Compact(findings)
}
