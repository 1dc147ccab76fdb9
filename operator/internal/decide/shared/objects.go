package shared

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// planObjects adds to the plan what each object other than a CRD needs.
func (p *planner) planObjects(plan *plan) Action {
	for i, entry := range plan.wanted {
		if p.postponed(entry.Ref) != "" {
			continue
		}
		write := p.newWrite(entry, plan.from)
		write.Manifest = plan.manifests[i]
		if action := p.planObject(plan, write); action != nil {
			return action
		}
	}
	return p.openNewWebhooks(plan)
}

// newWrite fills in what the record and the cluster say about a wanted object.
func (p *planner) newWrite(entry inventory.Object, from Version) Write {
	known, _ := p.recorded(entry.Ref)
	live := p.Live[entry.Key()]
	write := Write{Entry: entry, Live: live, Ignored: from.Ignored, Owner: p.owner(), Adopt: p.Class.Spec.Adopt}
	write.Entry.Applied = known.Applied
	keepSharedHash(&write.Entry, known)
	write.Repair = known.Hash == entry.Hash && known.Applied && !p.belongsToOtherClass(live)
	switch {
	case live == nil:
	case p.State.Lost && live.Owner == p.owner() && live.Package == policy.Package(p.Class):
		write.Entry.Applied = true // a restore may have dropped its managedFields too
	case p.belongsToOtherClass(live):
		write.Entry.Applied = false
		// What a deleted class has left goes to a class of the same package, or to one that adopts it.
		_, exists := p.OtherClasses[live.Owner.Class]
		if !exists && (p.isOfPackage(live) || (write.Adopt && live.OfferedTo == p.Class.Name)) {
			write.Owner = live.Owner
		}
	}
	return write
}

func (p *planner) belongsToOtherClass(live *inventory.Live) bool {
	return live != nil && live.Managed && live.Owner.Class != "" && live.Owner.Namespace == "" &&
		live.Owner != p.owner()
}

func (p *planner) isOfPackage(live *inventory.Live) bool {
	return live.Managed && live.Package == policy.Package(p.Class)
}

// inPlace reports whether an object is as it was last written or found, with the wanted content.
func (p *planner) inPlace(write Write) bool {
	known, _ := p.recorded(write.Entry.Ref)
	if known.Hash != write.Entry.Hash {
		return false
	}
	// One write in a pass is enough, however quickly somebody undoes it.
	return p.Facts.Written[known.Key()] == known.Hash ||
		!p.drifted(known, write.Live) && (write.Owner == p.owner() || write.CRD != nil)
}

func (p *planner) planObject(plan *plan, write Write) Action {
	entry, live := write.Entry, write.Live
	if entry.Key().GroupKind == inventory.Job && p.planJob(plan, &write) {
		entry.Applied = true
		plan.entries, plan.jobs = append(plan.entries, entry), append(plan.jobs, contentOf(write.Manifest))
		return nil
	}
	// Upgrading the operator restarts nothing.
	known, _ := p.recorded(entry.Ref)
	if plan.uncorrected && entry.Workload != nil && known.Applied && known.Hash != entry.Hash &&
		!p.drifted(known, live) {
		plan.entries = append(plan.entries, known)
		return nil
	}
	if p.inPlace(write) && entry.Key().GroupKind != inventory.Job {
		if replicas, scaled := p.scaledByOther(write); scaled {
			write.Replicas = &replicas
			plan.writes = append(plan.writes, write)
		}
		return nil
	}

	if p.belongsToOtherClass(live) && p.isOfPackage(live) && write.Owner == p.owner() {
		usable := live.Content == contentOf(write.Manifest) || entry.Key().GroupKind == inventory.Namespace
		if !usable && IsRole(entry.Key().GroupKind) {
			whole, read := p.Facts.Whole[entry.Key()]
			if !read {
				return Read{entry.Ref}
			}
			// The manifest has the other class's rules too, so that class loses nothing if this one takes the role
			// over.
			usable, write.Owner = whole != nil && !addRules(whole.DeepCopy(), write.Manifest), live.Owner
		}
		if usable {
			plan.entries = append(plan.entries, asBorrowed(entry, live))
			return nil
		}
	}
	if entry.Workload != nil && entry.Workload.Autoscaled && live != nil {
		write.Replicas = &live.Scale.Replicas // stating what the autoscaler chose leaves it as it is
	}
	plan.writes = append(plan.writes, write)
	return nil
}

func contentOf(manifest *unstructured.Unstructured) string {
	return manifest.GetAnnotations()[inventory.ContentAnnotation]
}

// scaledByOther gives the replicas to go back to. A workload that states none is only kept from
// being scaled to zero.
func (p *planner) scaledByOther(write Write) (replicas int32, scaled bool) {
	workload, live := write.Entry.Workload, write.Live
	if workload == nil || workload.Autoscaled || live == nil || !write.Repair || p.Facts.Written[live.Key()] != "" {
		return 0, false
	}
	stated, _, _ := unstructured.NestedFieldNoCopy(write.Manifest.Object, "spec", "replicas")
	return workload.Replicas, live.Scale.Replicas != workload.Replicas && (stated != nil || live.Scale.Replicas == 0) &&
		!write.Ignored(write.Manifest).Covers("spec", "replicas")
}

// hasRun reports whether a Job with this content has been started before, whether or not it still exists.
func (p *planner) hasRun(write Write, version string) bool {
	content := contentOf(write.Manifest)
	known, _ := p.recorded(write.Entry.Ref)
	switch {
	case slices.Contains(p.State.Jobs, content), known.Hash == write.Entry.Hash:
		return true
	case write.Live != nil && p.isOfPackage(write.Live) && write.Live.Content == content:
		return true
	case p.State.Lost && write.Live == nil && channel.Compare(version, p.State.Head) <= 0 &&
		len(p.InUse)+len(*p.Facts.Found) > 0:
		return true // the version was in place in this cluster before the record was lost
	}
	return slices.ContainsFunc(p.siblings(), func(name string) bool {
		return slices.Contains(p.OtherClasses[name].Record.Shared.Jobs, content)
	})
}

// rememberedJobs bounds the record. It only matters when going back to the Job of a much older version.
const rememberedJobs = 100

func withJob(contents []string, content string) []string {
	if slices.Contains(contents, content) {
		return contents
	}
	return append(slices.Clone(contents[max(0, len(contents)+1-rememberedJobs):]), content)
}

func withoutJob(contents []string, content string) []string {
	return slices.DeleteFunc(slices.Clone(contents), func(other string) bool { return other == content })
}
