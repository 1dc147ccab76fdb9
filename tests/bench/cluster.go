package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// threads is the parallelism of the floor, the baseline and all setting up.
const threads = 8

// bench is one contender on one cluster.
type bench struct {
	*scenario.World
	*result
	options
	ctx    context.Context
	seen   *clusterWatch
	probes []string
	// launched is when the operator was last started.
	launched time.Time
}

func tenantName(i int) string { return fmt.Sprintf("team-%05d", i) }

// onFreshCluster gives each contender the same start: every namespace and Context exists, and the
// control plane has come to rest.
func (b *bench) onFreshCluster(measure func(*bench) error) (err error) {
	b.World, err = scenario.StartOn(b.ctx, testcluster.Options{Node: true, Lean: !b.compared})
	if err != nil {
		return err
	}
	defer b.Stop()
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithCancel(b.ctx)
	defer cancel()
	b.seen, err = watchCluster(b.ctx, b.Config, b.Client.Scheme())
	if err != nil {
		return err
	}
	packages := os.DirFS(filepath.Join(b.pkg.channels, "packages"))
	if err := os.CopyFS(filepath.Join(b.Channels, "packages"), packages); err != nil {
		return err
	}
	spec := b.pkg.spec
	if !b.compared {
		spec, err = b.pkg.spread(b.Channels)
		if err != nil {
			return err
		}
	}
	// The time of a rollout is to show Stagger's work, and not its wait for the implicit canary.
	spec.Rollout = cmp.Or(spec.Rollout, &v1alpha1.Rollout{FirstSoak: "0s"})
	if err := b.release(b.pkg.newer); err != nil {
		return err
	}
	for _, object := range []client.Object{
		scenario.NamespaceNamed(cmp.Or(b.pkg.spec.SharedNamespace, b.pkg.spec.ControllerNamespace)),
		&v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: b.pkg.class}, Spec: spec},
	} {
		if err := b.Client.Create(b.ctx, object); err != nil {
			return err
		}
	}
	err = inParallel(b.namespaces, func(i int) error {
		if err := b.Client.Create(b.ctx, scenario.NamespaceNamed(tenantName(i))); err != nil {
			return err
		}
		return b.Client.Create(b.ctx, b.context(tenantName(i)))
	})
	if err != nil {
		return err
	}
	lastMade := []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: tenantName(b.namespaces - 1), Name: "default"}},
	}
	if b.compared {
		lastMade = append(lastMade, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: tenantName(b.namespaces - 1), Name: "kube-root-ca.crt"},
		})
	}
	for _, last := range lastMade {
		err := b.await(func() bool { return b.Client.Get(b.ctx, client.ObjectKeyFromObject(last), last) == nil })
		if err != nil {
			return err
		}
	}
	return measure(b)
}

func (b *bench) context(namespace string) *v1alpha1.Context {
	return &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.pkg.class}}
}

func (b *bench) release(version string) error {
	return os.WriteFile(filepath.Join(b.Channels, "stable"), []byte("manifests: [{version: "+version+"}]\n"), 0o644)
}

func inParallel(count int, work func(int) error) error {
	var group errgroup.Group
	group.SetLimit(threads)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

func (b *bench) await(done func() bool) error {
	return wait.PollUntilContextCancel(b.ctx, 20*time.Millisecond, true,
		func(context.Context) (bool, error) { return done(), nil })
}

// timed gives the time from calling start until done.
func (b *bench) timed(start func() error, done func() bool) (time.Duration, error) {
	began := time.Now()
	if err := start(); err != nil {
		return 0, err
	}
	err := b.await(done)
	return time.Since(began).Round(10 * time.Millisecond), err
}

func (b *bench) everyWorkloadExists() bool { return b.seen.count(workloadExists) >= b.namespaces }

// requestsSince gives the operator's requests, but for Events, watches and those about probes.
func (b *bench) requestsSince(from time.Time) ([]testcluster.Request, error) {
	requests, err := b.Requests(testcluster.OperatorUser)
	return slices.DeleteFunc(requests, func(r testcluster.Request) bool {
		return r.Time.Before(from) || r.Resource == "events" || r.Verb == "watch" ||
			strings.Contains(r.URI, probePrefix)
	}), err
}
