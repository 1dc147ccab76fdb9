package shared

import (
	"bytes"
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Webhook is an admission or conversion webhook of the package, with what makes the API server call it.
type Webhook struct {
	record.WebhookRef
	// FailsOpen is true under failurePolicy Ignore, and Conditional if it has matchConditions.
	FailsOpen, Conditional bool
	Rules                  []admissionv1.RuleWithOperations
	Namespaces, Objects    labels.Selector
	// Converts is the kind of a conversion webhook, in each version that is served and not stored.
	Converts []schema.GroupVersionKind
}

// webhooksOf gives those that will be in place after the plan, so that a new one is tested too.
func (p *planner) webhooksOf(plan plan) (webhooks []Webhook, _ Action) {
	for _, manifest := range plan.manifests {
		ref := inventory.RefOf(manifest)
		if !ref.IsWebhookConfiguration() {
			continue
		}
		for _, fields := range entriesOf(manifest) {
			// Some servers write their own rules.
			if fields["rules"] == nil && p.Live[ref.Key()] != nil {
				live, read := p.Facts.Whole[ref.Key()]
				if !read {
					return nil, Read{ref}
				}
				for _, filled := range entriesOf(live) {
					if filled["name"] == fields["name"] {
						fields = filled
					}
				}
			}
			webhooks = append(webhooks, admissionWebhook(ref, fields))
		}
	}
	for _, crd := range plan.crds {
		if webhook, converts := conversionWebhook(crd); converts {
			webhooks = append(webhooks, webhook)
		}
	}
	return webhooks, nil
}

// entriesOf gives the webhooks of a configuration, which may be nil.
func entriesOf(configuration *unstructured.Unstructured) (entries []map[string]any) {
	items, _ := cmp.Or(configuration, &unstructured.Unstructured{}).Object["webhooks"].([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			entries = append(entries, fields)
		}
	}
	return entries
}

func admissionWebhook(configuration inventory.Ref, fields map[string]any) Webhook {
	// A mutating webhook has the same fields, and the dry run has refused whatever cannot be read.
	var hook admissionv1.ValidatingWebhook
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &hook)
	selector := func(written *metav1.LabelSelector) labels.Selector {
		parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(written, &metav1.LabelSelector{}))
		if err != nil {
			return labels.Nothing()
		}
		return parsed
	}
	return Webhook{
		WebhookRef:  record.WebhookRef{Configuration: configuration, Name: hook.Name},
		FailsOpen:   ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore,
		Conditional: len(hook.MatchConditions) > 0,
		Rules:       hook.Rules,
		Namespaces:  selector(hook.NamespaceSelector),
		Objects:     selector(hook.ObjectSelector),
	}
}

func conversionWebhook(crd CRD) (_ Webhook, converts bool) {
	// Most CRDs have none, and are too large to decode for nothing.
	if !bytes.Contains(crd.JSON, []byte(`"conversionReviewVersions"`)) {
		return Webhook{}, false
	}
	decoded, err := crd.Decode()
	if err != nil || decoded.Spec.Conversion == nil || decoded.Spec.Conversion.Webhook == nil {
		return Webhook{}, false
	}
	webhook := Webhook{
		WebhookRef: record.WebhookRef{Configuration: crd.Ref()},
		Namespaces: labels.Everything(),
		Objects:    labels.Everything(),
	}
	for _, version := range decoded.Spec.Versions {
		if version.Served && !version.Storage {
			kind := schema.GroupKind{Group: decoded.Spec.Group, Kind: decoded.Spec.Names.Kind}
			webhook.Converts = append(webhook.Converts, kind.WithVersion(version.Name))
		}
	}
	return webhook, len(webhook.Converts) > 0
}

// Sees reports whether an operation on a resource calls the webhook, and gives the version in which to make
// it. That is the resource's own, unless the rule names only others.
func (w Webhook) Sees(operation admissionv1.OperationType, resource metav1.APIResource) (version string, sees bool) {
	if resource.Group == admissionv1.GroupName {
		return "", false // no webhook is ever called for admission's own configuration
	}
	has := func(written []string, names ...string) bool {
		return slices.ContainsFunc(written, func(name string) bool {
			return name == "*" || slices.Contains(names, name)
		})
	}
	for _, rule := range w.Rules {
		scope := ptr.Deref(rule.Scope, admissionv1.AllScopes)
		switch {
		case !slices.Contains(rule.Operations, operation) &&
			!slices.Contains(rule.Operations, admissionv1.OperationAll):
		case !has(rule.APIGroups, resource.Group) || !has(rule.Resources, resource.Name, resource.Name+"/*", "*/*"):
		case scope != admissionv1.AllScopes && (scope == admissionv1.NamespacedScope) != resource.Namespaced:
		case has(rule.APIVersions, resource.Version):
			return resource.Version, true
		case len(rule.APIVersions) > 0:
			version = cmp.Or(version, rule.APIVersions[0])
		}
	}
	return version, version != ""
}
