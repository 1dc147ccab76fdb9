package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// webhook is one that blocks requests while its Service has no pods.
type webhook struct {
	description, cure  string
	namespace, service string
}

func failClosedWebhooks(objects []*unstructured.Unstructured) []webhook {
	var found []webhook
	for _, obj := range objects {
		if kind := kindOf(obj); kind != validatingWebhooksKind && kind != mutatingWebhooksKind {
			continue
		}
		entries, _ := obj.Object["webhooks"].([]any)
		for _, entry := range entries {
			fields, _ := entry.(map[string]any)
			if fields["failurePolicy"] == "Ignore" {
				continue
			}
			hook := webhook{
				description: fmt.Sprintf("the fail-closed webhook %v of %s %s", fields["name"], obj.GetKind(), obj.GetName()),
				cure:        "serve it from a shared workload, or set failurePolicy: Ignore",
			}
			hook.namespace, _, _ = unstructured.NestedString(fields, "clientConfig", "service", "namespace")
			hook.service, _, _ = unstructured.NestedString(fields, "clientConfig", "service", "name")
			found = append(found, hook)
		}
	}
	return found
}

// checkWebhooks refuses a webhook that pausing or swapping a tenant's controller would take down.
func (t *Template) checkWebhooks(perNamespace []*unstructured.Unstructured) error {
	for _, hook := range slices.Concat(t.sharedWebhooks, failClosedWebhooks(perNamespace)) {
		selector := serviceSelector(hook, slices.Concat(t.shared, perNamespace))
		if len(selector) == 0 {
			continue
		}
		for _, obj := range perNamespace {
			if inventory.IsWorkload(kindOf(obj)) && obj.GetNamespace() == hook.namespace && labels.SelectorFromValidatedSet(selector).Matches(podLabels(obj)) {
				return fmt.Errorf("%s is served by the per-namespace %s %s, so a pause would block requests; %s",
					hook.description, obj.GetKind(), obj.GetName(), hook.cure)
			}
		}
	}
	return nil
}

func serviceSelector(hook webhook, objects []*unstructured.Unstructured) labels.Set {
	for _, obj := range objects {
		if keyOf(obj) == (objectKey{serviceKind, hook.namespace, hook.service}) {
			selector, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "selector")
			return selector
		}
	}
	return nil
}
