package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// Resumption says what a resume ends.
type Resumption struct {
	// Only is the annotation of a pause or of a suspension. Without it, both end if one person has set them,
	// and otherwise the one that By has set.
	Only, By string
}

// ErrAmbiguous marks the refusal to end a pause and a suspension that two other people have set.
var ErrAmbiguous = errors.New("different people have set them, so say which one to end")

// Resume clears annotations. It leaves spec.paused, which belongs to whoever owns the manifest.
func (e Editor) Resume(ctx context.Context, object client.Object, r Resumption) error {
	return e.resume(ctx, object, r, map[string]string{})
}

// RunUntil resumes a Context and opens its manualSync windows until then. The zero time ends that.
func (e Editor) RunUntil(ctx context.Context, c *v1alpha1.Context, r Resumption, until time.Time) error {
	return e.resume(ctx, c, r, map[string]string{v1alpha1.RunUntilAnnotation: stamp(until)})
}

func (e Editor) resume(ctx context.Context, object client.Object, r Resumption, values map[string]string) error {
	namespace := object.GetNamespace()
	if _, isNamespace := object.(*corev1.Namespace); isNamespace {
		namespace = object.GetName()
	}
	// These are read only once, because a conflict with the operator's status would follow each long list.
	contexts, listErr := e.contextsOf(ctx, object)
	known := e.known(ctx, namespace)
	return e.annotateAsPreviewed(ctx, object, values, func() (p Preview, _ error) {
		now := time.Now()
		set := slices.DeleteFunc(explain.PausesOn(object, now), func(pause explain.Pause) bool { return pause.InSpec })
		only, err := r.choose(set)
		if err != nil {
			return p, err
		}
		for _, key := range []string{v1alpha1.PauseAnnotation, v1alpha1.SuspendAnnotation} {
			for _, part := range []string{key, key + "-reason", key + "-until"} {
				delete(values, part)
				if only == "" || only == key {
					values[part] = ""
				}
			}
		}
		for _, pause := range set {
			if only == "" || only == pause.Annotation() {
				p.tell("This ends %s.", describe(pause))
			} else {
				p.warn("This leaves %s.", describe(pause))
			}
		}
		if len(p.Effects) == 0 {
			p.tell("There is no %s to end on %s itself.", nouns[only], explain.NameOf(object))
		}
		if class, isClass := object.(*v1alpha1.ControllerClass); isClass && class.Spec.Paused {
			p.Caveat = "but spec.paused still stops every controller"
			p.warn("Class %s is still held: it is paused by spec.paused. Set that to false in its manifest.",
				class.Name)
			return p, nil
		}
		if listErr != nil {
			p.warn("It is not known whether something else stops the controllers: %v", listErr)
		}
		all := predict(contexts, known, withAnnotations(object, values), now)
		p.tellOfStopsAndStarts(all, true)
		p.warnOfObstacles(all, object)
		if values[v1alpha1.RunUntilAnnotation] != "" {
			p.warnIfIgnored(all[0], v1alpha1.RunUntilAnnotation)
		}
		return p, nil
	})
}

var nouns = map[string]string{
	"": "pause or suspension", v1alpha1.PauseAnnotation: "pause", v1alpha1.SuspendAnnotation: "suspension",
}

// choose gives the annotation to clear, or "" for both.
func (r Resumption) choose(set []explain.Pause) (string, error) {
	if r.Only != "" || len(set) < 2 {
		return r.Only, nil
	}
	_, first := SplitReason(set[0].Reason)
	_, second := SplitReason(set[1].Reason)
	if first == second {
		return "", nil
	}
	for _, pause := range set {
		if (Request{By: r.By}).signed(pause.Reason) {
			return pause.Annotation(), nil
		}
	}
	return "", fmt.Errorf("there is %s, and %s; %w", describe(set[0]), describe(set[1]), ErrAmbiguous)
}
