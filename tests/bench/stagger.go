package main

import (
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func (b *bench) measureStagger() error {
	steps := []func() error{b.bringUp, b.rollOut, b.window, b.totals, b.restart, b.idle}
	if b.brief {
		steps = steps[:2]
	} else if b.compared {
		steps = []func() error{
			b.bringUp, b.oneVersionChange, b.pausesAtRest, b.addProbes, b.rollOut, b.window, b.totals,
			b.restart, b.idle, b.others,
		}
	}
	return b.carryOut(steps...)
}

// carryOut also fails if a promise was broken on the way.
func (b *bench) carryOut(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if violations := b.Observer.Violations(b.pkg.class); len(violations) > 0 {
		return errors.New("promises were broken:\n" + strings.Join(violations, "\n"))
	}
	return nil
}

func (b *bench) startOperator() error {
	binary, err := testcluster.BuildOperator(b.ctx)
	if err != nil {
		return err
	}
	args := []string{"--metrics-bind-address", "0", "--pprof-bind-address", b.profile}
	if b.startRate != "" {
		args = append(args, "--start-rate", b.startRate)
	}
	b.launched = time.Now()
	return b.RunOperator(binary, args...)
}

func (b *bench) allRun(version string) func() bool {
	return func() bool { return b.seen.count("Running "+version) == b.namespaces }
}

func (b *bench) bringUp() error {
	if err := errors.Join(b.startOperator(), b.await(b.everyWorkloadExists)); err != nil {
		return err
	}
	b.stagger = time.Since(b.launched).Round(10 * time.Millisecond)
	spent, err := b.reportCost("Stagger: until every workload exists", b.stagger, b.OperatorPid(), b.launched)
	err = errors.Join(err, b.await(b.allRun(b.pkg.newer)))
	if err != nil {
		return err
	}
	if b.compared {
		b.samples.add(staggerTime, b.stagger.Seconds())
		b.samples.add(staggerRatio, float64(b.stagger)/float64(b.floor))
		b.samples.add(bringUpRequests, spent.requests)
		b.samples.add(bringUpCPU, spent.cpu.Seconds())
	}
	spent, err = b.reportCost("Stagger: until every Context is Ready", b.seen.lastChange().Sub(b.launched),
		b.OperatorPid(), b.launched)
	if err != nil {
		return err
	}
	b.samples.add(readyRequests, spent.requests)
	requests, err := b.requestsSince(b.launched)
	requests = untilFirstStatus(requests)
	perNamespace := float64(len(requests)) / float64(b.namespaces)
	b.samples.add(statusRequests, perNamespace)
	report("until a workload exists and has status", "%.1f requests a namespace", perNamespace)
	report("", "%s", describeRequests(requests, b.namespaces))
	return err
}

func (b *bench) rollOut() error {
	return b.pausesDuring(b.stagger*5/2, func() error {
		began := time.Now()
		took, err := b.timed(func() error { return b.release(b.pkg.newest) }, b.allRun(b.pkg.newest))
		if err != nil {
			return err
		}
		spent, err := b.reportCost("a rollout to all", took, b.OperatorPid(), began)
		b.samples.add(rolloutTime, took.Seconds())
		b.samples.add(rolloutRequests, spent.requests)
		b.samples.add(rolloutPeak, spent.peakMiB)
		return err
	})
}

func (b *bench) window() error {
	window := &v1alpha1.ClusterReconcileWindow{
		ObjectMeta: metav1.ObjectMeta{Name: "maintenance"},
		Spec: v1alpha1.ReconcileWindowSpec{
			AppliesTo: &v1alpha1.AppliesTo{Namespaces: []string{"team-*"}},
			Windows:   []v1alpha1.Window{{Kind: "deny", Start: "2020-01-01T00:00:00Z"}},
		},
	}
	began := time.Now()
	scaled, err := b.timed(func() error { return b.Client.Create(b.ctx, window) }, func() bool {
		return b.seen.count(workloadAtZero) == b.namespaces
	})
	if err != nil {
		return err
	}
	if err := b.await(func() bool { return b.seen.count("Paused "+b.pkg.newest) == b.namespaces }); err != nil {
		return err
	}
	report("a window closes on all", "scaled to zero in %s; all Paused in %s", scaled,
		time.Since(began).Round(10*time.Millisecond))
	return b.pausesDuring(b.stagger, func() error {
		opened, err := b.timed(func() error { return b.Client.Delete(b.ctx, window) }, b.allRun(b.pkg.newest))
		report("it opens", "all Ready in %s", opened)
		return err
	})
}

func (b *bench) totals() error {
	used, err := usageOf(b.OperatorPid())
	b.cpu, b.peakMiB = used.cpu, used.peakMiB
	report("through all of that", "CPU %s; peak %.0f MiB", used.cpu, used.peakMiB)
	return err
}
