package suspend_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stagger-operator/stagger/pkg/suspend"
)

func ExampleRead() {
	annotations := map[string]string{
		"stagger.dev/suspend":        "true",
		"stagger.dev/suspend-reason": "restoring a backup",
		"stagger.dev/suspend-until":  "2027-01-08T17:00:00Z",
	}
	for _, hour := range []int{16, 17} {
		state := suspend.Read(annotations, suspend.Annotation, time.Date(2027, 1, 8, hour, 0, 0, 0, time.UTC))
		fmt.Printf("%d:00 active=%t expired=%t (%s)\n", hour, state.Active, state.Expired, state.Reason)
	}
	// Output:
	// 16:00 active=true expired=false (restoring a backup)
	// 17:00 active=false expired=true (restoring a backup)
}

type appReconciler struct{}

func (appReconciler) Reconcile(_ context.Context, app *App) (reconcile.Result, error) {
	fmt.Println(app.Name, "is not suspended")
	return reconcile.Result{}, nil
}

// An App is suspended together with the Flux HelmRelease of the same name.
func ExampleGuard() {
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{})
	if err != nil {
		log.Fatal(err)
	}
	guard := suspend.Guard[*App]{
		Client:               mgr.GetClient(),
		Conditions:           func(app *App) *[]metav1.Condition { return &app.Status.Conditions },
		LastHandledReconcile: func(app *App) *string { return &app.Status.LastHandledReconcile },
		Children: func(ctx context.Context, app *App) ([]suspend.Child, error) {
			release := &unstructured.Unstructured{}
			release.SetAPIVersion("helm.toolkit.fluxcd.io/v2")
			release.SetKind("HelmRelease")
			if err := mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(app), release); err != nil {
				return nil, client.IgnoreNotFound(err)
			}
			return []suspend.Child{
				{Object: release, Field: "spec.suspend", RequestAnnotation: "reconcile.fluxcd.io/requestedAt"},
			}, nil
		},
	}
	if err := builder.ControllerManagedBy(mgr).For(&App{}).Complete(guard.Wrap(appReconciler{})); err != nil {
		log.Fatal(err)
	}
}
