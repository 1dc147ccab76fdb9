package checks

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// ProbeName is the probe's name in status.
const ProbeName = "probe"

// ProbeObject is how one object of a probe stands.
type ProbeObject struct {
	// Name has its kind too.
	Name string
	// Unready says why it is not ready, if it is not.
	Unready string
	// Content is a hash of all but its metadata and status. It is zero if the object is deleted or suspended.
	Content uint64
}

// ProbeRun is how the objects of a probe stand. Problem says why they cannot all be created or read.
type ProbeRun struct {
	Objects []ProbeObject
	Problem string
}

// Contents gives that of each object.
func (r ProbeRun) Contents() (contents []uint64) {
	for _, object := range r.Objects {
		contents = append(contents, object.Content)
	}
	return contents
}

// Disturbed names the first object that is not as it was created, or gives "".
func (r ProbeRun) Disturbed(created []uint64) string {
	for i, object := range r.Objects[:min(len(r.Objects), len(created))] {
		if object.Content == 0 || object.Content != created[i] {
			return object.Name
		}
	}
	return ""
}

// ReadProbeObject reads the object that was written. live is nil if it is gone.
func ReadProbeObject(
	written, live *unstructured.Unstructured, manages []v1alpha1.ManagedKind, now time.Time,
) ProbeObject {
	read := ProbeObject{Name: written.GetKind() + " " + written.GetName()}
	if live == nil {
		read.Unready = "it has been deleted"
		return read
	}
	object := KindOf(manages, written.GroupVersionKind()).Reduce(live, nil, false, now)
	if !object.LeftOut {
		read.Content = object.Fingerprint
	}
	switch {
	case !object.Reported:
		read.Unready = "it has no condition Ready, Synced or Available"
	case !object.Ready:
		const maxComplaint = 200
		read.Unready = cmp.Or(conditions.Shorten(readiness.Complaint(live), maxComplaint), "it is not ready")
	}
	return read
}

// Probe judges a run whose time counts from since. With a timeout of zero it may take any time.
// disturbed is as in record.Probe. ended is true once the result cannot change.
func Probe(
	run ProbeRun, disturbed string, since time.Time, timeout time.Duration, now time.Time,
) (r Result, ended bool) {
	var unready []string
	for _, object := range run.Objects {
		if object.Unready != "" {
			unready = append(unready, fmt.Sprintf("%s (%s)", object.Name, object.Unready))
		}
	}
	switch end := since.Add(timeout); {
	case run.Problem != "":
		r = result(ProbeName, v1alpha1.CheckInconclusive, run.Problem)
	case len(unready) == 0:
		return result(ProbeName, v1alpha1.CheckPassing, "every object of the probe became ready"), true
	case timeout == 0 || now.Before(end):
		r = result(ProbeName, v1alpha1.CheckWaiting, "these are not ready yet: "+policy.Some(unready))
	case disturbed != "":
		return result(ProbeName, v1alpha1.CheckInconclusive, fmt.Sprintf(
			"somebody has deleted, suspended or edited %s, and these were not ready within %s: %s",
			disturbed, timeout, policy.Some(unready))), true
	default:
		return result(ProbeName, v1alpha1.CheckFailed,
			fmt.Sprintf("these were not ready within %s: %s", timeout, policy.Some(unready))), true
	}
	r.Wake = NextPoll(since, now)
	return r, false
}

// ProbeEnded gives the result of a run that has ended with a status.
func ProbeEnded(status v1alpha1.CheckStatus) Result {
	r := Result{CheckStatus: status, Exercised: status.State == v1alpha1.CheckPassing}
	if status.State == v1alpha1.CheckFailed {
		r.Cure = &record.Cure{Probe: true}
	}
	return r
}

// ProbeWaits gives the result of a probe that is held up by something else than its objects' readiness.
func ProbeWaits(why string) Result { return result(ProbeName, v1alpha1.CheckWaiting, why) }
