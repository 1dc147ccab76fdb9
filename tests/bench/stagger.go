package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func (b *bench) measureStagger() error {
	steps := []func() error{b.bringUp, b.rollOut, b.window, b.totals, b.restart, b.idle}
	if b.compared {
		steps = []func() error{b.bringUp, b.oneVersionChange, b.pausesAtRest, b.addProbes, b.rollOut, b.window, b.totals, b.restart, b.idle, b.others}
	}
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
	b.launched = time.Now()
	return b.RunOperator(binary, "--metrics-bind-address", "0", "--pprof-bind-address", b.profile)
}

func (b *bench) allRun(version string) func() bool {
	return func() bool { return b.seen.count("Running "+version) == b.namespaces }
}

func (b *bench) bringUp() error {
	if err := errors.Join(b.startOperator(), b.await(b.everyWorkloadExists)); err != nil {
		return err
	}
	b.stagger = time.Since(b.launched).Round(10 * time.Millisecond)
	if err := b.reportBringUp("Stagger", b.stagger, b.OperatorPid(), b.launched); err != nil {
		return err
	}
	if err := b.await(b.allRun(b.pkg.newer)); err != nil {
		return err
	}
	return b.reportCost("Stagger: until every Context is Ready", time.Since(b.launched), b.OperatorPid(), b.launched, "")
}

func (b *bench) reportBringUp(who string, took time.Duration, pid int, began time.Time) error {
	ratio := ""
	if b.floor > 0 {
		ratio = fmt.Sprintf(" (%.2f× the floor)", float64(took)/float64(b.floor))
	}
	return b.reportCost(who+": until every workload exists", took, pid, began, ratio)
}

func (b *bench) reportCost(what string, took time.Duration, pid int, began time.Time, remark string) error {
	used, err := usageOf(pid)
	if err != nil {
		return err
	}
	requests, err := b.requestsSince(began)
	inTime := 0
	for _, request := range requests {
		if request.Time.Before(began.Add(took)) {
			inTime++
		}
	}
	report(what, "%s%s; %.1f requests a namespace; CPU so far %s; peak %.0f MiB",
		took.Round(10*time.Millisecond), remark, float64(inTime)/float64(b.namespaces), used.cpu, used.peakMiB)
	return err
}

func (b *bench) rollOut() error {
	return b.pausesDuring(b.stagger*5/2, func() error {
		began := time.Now()
		took, err := b.timed(func() error { return b.release(b.pkg.newest) }, b.allRun(b.pkg.newest))
		if err != nil {
			return err
		}
		return b.reportCost("a rollout to all", took, b.OperatorPid(), began, "")
	})
}

func (b *bench) window() error {
	window := &v1alpha1.ClusterReconcileWindow{ObjectMeta: metav1.ObjectMeta{Name: "maintenance"}, Spec: v1alpha1.ReconcileWindowSpec{
		AppliesTo: &v1alpha1.AppliesTo{Namespaces: []string{"team-*"}}, Windows: []v1alpha1.Window{{Kind: "deny", Start: "2020-01-01T00:00:00Z"}},
	}}
	began := time.Now()
	scaled, err := b.timed(func() error { return b.Client.Create(b.ctx, window) }, func() bool { return b.seen.count(workloadAtZero) == b.namespaces })
	if err != nil {
		return err
	}
	if err := b.await(func() bool { return b.seen.count("Paused "+b.pkg.newest) == b.namespaces }); err != nil {
		return err
	}
	report("a window closes on all", "scaled to zero in %s; all Paused in %s", scaled, time.Since(began).Round(10*time.Millisecond))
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
