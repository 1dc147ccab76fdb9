package plan

import (
	"fmt"
	"slices"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func isTenantSecret(object inventory.Object) bool { return object.TenantSecret && !object.Prune }

// awaitNewSecrets keeps a revision pending until the tenant has created the Secrets that it newly
// needs. One that has a copy holds nothing up, or deleting it would let a tenant keep any version.
func (p *planner) awaitNewSecrets(objects []inventory.Object) findings {
	var missing []string
	for _, object := range objects {
		if !isTenantSecret(object) || (p.Record != nil && inventory.Index(p.Record.Objects, object.Key()) >= 0) {
			continue
		}
		if state, compared := p.Facts.Secrets[object.Name]; !compared {
			return do(action.CompareSecret{Copy: object.Ref})
		} else if state.Missing {
			missing = append(missing, object.Name)
		}
	}
	return findings{pending: p.missingSecrets(missing)}
}

func (p *planner) missingSecrets(names []string) *conditions.Obstacle {
	if len(names) == 0 {
		return nil
	}
	return conditions.Stall(v1alpha1.ReasonSecretNotFound, fmt.Sprintf(
		"the controller needs the Secret %s in namespace %s; create it there", policy.Some(names), p.Context.Namespace))
}

// copyTenantSecrets comes before converge, so that no pod starts on a copy that is empty or out of date.
func (p *planner) copyTenantSecrets(findings) (found findings) {
	if !slices.ContainsFunc(p.Record.Objects, isTenantSecret) {
		return findings{}
	}
	items, prepare := p.itemsToApply()
	if prepare.acts() {
		return prepare
	}
	items = slices.DeleteFunc(items, func(item action.Item) bool { return !isTenantSecret(item.Object) })
	if len(items) > 0 {
		return do(action.Apply{Items: items})
	}
	var missing []string
	for _, object := range p.Record.Objects {
		if live := p.LiveOf(object.Key()); !isTenantSecret(object) || live == nil || !p.Ownership.Covers(object, live) {
			continue
		}
		switch state, compared := p.Facts.Secrets[object.Name]; {
		case !compared:
			return do(action.CompareSecret{Copy: object.Ref})
		case state.Missing && !p.Deleting:
			missing = append(missing, object.Name)
		case state.Differs:
			found = found.and(p.updateCopy(object.Ref, state))
			if found.acts() {
				return found
			}
		}
	}
	return found.and(findings{stall: p.missingSecrets(missing)})
}

// updateCopy records the restart before it changes the copy, since afterwards nothing shows that one is due.
func (p *planner) updateCopy(ref inventory.Ref, state action.SecretState) findings {
	change := record.Change{Kind: record.ChangeSecret, ID: "secret-" + ref.Name}
	var admitted *admission
	running := !p.allAtZero() && !p.RestartPending()
	// An empty copy is new, or was deleted. Filling it is no change that the tenant has made.
	isEdit := state.Filled && p.Class != nil && p.ClassRecord != nil
	switch attempt := p.Attempt(); {
	case running && isEdit:
		var wait findings
		admitted, wait = p.admit(situation.Option{Change: change, Revision: p.Record.Revision})
		if admitted == nil {
			return wait
		}
	case running:
	case p.RestartPending() && !p.allAtZero():
		return findings{} // the pods that still run keep the content that they started with
	case isEdit && attempt != nil && !record.HasID(attempt.Changes(), change.ID):
		// If the controller does not come up now, that may be the Secret's fault.
		return p.save(nil, func(next *record.Context) { next.Attempt.Include(change) })
	default:
		return do(action.CopySecret{Copy: ref})
	}
	return p.save(&action.Event{
		Reason:  action.EventSwapping,
		Message: "Restarting the controller with the present content of Secret " + ref.Name,
	}, func(next *record.Context) {
		if admitted != nil {
			p.begin(next, admitted)
		}
		for _, object := range next.Objects {
			if object.Workload != nil {
				object.Workload.Restart = true
			}
		}
	})
}
