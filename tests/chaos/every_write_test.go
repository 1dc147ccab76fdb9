package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/standin"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// moreThanEveryWrite is checked: the test fails if a step gets as far as this write.
const moreThanEveryWrite = 26

const killed = "killed"

// Each tenant goes through a swap, a rollback and a drain, and the n-th tenant's n-th write fails in each.
func TestAFailureAtEveryWrite(t *testing.T) {
	mishaps := map[string]func(*rig) mishap{"lost": func(*rig) mishap { return lostReply }}
	if long {
		mishaps["error"] = func(*rig) mishap { return internalError }
		mishaps["conflict"] = func(*rig) mishap { return conflict }
		mishaps[killed] = func(r *rig) mishap { return r.operator.killAfter }
	}
	for _, name := range slices.Sorted(maps.Keys(mishaps)) {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name)
			failEveryWrite(r, mishaps[name](r))
		})
	}
}

func failEveryWrite(r *rig, mishap mishap) {
	r.publish(firstVersion, Workload{})
	r.publish("1.1.0", Workload{})
	r.Channel("stable", firstVersion)
	const class = `rollout: {maxConcurrent: 100, maxFailures: 100, waves: [{name: all, namespaces: ["*"], soak: %s}]}`
	r.SetClass(fmt.Sprintf(class, "0s"))
	var tenants []string
	for n := 1; n <= moreThanEveryWrite; n++ {
		tenants = append(tenants, r.Tenant(fmt.Sprintf("n%02d", n), ""))
	}
	r.converge(firstVersion)
	r.SetClass(fmt.Sprintf(class, "1h"))
	r.AwaitClass(Ready)
	each := func(do func(namespace string)) {
		for _, namespace := range tenants {
			do(namespace)
		}
	}

	step := func(name string, run func()) {
		var traps []*trap
		for i, namespace := range tenants {
			traps = append(traps,
				r.proxy.arm(i+1, func(q request) bool { return q.isWrite() && q.mentions(namespace) }, mishap))
		}
		run()
		r.proxy.disarm()
		// The count varies a little, since a status that is overtaken is not written.
		unbroken := slices.IndexFunc(traps, func(t *trap) bool { return !t.hasSprung() })
		// A kill for one tenant makes the others repeat their writes, so there even the last trap may spring.
		if unbroken < 0 && r.Name == killed {
			unbroken = len(traps)
		} else if traps[len(traps)-1].hasSprung() && r.Name != killed || unbroken < 4 {
			r.T.Fatalf("%s: the first trap that did not spring is %d of %d", name, unbroken+1, len(traps))
		}
		r.T.Logf("%s: writes 1 to %d failed, and %d later ones",
			name, unbroken, len(slices.DeleteFunc(traps, func(t *trap) bool { return !t.hasSprung() }))-unbroken)
	}

	step("swap", func() {
		r.Channel("stable", firstVersion, "1.1.0")
		r.converge("1.1.0")
	})
	step("rollback", func() {
		each(func(namespace string) { r.Patch(r.Pod(namespace), `metadata: {annotations: {`+standin.Crash+`: "1"}}`) })
		each(func(namespace string) { r.Await(namespace, Stalled(api.ReasonRolledBack), On(firstVersion)) })
	})
	pods := map[string]*corev1.Pod{}
	each(func(namespace string) {
		r.Eventually(func() error {
			ran := r.observer.pods.Versions(r.Name, namespace)
			if !slices.Equal(ran, []string{firstVersion, "1.1.0", firstVersion}) {
				return fmt.Errorf("%s has run %v", namespace, ran)
			}
			return nil
		})
		pods[namespace] = r.Pod(namespace)
		r.setFinalizers(namespace, "example.com/hold")
	})
	step("drain", func() {
		each(func(namespace string) { r.Delete(r.ContextIn(namespace)) })
		each(func(namespace string) {
			r.Await(namespace, Is(api.ConditionReconciling, true, api.ReasonDraining, "Thing db"))
			r.StillRuns(namespace, pods[namespace])
			r.setFinalizers(namespace, "")
		})
		r.converge(firstVersion)
	})
	r.expectNothingLeft()
}

// expectNothingLeft looks for the objects and records of the class's Contexts.
func (r *rig) expectNothingLeft() {
	r.T.Helper()
	left, err := r.Kubectl(r.T.Context(), "", "get", "deployments,serviceaccounts,configmaps,roles,rolebindings", "-A",
		"-o", "name", "-l", api.ContextLabel+"="+r.Name)
	r.Must(err)
	var records corev1.ConfigMapList
	r.Must(r.Client.List(r.T.Context(), &records, client.InNamespace(testcluster.OperatorNamespace)))
	for _, record := range records.Items {
		if strings.HasPrefix(record.Name, "context."+r.Name+".") {
			left += record.Name + "\n"
		}
	}
	if left != "" {
		r.T.Errorf("left behind:\n%s", left)
	}
}
