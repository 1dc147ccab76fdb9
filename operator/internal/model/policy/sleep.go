package policy

import (
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/match"
)

const defaultSleepAfter = 10 * time.Minute

// SleepRule is when one namespace's controller sleeps. Its zero value is never.
type SleepRule struct {
	When             v1alpha1.SleepCondition
	After, WakeEvery time.Duration
}

// Enabled reports whether the controller may sleep at all.
func (r SleepRule) Enabled() bool { return r.When != "" }

// Sleep gives the rule of the last override that matches and has one, or else the class's. The class may be nil.
func Sleep(class *v1alpha1.ControllerClass, tenant Tenant) SleepRule {
	if class == nil {
		return SleepRule{}
	}
	sleep := class.Spec.Sleep
	for _, override := range class.Spec.Overrides {
		if override.Sleep == nil {
			continue
		}
		// Validate reports a filter that cannot be read. It may be the one that forbids sleep here.
		matches, err := match.Namespace(override.Namespaces, override.NamespaceSelector,
			tenant.Namespace, tenant.Labels)
		if matches || (err != nil && override.Sleep.When == v1alpha1.SleepNever) {
			sleep = override.Sleep
		}
	}
	if sleep == nil || sleep.When == v1alpha1.SleepNever {
		return SleepRule{}
	}
	rule := SleepRule{When: sleep.When, After: max(time.Second, DurationOr(sleep.After, defaultSleepAfter))}
	if every := Duration(sleep.WakeEvery); every > 0 && sleep.When == v1alpha1.SleepWhenSettled {
		rule.WakeEvery = max(time.Second, every)
	}
	return rule
}

// WebhookForbidsSleep is the refusal for a package whose per-namespace workload serves a webhook.
func WebhookForbidsSleep(webhook string) string {
	return "the controller cannot sleep, because it serves " + webhook + ", and no request to that would wake it; " +
		"set sleep.when to Never, or serve the webhook from a shared workload"
}
