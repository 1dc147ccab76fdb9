package chaos_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// The observer reports a Job that runs twice.
func TestAJobThatHasDeletedItselfOutlastsAFailedSaveOfTheRecord(t *testing.T) {
	r := newRig(t, "unsaved")
	r.publish(firstVersion, Workload{})
	r.publish("1.2.0", Workload{})
	r.Channel("stable", firstVersion)
	r.SetClass("")
	r.Tenant("a", "")
	r.converge(firstVersion)
	job := r.Named("batch/v1", "Job", "stagger-"+r.Name, "migrate")
	r.AwaitGone(job)

	var created atomic.Bool
	saving, gone := make(chan struct{}), make(chan struct{})
	r.proxy.arm(1, func(q request) bool {
		if q.isWrite() && strings.Contains(q.uri, "/jobs/") {
			created.Store(true)
		}
		return created.Load() && q.isWrite() && strings.Contains(q.uri, "/configmaps/class.")
	}, func(w http.ResponseWriter, deliver func()) {
		close(saving)
		<-gone
		internalError(w, deliver)
	})
	r.Channel("stable", firstVersion, "1.2.0")
	<-saving
	// Stagger's finalizer holds the Job until its outcome is saved.
	r.Eventually(func() error {
		if err := r.Get(job); err != nil || job.GetDeletionTimestamp() == nil {
			return errors.Join(errors.New("the Job has not deleted itself"), err)
		}
		return nil
	})
	close(gone)
	r.converge("1.2.0")
	r.AwaitGone(job)
}
