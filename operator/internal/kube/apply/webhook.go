package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// A package's fail-closed webhook may guard the package's own objects. While its server is broken it
// refuses every write to them, including the one that would mend the server. For the length of such
// a write, Stagger exempts that one object from that one webhook. All other requests stay refused.

// exemptionManager holds the exemption apart from the package's fields, so that it can be taken back by itself.
const exemptionManager = "stagger-exemption"

var failedCall = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// uncallableWebhook gives the name of the webhook that the API server could not call, or "".
func uncallableWebhook(err error) string {
	if !apierrors.IsInternalError(err) {
		return ""
	}
	if match := failedCall.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

// exempting is held while an exemption is in place. A configuration has room for only one, and a
// repair of the configuration would remove it.
var exempting sync.RWMutex

// pastOwnWebhooks makes a write, and makes it again with an exemption if a webhook of the given
// configurations cannot be called.
func (a *Applier) pastOwnWebhooks(
	ctx context.Context, own []inventory.Ref, object inventory.Ref, dryRun bool, write func() error,
) (err error) {
	cause := write()
	webhook := uncallableWebhook(cause)
	if webhook == "" {
		return cause
	}
	var configurations []*unstructured.Unstructured
	for _, ref := range own {
		configuration, err := a.Read(ctx, ref)
		if client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil {
			configurations = append(configurations, configuration)
		}
	}
	isOwn := func(name string) bool {
		return slices.ContainsFunc(configurations, func(configuration *unstructured.Unstructured) bool {
			return slices.Contains(failClosed(configuration), name)
		})
	}
	switch {
	case !isOwn(webhook):
		return cause
	case dryRun:
		return nil // the schema has been checked, or the real write will tell
	}

	exempting.Lock()
	defer exempting.Unlock()
	// Several webhooks usually share the broken server, and each error names only one.
	for _, configuration := range configurations {
		if err := a.setExemption(ctx, configuration, &object); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, a.setExemption(ctx, configuration, nil)) }()
	}
	// The API server takes a moment to learn of a changed webhook.
	const interval, patience = 100 * time.Millisecond, 5 * time.Second
	err = cause
	// err says what came of it.
	_ = wait.PollUntilContextTimeout(ctx, interval, patience, false, func(context.Context) (bool, error) {
		err = write()
		return !isOwn(uncallableWebhook(err)), nil
	})
	return err
}

func failClosed(configuration *unstructured.Unstructured) (names []string) {
	webhooks, _ := configuration.Object["webhooks"].([]any)
	for _, item := range webhooks {
		if webhook, _ := item.(map[string]any); webhook["failurePolicy"] != "Ignore" {
			names = append(names, fmt.Sprint(webhook["name"]))
		}
	}
	return names
}

// setExemption exempts one object from a configuration's fail-closed webhooks, or with nil, none.
func (a *Applier) setExemption(
	ctx context.Context, configuration *unstructured.Unstructured, object *inventory.Ref,
) error {
	ref := inventory.RefOf(configuration)
	patch := whole(ref)
	patch.SetUID(configuration.GetUID())
	if object != nil {
		expression := fmt.Sprintf("!(request.kind.kind == %q && has(request.name) && request.name == %q",
			object.Kind, object.Name)
		if object.Namespace != "" {
			expression += fmt.Sprintf(" && has(request.namespace) && request.namespace == %q", object.Namespace)
		}
		webhooks := []any{}
		for _, name := range failClosed(configuration) {
			condition := map[string]any{"name": "stagger.dev/exemption", "expression": expression + ")"}
			webhooks = append(webhooks, map[string]any{"name": name, "matchConditions": []any{condition}})
		}
		patch.Object["webhooks"] = webhooks
	}
	err := a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(patch), client.FieldOwner(exemptionManager),
		client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("changing the exemption in %s: %w", ref, err)
	}
	a.put(ref.GVK(), patch)
	return nil
}
