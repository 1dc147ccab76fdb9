package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/model/timing"
)

const (
	// ObjectsName is the objects check's name in status.
	ObjectsName  = "objects"
	defaultGrace = 2 * time.Minute
	// maxObjects bounds what a record holds of one namespace's objects.
	maxObjects = 5000
	// LoadingRecheck is when to look again at a snapshot that is loading, which may turn into a problem.
	LoadingRecheck = 5 * time.Second
)

// TakeBaseline notes how the objects stand before a swap. Those that an earlier try broke, and that
// its rollback has had no time to cure, count as healthy.
func TakeBaseline(snapshot Snapshot, uncured record.ObjectStates) *record.Baseline {
	baseline := &record.Baseline{Problem: snapshot.Problem, Failing: []uint64{}}
	objects := slices.SortedFunc(slices.Values(snapshot.Objects), func(a, b *Object) int {
		return cmp.Compare(a.ID, b.ID)
	})
	if len(objects) > maxObjects {
		objects, baseline.SampleUpTo = objects[:maxObjects], objects[maxObjects-1].ID
	}
	for _, object := range objects {
		if object.Ready || object.isAmong(uncured.Ready) {
			baseline.Ready = append(baseline.Ready, object.fingerprints()...)
		} else {
			baseline.Failing = append(baseline.Failing, object.fingerprints()...)
		}
		if !object.Observed && !object.LeftOut && !contains(uncured.Unobserved, object.ID) {
			baseline.Unobserved = append(baseline.Unobserved, object.ID)
		}
	}
	slices.Sort(baseline.Ready)
	slices.Sort(baseline.Failing)
	return baseline
}

func contains(sorted []uint64, hash uint64) bool {
	_, found := slices.BinarySearch(sorted, hash)
	return found
}

// objectCounts is how a namespace's objects stand against a baseline.
type objectCounts struct {
	considered, ready, expressionFailed int
	// broken and inGrace name objects, and culprits has the hashes of the broken ones.
	broken, inGrace []string
	// pending names those that were created or edited before the soak's end, and have not become ready.
	pending []string
	// failing names all that have failed since the swap, for however short a time.
	failing []string
	// unready names the others that are not ready.
	unready  []string
	culprits record.ObjectStates
	wake     time.Time
}

func countObjects(
	objects []*Object, baseline record.Baseline, grace time.Duration, soak Soak, now time.Time,
) (counts objectCounts) {
	// A new object has no status at first, which is a fault only if others of its kind have one.
	reports := map[string]bool{}
	for _, object := range objects {
		reports[object.Kind] = reports[object.Kind] || object.Reported
	}
	for _, object := range objects {
		if object.LeftOut || (baseline.SampleUpTo != 0 && object.ID > baseline.SampleUpTo) {
			continue
		}
		counts.considered++
		if object.ExpressionFailed {
			counts.expressionFailed++
		}
		name, wasReady := object.Kind+" "+object.Name, object.isAmong(baseline.Ready)
		isNew := baseline.Failing != nil && baseline.Problem == "" && !wasReady && !object.isAmong(baseline.Failing)
		isPending := isNew && (!object.Ready || (!object.Reported && reports[object.Kind]))
		if isPending && object.UnreadySince.Before(soak.End) {
			counts.pending = append(counts.pending, name)
		}
		switch {
		case wasReady && !object.Ready:
			counts.failing = append(counts.failing, name+" (no longer ready)")
			if counts.isPastGrace(object, grace, soak, now) {
				counts.culprits.Ready = append(counts.culprits.Ready, object.fingerprints()...)
			}
		case !object.Observed && !contains(baseline.Unobserved, object.ID):
			counts.failing = append(counts.failing, name+" (edit not observed)")
			if counts.isPastGrace(object, grace, soak, now) {
				counts.culprits.Unobserved = append(counts.culprits.Unobserved, object.ID)
			}
		case isPending:
			counts.failing = append(counts.failing, name+" (new or edited, and not ready)")
		case !object.Ready:
			counts.unready = append(counts.unready, name)
		case !soak.IsFirstStart || (!object.AtFirstList && !object.Since.Before(soak.Since)):
			// At a first start, an older status is left from a controller that ran there before.
			counts.ready++
		}
	}
	for _, names := range [][]string{counts.broken, counts.inGrace, counts.pending, counts.failing, counts.unready} {
		slices.Sort(names)
	}
	counts.culprits = record.ObjectStates{
		Ready:      lowest(counts.culprits.Ready),
		Unobserved: lowest(counts.culprits.Unobserved),
	}
	return counts
}

