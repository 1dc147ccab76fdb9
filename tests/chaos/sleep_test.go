package chaos_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// judgeThing notes a change of a managed object that no running pod can have seen.
func (o *observer) judgeThing(c change) {
	if object := c.object(); object.GetObjectKind().GroupVersionKind().Kind == "Thing" {
		t := o.tenant(object.GetNamespace())
		t.awaitsPod = !t.controllerRuns()
	}
}

// lostWakeUps is promise 10. It is broken if the list never comes back empty.
func (o *observer) lostWakeUps() (lost []violation) {
	o.with(func() {
		for namespace, t := range o.tenants {
			if t.awaitsPod && t.context != nil && !t.stopped() {
				lost = append(lost, violation{
					10, fmt.Sprintf("%s has had no pod since its Thing changed: %+v", namespace, t.context.Status),
				})
			}
		}
	})
	return lost
}

// addSleepers gives tenants that have run once, and sleep beside a Thing.
func (r *rig) addSleepers(count int) (tenants []string) {
	r.Publish(firstVersion, Workload{}.String(), ThingCRD("size: {type: integer}"))
	r.Channel("stable", firstVersion)
	r.SetClass("sleep: {when: Settled, after: 1s}")
	for n := range count {
		tenants = append(tenants, r.Tenant(fmt.Sprintf("n%02d", n+1), ""))
	}
	for _, namespace := range tenants {
		r.Await(namespace, Asleep)
		r.setFinalizers(namespace, "")
	}
	r.awaitSleep(tenants...)
	return tenants
}

// editThing may be called from the proxy, so it does not end the test.
func (r *rig) editThing(namespace string) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"size": %d}}`, time.Now().UnixMicro()))
	err := r.Client.Patch(r.T.Context(), r.Named("CLASS.example.com/v1", "Thing", namespace, "db"), patch)
	if err != nil {
		r.T.Error(err)
	}
}

// awaitSleep waits until every change has had a pod, and the tenants sleep again.
func (r *rig) awaitSleep(tenants ...string) {
	r.T.Helper()
	r.Eventually(func() error {
		if lost := r.observer.lostWakeUps(); len(lost) > 0 {
			return fmt.Errorf("%v", lost)
		}
		for _, namespace := range tenants {
			if len(r.Pods(namespace)) > 0 {
				return fmt.Errorf("%s is awake", namespace)
			}
		}
		return nil
	})
	for _, namespace := range tenants {
		r.Await(namespace, Asleep, Is(api.ConditionStalled, false, ""))
	}
}

// A wake-up and the next sleep take at most this many writes.
const writesInACycle = 8

func TestNoWakeUpIsLost(t *testing.T) {
	r := newRig(t, "sleepers")
	// Each write of a cycle has one tenant that is edited before it, and one that is edited after it.
	tenants := r.addSleepers(2 * writesInACycle)
	editAll := func() {
		for _, namespace := range tenants {
			r.editThing(namespace)
		}
	}
	atEveryWrite := func(then func()) {
		var traps []*trap
		for i, namespace := range tenants {
			traps = append(traps, r.proxy.arm(1+i/2,
				func(q request) bool { return q.isWrite() && q.mentions(namespace) },
				func(_ http.ResponseWriter, deliver func()) {
					if i%2 == 0 {
						r.editThing(namespace)
					}
					deliver()
					if i%2 == 1 {
						r.editThing(namespace)
					}
					then()
					panic(http.ErrAbortHandler)
				}))
		}
		editAll()
		r.awaitSleep(tenants...)
		r.proxy.disarm()
		// The record and the replicas are each written twice. A status that is overtaken is not written.
		unsprung := slices.IndexFunc(traps, func(t *trap) bool { return !t.hasSprung() })
		if unsprung >= 0 && unsprung < 2*5 {
			t.Fatalf("no edit came at write %d", 1+unsprung/2)
		}
		r.awaitSleep(tenants...)
	}
	atEveryWrite(func() {})
	if long {
		atEveryWrite(r.operator.restart)
	}

	t.Log("behind a late watch")
	release := r.proxy.watches.delay("things")
	editAll()
	if lost := r.observer.lostWakeUps(); len(lost) != len(tenants) {
		t.Fatalf("the observer misses changes that no pod has seen: %v", lost)
	}
	release()
	r.awaitSleep(tenants...)

	t.Log("behind a watch that is cut")
	release = r.proxy.watches.delay("things")
	editAll()
	r.proxy.watches.expire("things")
	release()
	r.awaitSleep(tenants...)

	t.Log("while the operator is down, and with a restart that must wake nobody else")
	r.operator.stop()
	r.editThing(tenants[0])
	if lost := r.observer.lostWakeUps(); len(lost) != 1 {
		t.Fatalf("the observer sees %v, want one lost wake-up", lost)
	}
	writes := r.proxy.recordWrites()
	r.operator.start()
	r.awaitSleep(tenants...)
	for _, write := range writes() {
		if slices.ContainsFunc(tenants[1:], write.mentions) {
			t.Errorf("promise 8: %s", write)
		}
	}

	if !long {
		return // a lease takes 15 seconds to run out
	}
	t.Log("across a change of leader")
	r.withTwoReplicas(func(leader *testcluster.Process, _ func() bool) {
		r.proxy.arm(1, func(q request) bool { return q.isWrite() && strings.Contains(q.uri, "/deployments/") },
			func(http.ResponseWriter, func()) { leader.Kill() })
		editAll()
		<-leader.Done()
		r.editThing(tenants[0])
		r.awaitSleep(tenants...)
	})
}
