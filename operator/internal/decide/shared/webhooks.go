package shared

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// openNewWebhooks applies a new fail-closed webhook with failurePolicy Ignore until the shared
// workloads are ready. Otherwise it would refuse every request that it matches until then, and those
// may include its own server's pods. Leaving it out would not do, because many servers become ready
// only once they have put their CA bundle into it. A webhook that is enforced already stays so.
func (p *planner) openNewWebhooks(plan *plan) Action {
	changesWorkloads := slices.ContainsFunc(plan.writes, func(write Write) bool { return write.Entry.IsWorkload() })
	if !changesWorkloads && p.serversReady(plan.wanted[:len(plan.from.Objects)]) {
		return nil
	}
	var writes []Write
	for _, write := range plan.writes {
		if !write.Entry.IsWebhookConfiguration() {
			writes = append(writes, write)
			continue
		}
		open := write
		open.Entry.Hash = inventory.Hash([]string{write.Entry.Hash, "fails open"})
		if p.inPlace(open) {
			plan.failsOpen = true
			continue
		}
		live, read := p.Facts.Whole[write.Entry.Key()]
		if write.Live != nil && !read {
			return Read{write.Entry.Ref}
		}
		open.Manifest = withNewWebhooksOpen(write.Manifest, live)
		if open.Manifest != nil {
			known, _ := p.recorded(write.Entry.Ref)
			open.Repair = write.Repair || known.Hash == open.Entry.Hash
			write, plan.failsOpen = open, true
		}
		writes = append(writes, write)
	}
	plan.writes = writes
	return nil
}

// serversReady reports whether each of the workloads runs a ready pod of its present template.
func (p *planner) serversReady(objects []inventory.Object) bool {
	return !slices.ContainsFunc(objects, func(object inventory.Object) bool {
		live := p.Live[object.Key()]
		return object.Workload != nil && !object.Prune && (live == nil || !live.Scale.Rolled(1))
	})
}

// withNewWebhooksOpen gives nil if every fail-closed webhook of the manifest is enforced in live, which may be nil.
func withNewWebhooksOpen(manifest, live *unstructured.Unstructured) (open *unstructured.Unstructured) {
	result, enforced := manifest.DeepCopy(), failClosed(live)
	for name, webhook := range failClosed(result) {
		if enforced[name] == nil {
			webhook["failurePolicy"], open = "Ignore", result
		}
	}
	return open
}

func failClosed(configuration *unstructured.Unstructured) map[string]map[string]any {
	byName := map[string]map[string]any{}
	for _, webhook := range entriesOf(configuration) {
		if name, named := webhook["name"].(string); named && webhook["failurePolicy"] != "Ignore" {
			byName[name] = webhook
		}
	}
	return byName
}
