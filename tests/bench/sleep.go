package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

const (
	managedGroup = "bench.example.com"
	// One namespace in so many is busy.
	busyOneIn = 50
	wakeUps   = 100
	// objectsEach and manyKinds are for the two measurements of memory.
	objectsEach, manyKinds = 100, 600
)

// measureSleep lets the package manage kinds of the benchmark's own, whose objects count as ready.
func measureSleep(ctx context.Context, o options, namespaces int) error {
	fmt.Printf("\nsleep, in %d namespaces\n", namespaces)
	o.pkg.spec.Manages = []v1alpha1.ManagedKind{{Group: managedGroup, Kind: "*"}}
	o.pkg.spec.Sleep = &v1alpha1.Sleep{When: v1alpha1.SleepWhenEmpty, After: "2s"}
	o.pkg.spec.Rollout = &v1alpha1.Rollout{
		Waves: []v1alpha1.Wave{{Name: "canary", Namespaces: []string{"team-0000?"}, Soak: "5s"}},
	}
	b := &bench{ctx: ctx, options: o, result: &result{namespaces: namespaces, compared: true}}
	return b.onFreshCluster(func(b *bench) error {
		return b.carryOut(b.fewAreBusy, b.wakeAndSleep, b.rollOutAsleep, b.withManyObjects, b.withManyKinds)
	})
}

func (b *bench) defineKind(kind string) error {
	crd := &unstructured.Unstructured{}
	err := yaml.Unmarshal(fmt.Appendf(nil,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[3]s},
  spec: {group: %[3]s, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss},
    versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind), kind, managedGroup), crd)
	return errors.Join(err, b.Client.Create(b.ctx, crd))
}

func thing(tenant, number int) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": managedGroup + "/v1", "kind": "Thing", "spec": map[string]any{"text": strings.Repeat("x", 500)},
		"metadata": map[string]any{"namespace": tenantName(tenant), "name": fmt.Sprint("thing-", number)},
	}}
}

func (b *bench) allAsleep() bool { return b.seen.inPhase(v1alpha1.PhaseSleeping) == b.namespaces }

func (b *bench) awaitPhase(tenant int, phase v1alpha1.Phase) error {
	return b.await(func() bool { return strings.HasPrefix(b.seen.stateOf(tenantName(tenant)), string(phase)) })
}

func (b *bench) fewAreBusy() error {
	busy := b.namespaces / busyOneIn
	err := errors.Join(b.defineKind("Thing"),
		b.await(func() bool { return b.Client.Create(b.ctx, thing(0, 0), client.DryRunAll) == nil }))
	err = errors.Join(err, inParallel(busy, func(i int) error { return b.Client.Create(b.ctx, thing(i, 0)) }))
	if err != nil {
		return err
	}
	took, err := b.timed(b.startOperator, func() bool {
		return b.seen.inPhase(v1alpha1.PhaseSleeping) == b.namespaces-busy &&
			b.seen.inPhase(v1alpha1.PhaseRunning) == busy
	})
	var pods corev1.PodList
	err = errors.Join(err, b.Client.List(b.ctx, &pods))
	if err != nil {
		return err
	}
	report(fmt.Sprintf("%d of them are busy", busy), "%d pods after %s; %d controllers ever started", len(pods.Items),
		took, b.seen.startedSince(b.launched))
	return errors.Join(inParallel(busy, func(i int) error { return b.Client.Delete(b.ctx, thing(i, 0)) }),
		b.await(b.allAsleep))
}

// wakeAndSleep wakes one namespace after another. Each has run before, so no cycle is a first start.
func (b *bench) wakeAndSleep() error {
	began, tenants := time.Now(), max(1, b.namespaces/busyOneIn)
	latencies := make([]time.Duration, wakeUps)
	for i := range latencies {
		tenant := i % tenants
		if err := b.awaitPhase(tenant, v1alpha1.PhaseSleeping); err != nil {
			return err
		}
		created := time.Now()
		err := errors.Join(b.Client.Create(b.ctx, thing(tenant, 0)), b.awaitPhase(tenant, v1alpha1.PhaseRunning),
			b.Client.Delete(b.ctx, thing(tenant, 0)))
		if err != nil {
			return err
		}
		latencies[i] = b.seen.lastStart(tenantName(tenant)).Sub(created)
	}
	reportLatencies("from an object's creation to the scale-up", latencies)
	if err := b.await(b.allAsleep); err != nil {
		return err
	}
	requests, err := b.requestsSince(began)
	report("requests for a wake-up and a sleep", "%.1f: %s", float64(len(requests))/wakeUps,
		describeRequests(requests, wakeUps))
	return err
}

