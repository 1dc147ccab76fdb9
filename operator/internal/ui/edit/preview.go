package edit

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// maxNamed bounds how many Contexts a preview goes into.
const maxNamed = 10

// Preview says what a change does to the cluster as it is at that moment.
type Preview struct {
	Effects []string `json:"effects,omitempty"`
	// Warnings are what might make somebody think again.
	Warnings []string `json:"warnings,omitempty"`
	// Caveat is set if the change falls short of what its name promises. It begins with "but".
	Caveat string `json:"caveat,omitempty"`
	// NeedsReplace is true if the change takes the place of somebody else's pause or suspension.
	NeedsReplace bool `json:"needsReplace,omitempty"`
}

func (p *Preview) tell(format string, args ...any) {
	p.Effects = append(p.Effects, fmt.Sprintf(format, args...))
}

func (p *Preview) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (e Editor) confirm(p Preview) error {
	if e.Confirm == nil {
		return nil
	}
	return e.Confirm(p)
}

// load reads an object of which the caller has given only the name.
func (e Editor) load(ctx context.Context, object client.Object) error {
	if object.GetResourceVersion() != "" || e.DryRun == DryRunClient {
		return nil
	}
	return e.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
}

// conflictBackoff has many steps, because a pause must get through while the operator writes status.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Jitter: 2}

// annotateAsPreviewed writes only to the very object that was previewed, so that nobody replaces or
// ends a pause that they have not been told of.
func (e Editor) annotateAsPreviewed(
	ctx context.Context, object client.Object, values map[string]string, preview func() (Preview, error),
) error {
	e.locked = true
	return retry.RetryOnConflict(conflictBackoff, func() error {
		if err := e.load(ctx, object); err != nil {
			return err
		}
		p, err := preview()
		if err == nil {
			err = e.confirm(p)
		}
		if err != nil {
			return err
		}
		err = e.annotate(ctx, object, values)
		if err != nil {
			object.SetResourceVersion("")
		}
		return err
	})
}

// warnIfIgnored tells a user who can read the class that an edit of a Context will have no effect.
func (e Editor) warnIfIgnored(ctx context.Context, p *Preview, object client.Object, needs v1alpha1.Permission) {
	if _, isContext := object.(*v1alpha1.Context); !isContext {
		return
	}
	if class := e.readableClass(ctx, object.GetName()); class != nil && !policy.TenantMay(class, needs) {
		p.Caveat = "but that has no effect"
		p.warn("This has no effect on %s: the class's tenantMay does not include %s.", explain.NameOf(object), needs)
	}
}

// readableClass returns nil if the class cannot be read, as is usual for a tenant.
func (e Editor) readableClass(ctx context.Context, name string) *v1alpha1.ControllerClass {
	class, asked := e.Classes[name]
	if asked {
		return class
	}
	class = new(v1alpha1.ControllerClass)
	if e.Client.Get(ctx, client.ObjectKey{Name: name}, class) != nil {
		class = nil
	}
	if e.Classes != nil {
		e.Classes[name] = class
	}
	return class
}

func (e Editor) readableNamespace(ctx context.Context, name string) metav1.Object {
	var namespace corev1.Namespace
	if e.Client.Get(ctx, client.ObjectKey{Name: name}, &namespace) != nil {
		return nil
	}
	return &namespace
}

func (e Editor) listContexts(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.Context, error) {
	var list v1alpha1.ContextList
	err := e.Client.List(ctx, &list, options...)
	contexts := make([]*v1alpha1.Context, len(list.Items))
	for i := range list.Items {
		contexts[i] = &list.Items[i]
	}
	return contexts, err
}

// readableNamespaces gives all Namespaces by name, or none to a user who may not list them.
func (e Editor) readableNamespaces(ctx context.Context) map[string]metav1.Object {
	var list corev1.NamespaceList
	_ = e.Client.List(ctx, &list) // Callers go by the Contexts' status instead.
	byName := map[string]metav1.Object{}
	for i := range list.Items {
		byName[list.Items[i].Name] = &list.Items[i]
	}
	return byName
}
