package checks

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	startupName      = "startup"
	defaultRestarts  = 3
	defaultImagePull = time.Minute
)

// Startup judges the pods of an attempt that is not ready. It also gives since when an image cannot
// be pulled, for the attempt to keep. What a pod did before the attempt does not count.
func Startup(
	check v1alpha1.StartupCheck, attempt record.Attempt, pods []inventory.Pod, now time.Time,
) (r Result, pullFailingSince time.Time) {
	r = result(startupName, v1alpha1.CheckWaiting, "the pod is not ready yet")
	for _, pod := range pods {
		if pod.Ready || pod.Ending() {
			continue
		}
		earlier, isOlder := attempt.Pods[string(pod.UID)]
		name := "pod " + pod.Workload.Namespace + "/" + pod.Name
		if restarts := pod.Crashes() - earlier; restarts >= cmp.Or(check.Restarts, defaultRestarts) {
			return result(startupName, v1alpha1.CheckFailed,
				fmt.Sprintf("%s has restarted %d times: %s",
					name, restarts, cmp.Or(pod.Trouble, "see its log"))), time.Time{}
		}
		if pod.PullFailing && !isOlder {
			limit := policy.DurationOr(check.ImagePull, defaultImagePull)
			pullFailingSince = cmp.Or(attempt.PullFailingSince, now.UTC())
			r.Wake = pullFailingSince.Add(limit)
			if !now.Before(r.Wake) {
				return result(startupName, v1alpha1.CheckFailed,
					fmt.Sprintf("%s has waited %s for its image: %s", name, limit, pod.Trouble)), pullFailingSince
			}
		}
	}
	return r, pullFailingSince
}