func (b *bench) rollOutAsleep() error {
	began := time.Now()
	took, err := b.timed(func() error { return b.release(b.pkg.newest) }, func() bool {
		return b.seen.count(workloadOn+b.pkg.newest) == b.namespaces && b.allAsleep()
	})
	report("a rollout to all, asleep", "%s; %d controllers started, from a canary wave of %d", took,
		b.seen.startedSince(began), min(10, b.namespaces))
	return err
}

// restartAsleep gives the operator's memory after a restart.
func (b *bench) restartAsleep(what string) (float64, error) {
	if err := b.letRest(restTime); err != nil {
		return 0, err
	}
	used, err := b.restartAndRest()
	writes, _, countErr := b.countRequestsSinceLaunch()
	report("a restart "+what, "%d writes; %d controllers woken; CPU %s; %.0f MiB, peak %.0f MiB", writes,
		b.seen.startedSince(b.launched), used.cpu, used.nowMiB, used.peakMiB)
	return used.nowMiB, errors.Join(err, countErr)
}

func (b *bench) withManyObjects() error {
	without, err := b.restartAsleep("with no object")
	if err != nil {
		return err
	}
	b.KillOperator()
	began := time.Now()
	class := &v1alpha1.ControllerClass{}
	class.Name = b.pkg.class
	err = errors.Join(b.Client.Patch(b.ctx, class, mergePatch(`{"spec":{"sleep":{"when":"Settled"}}}`)),
		inParallel(b.namespaces*objectsEach, func(i int) error {
			return b.Client.Create(b.ctx, thing(i/objectsEach, i%objectsEach))
		}))
	if err != nil {
		return err
	}
	asleepAgain := func() bool { return b.seen.startedSince(began) == b.namespaces && b.allAsleep() }
	if err := errors.Join(b.startOperator(), b.await(asleepAgain)); err != nil {
		return err
	}
	with, err := b.restartAsleep(fmt.Sprintf("with %d objects", b.namespaces*objectsEach))
	report("  more than without", "%.0f MiB", with-without)
	return err
}

// withManyKinds times the start by a new Context, which falls asleep only once every kind is listed.
func (b *bench) withManyKinds() error {
	timeStart := func(kinds int) error {
		b.KillOperator()
		tenant := b.namespaces + kinds
		err := errors.Join(b.Client.Create(b.ctx, scenario.NamespaceNamed(tenantName(tenant))),
			b.Client.Create(b.ctx, b.context(tenantName(tenant))))
		err = errors.Join(err, b.startOperator(), b.awaitPhase(tenant, v1alpha1.PhaseSleeping))
		if err != nil {
			return err
		}
		took := time.Since(b.launched).Round(10 * time.Millisecond)
		if err := b.letRest(restTime); err != nil {
			return err
		}
		used, err := usageOf(b.OperatorPid())
		report(fmt.Sprintf("a start with %d managed kinds", kinds),
			"all listed after %s; %d controllers woken; CPU %s; %.0f MiB, peak %.0f MiB",
			took, b.seen.startedSince(b.launched), used.cpu, used.nowMiB, used.peakMiB)
		return err
	}
	if err := timeStart(1); err != nil {
		return err
	}
	b.KillOperator()
	if err := inParallel(manyKinds-1, func(i int) error { return b.defineKind(fmt.Sprint("Kind", i)) }); err != nil {
		return err
	}
	// The API server sets a kind up at its first request, which is not the operator's cost.
	err := inParallel(manyKinds-1, func(i int) error {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(managedGroup + "/v1")
		list.SetKind(fmt.Sprint("Kind", i, "List"))
		return b.await(func() bool { return b.Client.List(b.ctx, list) == nil })
	})
	if err != nil {
		return err
	}
	return timeStart(manyKinds)
}
