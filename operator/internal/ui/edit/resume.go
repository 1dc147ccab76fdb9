package edit

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// Resume clears the annotations of both pause and suspend. It leaves spec.paused, which belongs to
// whoever owns the manifest.
func (e Editor) Resume(ctx context.Context, object client.Object) error {
	return e.annotateAsPreviewed(ctx, object, resumed(), func() (Preview, error) {
		return e.previewResume(ctx, object, resumed()), nil
	})
}

// RunUntil resumes a Context and opens its manualSync windows until then. The zero time ends that.
func (e Editor) RunUntil(ctx context.Context, c *v1alpha1.Context, until time.Time) error {
	values := resumed()
	values[v1alpha1.RunUntilAnnotation] = stamp(until)
	return e.annotateAsPreviewed(ctx, c, values, func() (Preview, error) {
		p := e.previewResume(ctx, c, values)
		e.warnIfIgnored(ctx, &p, c, v1alpha1.PermissionSchedule)
		return p, nil
	})
}

func resumed() map[string]string {
	return map[string]string{
		v1alpha1.PauseAnnotation: "", v1alpha1.PauseReasonAnnotation: "", v1alpha1.PauseUntilAnnotation: "",
		v1alpha1.SuspendAnnotation: "", v1alpha1.SuspendReasonAnnotation: "", v1alpha1.SuspendUntilAnnotation: "",
	}
}

func (e Editor) previewResume(ctx context.Context, object client.Object, values map[string]string) (p Preview) {
	for _, pause := range explain.PausesOn(object, time.Now()) {
		if !pause.InSpec {
			p.tell("This ends %s.", describe(pause))
		}
	}
	if len(p.Effects) == 0 {
		p.tell("There is no pause or suspension to end on %s itself.", explain.NameOf(object))
	}
	e.warnOfObstacles(ctx, &p, withAnnotations(object, values))
	return p
}

// withAnnotations returns a copy of the object as it will be after annotate.
func withAnnotations(object client.Object, values map[string]string) client.Object {
	after, _ := object.DeepCopyObject().(client.Object)
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	maps.Copy(annotations, values)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	after.SetAnnotations(annotations)
	return after
}

// warnOfObstacles says what keeps the Contexts that an object stands for from running.
func (e Editor) warnOfObstacles(ctx context.Context, p *Preview, object client.Object) {
	var contexts []*v1alpha1.Context
	var err error
	namespaces := map[string]metav1.Object{}
	switch object := object.(type) {
	case *v1alpha1.Context:
		contexts, namespaces[object.Namespace] = append(contexts, object), e.readableNamespace(ctx, object.Namespace)
	case *v1alpha1.ControllerClass:
		if object.Spec.Paused {
			p.Caveat = "but spec.paused still stops every controller"
			p.warn("Class %s is still held: it is paused by spec.paused. Set that to false in its manifest.",
				object.Name)
			return
		}
		e.Classes, namespaces = map[string]*v1alpha1.ControllerClass{object.Name: object}, e.readableNamespaces(ctx)
		contexts, err = e.listContexts(ctx, client.MatchingFields{"metadata.name": object.Name})
	default:
		namespaces[object.GetName()] = object
		contexts, err = e.listContexts(ctx, client.InNamespace(object.GetName()))
	}
	if err != nil {
		p.warn("It is not known whether something else stops the controllers: %v", err)
	}
	held := 0
	for _, c := range contexts {
		obstacles := explain.Obstacles(c, e.readableClass(ctx, c.Name), namespaces[c.Namespace], time.Now())
		if len(obstacles) > 0 {
			held++
		}
		for i := 0; i < len(obstacles) && held <= maxNamed; i++ {
			p.warn("%s is still held: %s", explain.NameOf(c), obstacles[i])
		}
	}
	if held > maxNamed {
		p.warn("%s are still held; see kubectl stagger status -A.", explain.Count(held-maxNamed, "more Context"))
	}
	if _, isContext := object.(*v1alpha1.Context); held > 0 && isContext {
		p.Caveat = "but something else still holds it"
	} else if held > 0 {
		p.Caveat = fmt.Sprintf("but something else still holds %d of %s", held, explain.Count(len(contexts), "Context"))
	}
}
