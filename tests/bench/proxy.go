package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/stagger-operator/stagger/tests/harness/sidecar"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const (
	proxyWatches   = 50
	proxyIdleTime  = time.Minute
	allConfigMaps  = "/api/v1/configmaps?labelSelector="
	largeObject    = 1<<20 - 1<<10
	largeObjects   = 100
	stalledObjects = 8
)

var proxyNamespaces = []string{"first", "second"}

// proxyBench measures the real stagger-proxy. It calls as the administrator, so that the same cluster-wide request
// can also be made directly.
type proxyBench struct {
	ctx             context.Context
	admin           kubernetes.Interface
	proxy           *sidecar.Proxy
	direct, proxied endpoint
}

func measureProxy(ctx context.Context) error {
	fmt.Printf("\nthe proxy, with two namespaces\n")
	// A release is built so too, and the C library would add to the memory.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		return err
	}
	binary, err := testcluster.Build(ctx, sidecar.Package)
	if err != nil {
		return err
	}
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	b := &proxyBench{ctx: ctx, admin: kubernetes.NewForConfigOrDie(cluster.Config)}
	for _, name := range proxyNamespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := b.admin.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	b.proxy, err = sidecar.Start(ctx, binary, cluster.Dir, cluster.Config,
		"--namespaces="+strings.Join(proxyNamespaces, ","))
	if err != nil {
		return err
	}
	defer b.proxy.Kill()
	if err := errors.Join(b.direct.connect(cluster.Config),
		b.proxied.connect(b.proxy.Config(cluster.Config.BearerToken))); err != nil {
		return err
	}
	for _, measure := range []func() error{b.measureWatches, b.measureTimes, b.measureLargeList, b.measureStalled} {
		if err := measure(); err != nil {
			return err
		}
	}
	return nil
}

// measureWatches leaves its watches open for the other measurements.
func (b *proxyBench) measureWatches() error {
	const objects, rounds = 20, 10
	if err := b.write("watched", objects, 2<<10); err != nil {
		return err
	}
	var events atomic.Int64
	for i := range proxyWatches {
		// Each has a selector of its own, as the watches of different kinds have positions of their own.
		body, err := b.proxied.open(b.ctx, fmt.Sprintf("%sset=watched,!other%d&watch=true&allowWatchBookmarks=true"+
			"&sendInitialEvents=true&resourceVersionMatch=NotOlderThan", allConfigMaps, i))
		if err != nil {
			return err
		}
		go func() {
			defer body.Close()
			for lines := bufio.NewScanner(body); lines.Scan(); {
				if !strings.HasPrefix(lines.Text(), `{"type":"BOOKMARK"`) {
					events.Add(1)
				}
			}
		}()
	}
	for range rounds {
		if err := b.write("watched", objects, 2<<10); err != nil {
			return err
		}
	}
	err := wait.PollUntilContextTimeout(b.ctx, 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return events.Load() == proxyWatches*objects*(rounds+1), nil })
	if err != nil {
		return fmt.Errorf("waiting for the watches' events, of which %d came: %w", events.Load(), err)
	}
	if err := b.reportPeak(fmt.Sprintf("%d watches and %d events", proxyWatches, events.Load()), 20); err != nil {
		return err
	}

	before, err := runTime(b.proxy.Pid())
	if err != nil {
		return err
	}
	select {
	case <-time.After(proxyIdleTime):
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
	after, err := runTime(b.proxy.Pid())
	report("CPU while those are idle for a minute", "%.3f%% of a core (target 0.1%%)",
		100*float64(after-before)/float64(proxyIdleTime))
	return err
}

func (b *proxyBench) measureLargeList() error {
	if err := b.write("large", largeObjects, largeObject); err != nil {
		return err
	}
	var size int64
	err := compareTimes("a list of 100 MiB", 3, b.direct, b.proxied, func(e endpoint) (_ time.Duration, err error) {
		start := time.Now()
		size, err = e.read(b.ctx, allConfigMaps+"set=large")
		return time.Since(start), err
	})
	if err != nil {
		return err
	}
	return b.reportPeak(fmt.Sprintf("also a list of %.0f MiB", float64(size)/(1<<20)), 40)
}

// measureStalled opens watches that nobody reads. Each has more to send than the client's window of 4 MiB.
func (b *proxyBench) measureStalled() error {
	if err := b.write("stalled", stalledObjects, largeObject); err != nil {
		return err
	}
	for range proxyWatches {
		body, err := b.proxied.open(b.ctx, allConfigMaps+"set=stalled&watch=true")
		if err != nil {
			return err
		}
		defer body.Close()
	}
	// All have stalled once the proxy has nothing to do.
	var last time.Duration
	err := wait.PollUntilContextTimeout(b.ctx, 2*time.Second, 2*time.Minute, true, func(context.Context) (bool, error) {
		now, err := runTime(b.proxy.Pid())
		idle := now-last < time.Millisecond
		last = now
		return idle, err
	})
	if err != nil {
		return err
	}
	return b.reportPeak(fmt.Sprintf("also %d stalled watches", proxyWatches), 64)
}

func (b *proxyBench) reportPeak(what string, target int) error {
	used, err := usageOf(b.proxy.Pid())
	report("peak memory: "+what, "%.1f MiB (target %d MiB)", used.peakMiB, target)
	return err
}

// write creates or changes a set of ConfigMaps, spread over the namespaces.
func (b *proxyBench) write(set string, count, size int) error {
	for i := range count {
		if err := b.writeOne(set, i, size); err != nil {
			return err
		}
	}
	return nil
}

func (b *proxyBench) writeOne(set string, i, size int) error {
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(set, i), Labels: map[string]string{"set": set}},
		Data:       map[string]string{"data": strings.Repeat("x", size), "time": time.Now().String()},
	}
	configMaps := b.admin.CoreV1().ConfigMaps(proxyNamespaces[i%len(proxyNamespaces)])
	_, err := configMaps.Update(b.ctx, object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(b.ctx, object, metav1.CreateOptions{})
	}
	return err
}

// runTime is a process's processor time to the nanosecond. usageOf counts in ticks, which are too coarse here.
func runTime(pid int) (time.Duration, error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if err != nil || len(threads) == 0 {
		return 0, errors.Join(errors.New("the kernel has no schedstat for the proxy"), err)
	}
	var total time.Duration
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		if err != nil {
			return 0, err
		}
		first, _, _ := strings.Cut(string(stat), " ")
		nanoseconds, err := strconv.ParseInt(first, 10, 64)
		if err != nil {
			return 0, err
		}
		total += time.Duration(nanoseconds)
	}
	return total, nil
}
