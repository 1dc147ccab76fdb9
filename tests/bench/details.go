package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

func (b *bench) patch(namespace, patch string) error {
	return b.Client.Patch(b.ctx, b.context(namespace), mergePatch(patch))
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func (b *bench) patchAndAwait(namespace, patch, state string) error {
	if err := b.patch(namespace, patch); err != nil {
		return err
	}
	return b.await(func() bool { return strings.HasPrefix(b.seen.stateOf(namespace), state) })
}

// oneVersionChange counts the way back too, which does not pay for storing a package.
func (b *bench) oneVersionChange() error {
	for _, change := range []struct{ what, version string }{
		{"one change to a version that nobody ran", b.pkg.older}, {"the change back", b.pkg.newer},
	} {
		version := change.version
		began := time.Now()
		if err := b.patchAndAwait(tenantName(0), `{"spec":{"version":"`+version+`"}}`, "Running "+version); err != nil {
			return err
		}
		requests, err := b.requestsSince(began)
		if err != nil {
			return err
		}
		report(change.what, "%d requests", len(requests))
		report("", "%s", describeRequests(requests, 1))
	}
	return b.patch(tenantName(0), `{"spec":{"version":null}}`)
}

// These are how long an operator is watched for doing nothing, which only time can show. After a
// restart it may put off a class's status for a minute.
const restTime, restTimeAfterRestart = 20 * time.Second, 70 * time.Second

func (b *bench) letRest(duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
}

func (b *bench) restartAndRest() (usage, error) {
	b.KillOperator()
	if err := errors.Join(b.startOperator(), b.letRest(restTimeAfterRestart)); err != nil {
		return usage{}, err
	}
	return usageOf(b.OperatorPid())
}

func (b *bench) restart() error {
	if err := b.letRest(restTime); err != nil {
		return err
	}
	used, err := b.restartAndRest()
	if err != nil {
		return err
	}
	writes, aboutTenants, err := b.countRequestsSinceLaunch()
	report("a restart", "%d requests about a namespace; %d writes; CPU %s; %.0f MiB", aboutTenants, writes,
		used.cpu, used.nowMiB)
	return err
}

func (b *bench) countRequestsSinceLaunch() (writes, aboutTenants int, _ error) {
	requests, err := b.requestsSince(b.launched)
	for _, request := range requests {
		if request.IsWrite() {
			writes++
		}
		if strings.Contains(request.URI, "team-") {
			aboutTenants++
		}
	}
	return writes, aboutTenants, err
}

func (b *bench) idle() error {
	before, err := usageOf(b.OperatorPid())
	err = errors.Join(err, b.letRest(restTime))
	if err != nil {
		return err
	}
	after, err := usageOf(b.OperatorPid())
	report("idle", "%.2f%% of a core", 100*float64(after.cpu-before.cpu)/float64(restTime))
	return err
}

// others compares a restart with the one before, now beside pods and Secrets that are not Stagger's.
func (b *bench) others() error {
	if b.unrelated == 0 {
		return nil
	}
	const namespace = "unrelated"
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}
	err := errors.Join(b.Client.Create(b.ctx, scenario.NamespaceNamed(namespace)),
		client.IgnoreAlreadyExists(b.Client.Create(b.ctx, account)))
	if err != nil {
		return err
	}
	err = inParallel(b.unrelated/2, func(i int) error {
		name := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("other-", i)}
		// No node fits them, so the stand-in node plays none.
		pod := &corev1.Pod{ObjectMeta: name, Spec: corev1.PodSpec{
			SchedulingGates: []corev1.PodSchedulingGate{{Name: "never"}},
			NodeSelector:    map[string]string{"on": "nothing"},
			Containers:      []corev1.Container{{Name: "main", Image: "other"}},
		}}
		return errors.Join(b.Client.Create(b.ctx, pod), b.Client.Create(b.ctx, &corev1.Secret{
			ObjectMeta: name,
			Data:       map[string][]byte{"key": make([]byte, 1024)},
		}))
	})
	if err != nil {
		return err
	}
	used, err := b.restartAndRest()
	report(fmt.Sprintf("a restart beside %d pods and Secrets", b.unrelated), "%.0f MiB", used.nowMiB)
	return err
}
