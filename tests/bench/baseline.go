package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/kubebuilder-declarative-pattern/pkg/patterns/declarative"
	"sigs.k8s.io/kubebuilder-declarative-pattern/pkg/patterns/declarative/pkg/applier"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func (b *bench) measureBaseline() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var process *testcluster.Process
	began := time.Now()
	took, err := b.timed(func() (err error) {
		process, err = testcluster.StartProcess(filepath.Join(b.Dir, "baseline.log"), self,
			"--be-baseline", b.OperatorKubeconfig)
		return err
	}, b.everyWorkloadExists)
	if process != nil {
		defer process.Kill()
	}
	if err != nil {
		return err
	}
	b.samples.add(baselineTime, took.Seconds())
	b.samples.add(baselineRatio, float64(took)/float64(b.floor))
	_, err = b.reportCost("baseline: until every workload exists", took, process.Pid(), began)
	return err
}

// serveBaseline runs the stock Reconciler at its best: its server-side applier, no client rate
// limit, and neither watches on what it applies nor status.
func serveBaseline(ctx context.Context, kubeconfig string, pkg benchPackage) error {
	ctrl.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	options := ctrl.Options{Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}}}
	options.Metrics.BindAddress = "0"
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	template, err := pkg.template()
	if err != nil {
		return err
	}
	prototype := &unstructured.Unstructured{}
	prototype.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindContext))
	var reconciler declarative.Reconciler
	err = reconciler.Init(mgr, prototype,
		declarative.WithManifestController(filledManifest{pkg, strings.Join(template, "\n---\n")}),
		declarative.WithPreserveNamespace(),
		declarative.WithApplier(applier.NewApplySetApplier(metav1.PatchOptions{FieldManager: "baseline"},
			metav1.DeleteOptions{}, applier.ApplysetOptions{})))
	if err != nil {
		return err
	}
	concurrency := controller.Options{MaxConcurrentReconciles: threads}
	builder := ctrl.NewControllerManagedBy(mgr).For(prototype).WithOptions(concurrency)
	if err := builder.Complete(&reconciler); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type filledManifest struct {
	pkg      benchPackage
	template string
}

func (m filledManifest) ResolveManifest(_ context.Context, object runtime.Object) (map[string]string, error) {
	tenant, _ := object.(metav1.Object)
	return map[string]string{"manifest.yaml": m.pkg.fill(m.template, tenant.GetNamespace())}, nil
}
