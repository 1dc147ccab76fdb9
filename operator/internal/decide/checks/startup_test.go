package checks

import (
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestWhichPodFailsTheStartupCheck(t *testing.T) {
	attempt := record.Attempt{Pods: map[string]int32{"older": 7}, PullFailingSince: minute(0)}
	for name, tc := range map[string]struct {
		check v1alpha1.StartupCheck
		pod   inventory.Pod
		fails string
	}{
		"two restarts": {pod: inventory.Pod{Restarts: 2}},
		"three restarts": {
			pod:   inventory.Pod{Restarts: 3, Trouble: "exit code 1"},
			fails: "has restarted 3 times: exit code 1",
		},
		"a limit of its own":          {check: v1alpha1.StartupCheck{Restarts: 4}, pod: inventory.Pod{Restarts: 3}},
		"ready at last":               {pod: inventory.Pod{Restarts: 3, Ready: true}},
		"ending":                      {pod: inventory.Pod{Restarts: 3, EndsBy: minute(2)}},
		"restarts before the attempt": {pod: inventory.Pod{UID: "older", Restarts: 9}},
		"restarts since":              {pod: inventory.Pod{UID: "older", Restarts: 10}, fails: "has restarted 3 times"},
		"no image":                    {pod: inventory.Pod{PullFailing: true}, fails: "has waited 1m0s for its image"},
		"more time for the image": {
			check: v1alpha1.StartupCheck{ImagePull: "2m"},
			pod:   inventory.Pod{PullFailing: true},
		},
		"an older pod's image": {pod: inventory.Pod{UID: "older", Restarts: 7, PullFailing: true}},
	} {
		got, _ := Startup(tc.check, attempt, []inventory.Pod{{Ready: true}, tc.pod}, minute(1))
		expect(t, name, got,
			map[bool]v1alpha1.CheckState{true: v1alpha1.CheckWaiting, false: v1alpha1.CheckFailed}[tc.fails == ""],
			tc.fails)
	}
}

func TestTheTimeForAnImageRunsOnlyWhileItsPullFails(t *testing.T) {
	got, since := Startup(v1alpha1.StartupCheck{}, record.Attempt{}, []inventory.Pod{{PullFailing: true}}, minute(5))
	if got.State != v1alpha1.CheckWaiting || !since.Equal(minute(5)) || !got.Wake.Equal(minute(6)) {
		t.Errorf("the first failed pull gives %+v since %s", got, since)
	}
	got, since = Startup(v1alpha1.StartupCheck{}, record.Attempt{PullFailingSince: since}, []inventory.Pod{{}},
		minute(5).Add(time.Hour))
	if got.State != v1alpha1.CheckWaiting || !since.IsZero() {
		t.Errorf("a pull that has worked gives %+v since %s", got, since)
	}
}