// isPastGrace also enters a failing object as broken or in its grace. The soak does not wait for a
// grace that began after its end.
func (c *objectCounts) isPastGrace(object *Object, grace time.Duration, soak Soak, now time.Time) bool {
	// No controller ran during the swap, so a grace begins with the soak at the earliest.
	end, name := timing.Latest(object.Since, soak.Since).Add(grace), object.Kind+" "+object.Name
	if !now.Before(end) {
		c.broken = append(c.broken, name)
		return true
	}
	if object.Since.Before(soak.End) || object.AtFirstList {
		c.inGrace, c.wake = append(c.inGrace, name), timing.Earliest(c.wake, end)
	}
	return false
}

func lowest(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return hashes[:min(len(hashes), 2*maxObjects)] // an object has two fingerprints
}

// Objects judges a namespace's objects during a soak. Without a baseline, as at a first start, only
// an edit that is not observed can break an object, and one that is not ready leaves the result open.
func Objects(
	all v1alpha1.Checks, baseline *record.Baseline, snapshot Snapshot, soak Soak, now time.Time,
) Result {
	check := cmp.Or(all.Objects, &v1alpha1.ObjectsCheck{})
	before := *cmp.Or(baseline, &record.Baseline{})
	if snapshot.Loading {
		loading := result(ObjectsName, v1alpha1.CheckWaiting, "the managed objects are still being listed")
		loading.Wake = now.Add(LoadingRecheck)
		return loading
	}
	grace := policy.DurationOr(check.Grace, defaultGrace)
	counts := countObjects(snapshot.Objects, before, grace, soak, now)
	// The schema refuses what cannot be scaled.
	tolerated, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(check.MaxBroken, intstr.FromInt32(0)),
		counts.considered, false)

	r := result(ObjectsName, v1alpha1.CheckPassing, describeBroken(counts.broken, counts.considered))
	r.Objects, r.Wake, r.Exercised = new(int32(len(snapshot.Objects))), counts.wake, counts.ready > 0
	// A probe shows whether new objects can become ready, so that a tenant's own mistake need not hold the soak.
	inDoubt := all.Probe == nil && len(counts.pending) > 0 &&
		len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(counts.broken, counts.pending))))) > tolerated
	pending := "these were created or edited during the soak, and have not become ready: " + policy.Some(counts.pending)
	switch {
	case len(counts.broken) > tolerated:
		r.State, r.Cure = v1alpha1.CheckFailed, &record.Cure{Broken: counts.culprits, Tolerated: tolerated}
		r.Message = describeBroken(counts.failing, counts.considered)
		if len(counts.unready) > 0 {
			r.Message += fmt.Sprintf("; besides, %d were not ready before: %s",
				len(counts.unready), policy.Some(counts.unready))
		}
	case snapshot.Problem != "":
		r.State, r.Message = v1alpha1.CheckInconclusive, "the managed objects cannot be read: "+snapshot.Problem
	case len(counts.inGrace) > 0:
		r.State = v1alpha1.CheckWaiting
		r.Message += fmt.Sprintf("; these have a grace of %s to become healthy: %s", grace, policy.Some(counts.inGrace))
	case inDoubt && now.Before(soak.End):
		r.State, r.Message = v1alpha1.CheckWaiting, pending
	case inDoubt:
		r.State, r.Message = v1alpha1.CheckInconclusive, pending
	case before.Problem != "":
		r.State = v1alpha1.CheckInconclusive
		r.Message = "the managed objects could not be read before the swap: " + before.Problem
	case baseline == nil && len(counts.broken)+len(counts.unready) > tolerated:
		r.State, r.Message = v1alpha1.CheckInconclusive,
			"these are not ready, and it is not known whether they were before this revision: "+
				policy.Some(counts.unready)
	case len(snapshot.Objects) == 0:
		r.Message = "the namespace has 0 managed objects, so there was nothing to break"
	case counts.expressionFailed > 0:
		r.Message += fmt.Sprintf("; the ready expression gives an error for %d, which count as not ready",
			counts.expressionFailed)
	case len(counts.pending) > 0:
		r.Message += "; " + pending
	case len(counts.unready) > 0:
		r.Message += "; these were not ready before the swap either: " + policy.Some(counts.unready)
	}
	return r
}

func describeBroken(names []string, of int) string {
	switch len(names) {
	case 0:
		return fmt.Sprintf("0 of %d objects are broken", of)
	case 1:
		return fmt.Sprintf("1 of %d objects is broken: %s", of, names[0])
	}
	return fmt.Sprintf("%d of %d objects are broken: %s", len(names), of, policy.Some(names))
}

// ObjectsCured reports whether more of the broken objects are healthy again than the check would
// have tolerated. One that was since edited, suspended or deleted says nothing about the rollback.
func ObjectsCured(cure record.Cure, snapshot Snapshot) bool {
	cured := 0
	for _, object := range snapshot.Objects {
		if !object.LeftOut && ((object.Ready && object.isAmong(cure.Broken.Ready)) ||
			(object.Observed && contains(cure.Broken.Unobserved, object.ID))) {
			cured++
		}
	}
	return cured > min(cure.Tolerated, maxObjects-1)
}
