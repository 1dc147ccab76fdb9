package notify

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Status gives what a class's status says about its receivers. stored may be nil.
func Status(stored *record.Notifications) (all []v1alpha1.ReceiverStatus) {
	if stored == nil {
		return nil
	}
	for _, r := range stored.Receivers {
		status := v1alpha1.ReceiverStatus{
			Secret:          r.ID.Secret,
			Format:          r.ID.Format,
			Error:           r.Error,
			LastHandledTest: r.Test,
			TestError:       r.TestError,
		}
		// A healthy receiver shows no count, or every message would cost two writes of the status.
		if r.Error != "" {
			status.FailingSince = &metav1.Time{Time: r.FailingSince.Truncate(time.Second)}
			for _, outgoing := range stored.Outbox {
				if slices.Contains(outgoing.To, r.ID) {
					status.Waiting++
				}
			}
		}
		if r.Dropped > 0 {
			status.Note = fmt.Sprintf("gave up on %s that could not be delivered, most recently at %s on %q",
				count(r.Dropped, "message"), r.DroppedAt.Format(time.RFC3339), r.LastDropped)
		}
		all = append(all, status)
	}
	return all
}
