package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var tenant = inventory.Owner{Class: "class", Namespace: "a"}

func TestOnlyAKubeletsEvictionsAreRemembered(t *testing.T) {
	pods := newPods(nil)
	evictions := &pods.Evicted
	disrupted := func(reason string) []corev1.PodCondition {
		return []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
	}
	labels := map[string]string{v1alpha1.ContextLabel: tenant.Class, v1alpha1.NamespaceLabel: tenant.Namespace}
	note := func(uid string, status corev1.PodStatus) {
		pods.reduce(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(uid), Labels: labels}, Status: status})
	}
	note("deleted", corev1.PodStatus{})
	note("drained", corev1.PodStatus{Conditions: disrupted("EvictionByEvictionAPI")})
	note("preempted", corev1.PodStatus{Conditions: disrupted(corev1.PodReasonPreemptionByScheduler)})
	note("tainted", corev1.PodStatus{Conditions: disrupted("DeletionByTaintManager")})
	note("shut down", corev1.PodStatus{
		Reason:     "Terminated",
		Conditions: disrupted(corev1.PodReasonTerminationByKubelet),
	})
	note("pressure", corev1.PodStatus{Conditions: disrupted(corev1.PodReasonTerminationByKubelet)})
	note("over its limit", corev1.PodStatus{Reason: "Evicted"})
	note("over its limit", corev1.PodStatus{Reason: "Evicted"})
	if got := evictions.Of(tenant); !slices.Equal(got, []types.UID{"pressure", "over its limit"}) {
		t.Errorf("evicted are %v", got)
	}
	for i := range 100 {
		note(fmt.Sprint(i), corev1.PodStatus{Reason: "Evicted"})
	}
	if got := evictions.Of(tenant); len(got) != rememberedPods || got[len(got)-1] != "99" {
		t.Errorf("after many, evicted are %v", got)
	}
	pods.Forget(tenant)
	if got := evictions.Of(tenant); len(got) > 0 {
		t.Errorf("of a Context that is gone, evicted are %v", got)
	}
}

func TestOnlyFailuresAndNewVersionsAreUrgentNews(t *testing.T) {
	var reports RolloutState
	reports.SetWanted(tenant.Class, &WantedVersions{Versions: []string{"1.0.0"}})
	failed := func(blame record.Blame) record.Outcomes { return record.Outcomes{{Blame: blame, Cure: &record.Cure{}}} }
	for _, step := range []struct {
		name            string
		member          rollout.Member
		changed, urgent bool
	}{
		{"the first", rollout.Member{}, true, false},
		{"the same", rollout.Member{}, false, false},
		{"progress", rollout.Member{Swapping: true, Needs: []string{"1.0.0"}}, true, false},
		{"a version to fetch", rollout.Member{Needs: []string{"2.0.0"}}, true, true},
		{"a failure", rollout.Member{Outcomes: failed(record.BlamePending)}, true, true},
		{"the same failure", rollout.Member{Outcomes: failed(record.BlamePending)}, false, false},
		{"its blame", rollout.Member{Outcomes: failed(record.BlameChange)}, true, true},
	} {
		changed, urgent := reports.SetReport(tenant, ContextReport{Member: step.member})
		if changed != step.changed || urgent != step.urgent {
			t.Errorf("%s: changed %t, urgent %t", step.name, changed, urgent)
		}
	}
	reports.DeleteReport(tenant)
	reports.SetWanted(tenant.Class, nil)
	if len(reports.classes) > 0 {
		t.Errorf("a class that is gone has left %v", reports.classes)
	}
}

func TestAFreedLeaseHasItsLastHoldersDurationUntilAnotherTakesIt(t *testing.T) {
	for holder, want := range map[string]time.Duration{"": 137 * time.Second, "next": time.Second} {
		lease := reduceLease(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{inventory.FreedDurationAnnotation: "2m17s"}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: ptr.To[int32](1)},
		})
		if lease.Duration != want {
			t.Errorf("held by %q, it lasts %s, want %s", holder, lease.Duration, want)
		}
	}
}
