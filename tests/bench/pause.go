package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// Probes are further namespaces, on a pin and outside the window, that pause while the others are busy.
const (
	probePrefix = "probe-"
	probeCount  = 200
	// probesFrom is the size at which the work lasts long enough for all of them.
	probesFrom = 1000
)

func (b *bench) addProbes() error {
	if b.namespaces < probesFrom {
		return nil
	}
	for i := range probeCount {
		b.probes = append(b.probes, fmt.Sprintf("%s%03d", probePrefix, i))
	}
	return inParallel(probeCount, func(i int) error {
		probe := b.context(b.probes[i])
		probe.Spec.Version = b.pkg.newer
		err := errors.Join(b.Client.Create(b.ctx, scenario.NamespaceNamed(probe.Namespace)),
			b.Client.Create(b.ctx, probe))
		if err != nil {
			return err
		}
		return b.await(func() bool { return strings.HasPrefix(b.seen.stateOf(probe.Namespace), "Running") })
	})
}

// pause gives the time from sending the edit until a watch shows the workload at zero.
func (b *bench) pause(namespace string) (time.Duration, error) {
	began := time.Now()
	err := errors.Join(b.patchAndAwait(namespace, `{"spec":{"paused":true}}`, "Paused"),
		b.await(func() bool { return b.seen.lastStop(namespace).After(began) }))
	return b.seen.lastStop(namespace).Sub(began), err
}

func (b *bench) resume(namespace string) error {
	return b.patchAndAwait(namespace, `{"spec":{"paused":null}}`, "Running")
}

func (b *bench) pausesAtRest() error {
	latencies := make([]time.Duration, min(b.namespaces, 50))
	for i := range latencies {
		var err error
		latencies[i], err = b.pause(tenantName(i))
		if err != nil {
			return err
		}
		if err := b.resume(tenantName(i)); err != nil {
			return err
		}
	}
	reportLatencies("pause to scale-down, at rest", latencies)
	return nil
}

// pausesDuring pauses one probe after another over the time that work should take. No pause waits for
// the one before, or slow answers would be too rare in the sample.
func (b *bench) pausesDuring(expected time.Duration, work func() error) error {
	done := make(chan struct{})
	var group errgroup.Group
	group.Go(func() error { defer close(done); return work() })
	ticks := time.NewTicker(expected / probeCount)
	defer ticks.Stop()
	latencies, paused := make([]time.Duration, len(b.probes)), 0
	for working := true; working && paused < len(b.probes); {
		select {
		case <-done:
			working = false
		case <-ticks.C:
			i := paused
			group.Go(func() (err error) { latencies[i], err = b.pause(b.probes[i]); return err })
			paused++
		}
	}
	if err := group.Wait(); err != nil || paused == 0 {
		return err
	}
	reportLatencies("pause to scale-down, meanwhile", latencies[:paused])
	return inParallel(paused, func(i int) error { return b.resume(b.probes[i]) })
}

func reportLatencies(what string, latencies []time.Duration) {
	slices.Sort(latencies)
	at := func(percent int) time.Duration {
		return latencies[(len(latencies)*percent+99)/100-1].Round(time.Millisecond)
	}
	report(what, "median %s, p99 %s, slowest %s, of %d", at(50), at(99), at(100), len(latencies))
}
