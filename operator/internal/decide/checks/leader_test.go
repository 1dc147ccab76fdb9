package checks

import (
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func leaderPod(workload, name string) inventory.Pod {
	return inventory.Pod{
		Name: name, LastStart: minute(5),
		Workload: inventory.Key{GroupKind: inventory.Deployment, Namespace: "own", Name: workload},
	}
}

func leasesOf(holders ...string) (leases Leases) {
	for _, holder := range holders {
		leases.Items = append(leases.Items,
			inventory.Lease{Namespace: "own", Holder: holder, Renewed: minute(6), Duration: 15 * time.Second})
	}
	return leases
}

func TestWhichLeaseAPodHolds(t *testing.T) {
	pod := leaderPod("app", "app-1")
	for holder, want := range map[string]bool{
		"app-1": true, "app-1_3f2a": true, "app-1-external-cert-manager-controller": true, "own/app-1": true,
		"app-10": false, "other-app-1": false, "myapp-1": false, "": false,
	} {
		if got := FindLeaders(leasesOf(holder), []inventory.Pod{pod}) != nil; got != want {
			t.Errorf("the holder %q names the pod: %t", holder, got)
		}
	}
	stale, elsewhere := leasesOf("app-1"), leasesOf("app-1")
	stale.Items[0].Renewed, elsewhere.Items[0].Namespace = minute(4), "other"
	if FindLeaders(stale, []inventory.Pod{pod}) != nil || FindLeaders(elsewhere, []inventory.Pod{pod}) != nil {
		t.Error("the pod holds a Lease that was last renewed before it started, or that is in another namespace")
	}
}

func TestAStatefulSetsPodDoesNotInheritTheLastRenewal(t *testing.T) {
	pod, leases := leaderPod("app", "app-0"), leasesOf("app-0")
	pod.Workload.GroupKind, leases.Items[0].Renewed = inventory.StatefulSet, minute(5).Add(time.Second/2)
	expect(t, "in the second of its start", Leader(record.Leaders{}, leases, []inventory.Pod{pod}),
		v1alpha1.CheckWaiting, "holds no Lease")
}

func TestEachWorkloadThatLedMustLeadAgain(t *testing.T) {
	old := []inventory.Pod{leaderPod("a", "a-old"), leaderPod("b", "b-old"), leaderPod("c", "c-old")}
	before := *FindLeaders(leasesOf("a-old", "b-old"), old)
	pods := []inventory.Pod{leaderPod("a", "a-one"), leaderPod("a", "a-two"), leaderPod("b", "b-new"), old[2]}
	expect(t, "both", Leader(before, leasesOf("a-two", "b-new"), pods), v1alpha1.CheckPassing, "")
	expect(t, "one", Leader(before, leasesOf("a-two", "b-old"), pods), v1alpha1.CheckWaiting, "own/b-new")
	expect(t, "unknown", Leader(before, Leases{Problem: "denied"}, pods), v1alpha1.CheckInconclusive, "denied")
	renamed := []inventory.Pod{leaderPod("d", "d-new")}
	expect(t, "renamed", Leader(before, leasesOf("d-new"), renamed), v1alpha1.CheckPassing, "")
	expect(t, "renamed, and no leader", Leader(before, leasesOf("a-old"), renamed), v1alpha1.CheckWaiting, "d-new")
}

func TestARevisionWithoutAPodLedIfItRenewedALease(t *testing.T) {
	workloads := []inventory.Workload{{Object: inventory.Object{Ref: inventory.Ref{Namespace: "own", Name: "app"}}}}
	for name, tc := range map[string]struct {
		holder      string
		since       int
		alone, want bool
	}{
		"named":                          {"app-5d8-x7k_id", 6, false, true},
		"released":                       {"", 6, true, true},
		"released in a shared namespace": {"", 6, false, false},
		"a neighbour's":                  {"other-5d8-x7k_id", 6, false, false},
		"of a version long ago":          {"app-5d8-x7k_id", 30, true, false},
	} {
		got := FindEarlierLeaders(leasesOf(tc.holder), workloads, minute(tc.since), tc.alone)
		if (got != nil) != tc.want {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}
