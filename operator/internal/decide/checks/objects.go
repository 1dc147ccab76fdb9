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
	baseline := &record.Baseline{Problem: snapshot.Problem}
	objects := slices.SortedFunc(slices.Values(snapshot.Objects), func(a, b *Object) int {
		return cmp.Compare(a.ID, b.ID)
	})
	if len(objects) > maxObjects {
		objects, baseline.SampleUpTo = objects[:maxObjects], objects[maxObjects-1].ID
	}
	for _, object := range objects {
		if object.Ready || object.isAmong(uncured.Ready) {
			baseline.Ready = append(baseline.Ready, object.fingerprints()...)
		}
		if !object.Observed && !object.LeftOut && !contains(uncured.Unobserved, object.ID) {
			baseline.Unobserved = append(baseline.Unobserved, object.ID)
		}
	}
	slices.Sort(baseline.Ready)
	return baseline
}

func contains(sorted []uint64, hash uint64) bool {
	_, found := slices.BinarySearch(sorted, hash)
	return found
}

// objectCounts is how a namespace's objects stand against a baseline.
type objectCounts struct {
	considered, expressionFailed int
	// broken and inGrace name objects, and culprits has the hashes of the broken ones.
	broken, inGrace []string
	// unready names the others that are not ready.
	unready  []string
	culprits record.ObjectStates
	wake     time.Time
}

func countObjects(
	objects []*Object, baseline record.Baseline, grace time.Duration, soak Soak, now time.Time,
) (counts objectCounts) {
	for _, object := range objects {
		if object.LeftOut || (baseline.SampleUpTo != 0 && object.ID > baseline.SampleUpTo) {
			continue
		}
		counts.considered++
		if object.ExpressionFailed {
			counts.expressionFailed++
		}
		regressed := !object.Ready && object.isAmong(baseline.Ready)
		if !regressed && (object.Observed || contains(baseline.Unobserved, object.ID)) {
			if !object.Ready {
				counts.unready = append(counts.unready, object.Kind+" "+object.Name)
			}
			continue
		}
		// No controller ran during the swap, so a grace begins with the soak at the earliest.
		began, name := object.Since, object.Kind+" "+object.Name
		if began.Before(soak.Since) {
			began = soak.Since
		}
		switch end := began.Add(grace); {
		case now.Before(end) && (object.Since.Before(soak.End) || object.AtFirstList):
			counts.inGrace, counts.wake = append(counts.inGrace, name), timing.Earliest(counts.wake, end)
		case now.Before(end):
		case regressed:
			counts.broken, counts.culprits.Ready = append(counts.broken, name+" (no longer ready)"),
				append(counts.culprits.Ready, object.fingerprints()...)
		default:
			counts.broken, counts.culprits.Unobserved = append(counts.broken, name+" (edit not observed)"),
				append(counts.culprits.Unobserved, object.ID)
		}
	}
	slices.Sort(counts.broken)
	slices.Sort(counts.inGrace)
	slices.Sort(counts.unready)
	counts.culprits = record.ObjectStates{
		Ready:      lowest(counts.culprits.Ready),
		Unobserved: lowest(counts.culprits.Unobserved),
	}
	return counts
}

func lowest(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return hashes[:min(len(hashes), 2*maxObjects)] // an object has two fingerprints
}

// Objects judges a namespace's objects during a soak. Without a baseline, as at a first start, only
// an edit that is not observed can break an object, and one that is not ready leaves the result open.
func Objects(
	check v1alpha1.ObjectsCheck, baseline *record.Baseline, snapshot Snapshot, soak Soak, now time.Time,
) Result {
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

	r := result(ObjectsName, v1alpha1.CheckPassing,
		fmt.Sprintf("%d of %d objects are broken", len(counts.broken), counts.considered))
	if len(counts.broken) == 1 {
		r.Message = fmt.Sprintf("1 of %d objects is broken", counts.considered)
	}
	r.Objects, r.Wake = new(int32(len(snapshot.Objects))), counts.wake
	if len(counts.broken) > 0 {
		r.Message += ": " + policy.Some(counts.broken)
	}
	switch {
	case len(counts.broken) > tolerated:
		r.State, r.Cure = v1alpha1.CheckFailed, &record.Cure{Broken: counts.culprits, Tolerated: tolerated}
	case snapshot.Problem != "":
		r.State, r.Message = v1alpha1.CheckInconclusive, "the managed objects cannot be read: "+snapshot.Problem
	case len(counts.inGrace) > 0:
		r.State = v1alpha1.CheckWaiting
		r.Message += fmt.Sprintf("; these have a grace of %s to become healthy: %s", grace, policy.Some(counts.inGrace))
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
	}
	return r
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
