package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
)

// usersLabel marks an object that the test made as a user would.
const usersLabel = "example.com/users"

// judge checks the promises that a single write can break.
func (o *observer) judge(c change) {
	object := c.object()
	if c.deletes() && isPrecious(object) && !o.doomed[object.GetUID()] {
		o.report(6, "%s was deleted", c.key)
	}
	if o.quiet {
		o.report(8, "%s was written with nothing changed", c.key)
	}
	if t := o.tenants[object.GetLabels()[api.NamespaceLabel]]; t != nil && t.untouched {
		o.report(1, "%s was written, though only other namespaces were edited", c.key)
	}
	o.judgePackage(c)
	o.judgeRepair(c)
	o.judgeThing(c)
	switch typed := object.(type) {
	case *corev1.Namespace:
		t := o.tenant(typed.Name)
		t.namespacePaused = typed.Annotations[api.PauseAnnotation] != ""
		t.everPaused = t.everPaused || t.namespacePaused
		t.refused = t.refused && !t.everPaused
	case *api.Context:
		o.pods.See(object, c.after != nil)
		after, _ := c.after.(*api.Context)
		o.tenant(typed.Namespace).setContext(after)
	case *appsv1.Deployment:
		o.pods.See(object, c.after != nil)
	case *corev1.Pod:
		o.pods.See(object, c.after != nil)
		o.judgePod(c, typed)
	}
}

func isPrecious(object client.Object) bool {
	switch object.(type) {
	case *corev1.Namespace, *corev1.PersistentVolumeClaim, *apiextensionsv1.CustomResourceDefinition:
		return true
	}
	return object.GetObjectKind().GroupVersionKind().Kind == "Thing" || object.GetLabels()[usersLabel] != ""
}

func (t *tenantState) setContext(next *api.Context) {
	before := t.context
	t.context = next
	switch {
	case next == nil || before == nil || next.DeletionTimestamp != nil || !isRefused(next) || t.stopped():
		t.refused = false
	case !t.refused:
		// Only with an exact pin can no swap have got its slot a moment before the edit.
		t.refused = !t.everPaused && isObserved(before) && before.Status.Phase == api.PhaseRunning &&
			before.Spec.Version == before.Status.CurrentVersion
	}
}

func (o *observer) judgePod(c change, pod *corev1.Pod) {
	if pod.Labels[api.NamespaceLabel] == "" {
		return // it belongs to the webhook or the Job
	}
	t := o.tenant(pod.Labels[api.NamespaceLabel])
	t.pods[pod.UID] = pod
	if c.after == nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		delete(t.pods, pod.UID)
		delete(t.levelRead, pod.UID)
	}
	t.awaitsPod = t.awaitsPod && !t.controllerRuns()
	if c.deletes() && t.refused {
		o.report(5, "%s was stopped by a request for version %s", c.key, t.context.Spec.Version)
	}
	if c.before != nil {
		return
	}
	t.levelRead[pod.UID] = t.level
	switch image := pod.Spec.Containers[0].Image; {
	case t.closed:
		o.report(9, "%s started under the admin's deny window", c.key)
	case pod.Labels[api.VersionLabel] == forbiddenVersion || !strings.HasPrefix(image, adminsRegistry+"/"):
		o.report(9, "%s runs %s", c.key, image)
	}
}

func isRefused(c *api.Context) bool {
	return c.Spec.Version == unknownVersion || c.Spec.Version == forbiddenVersion
}

func isObserved(c *api.Context) bool { return c.Status.ObservedGeneration == c.Generation }

// stopped relies on the tests' deny windows having no end.
func (t *tenantState) stopped() bool {
	denies := func(w api.Window) bool {
		return w.Kind == "deny" && (w.Start != tonight || operatorClock.ahead() >= day)
	}
	return t.closed || t.namespacePaused || t.context.Spec.Paused || slices.ContainsFunc(t.context.Spec.Windows, denies)
}

// outstanding checks the promises that say where things end: 3 and 7. They are broken if it never
// comes back empty. newest is the version of a Context without a pin.
func (o *observer) outstanding(newest string) (found []violation) {
	o.with(func() {
		for namespace, t := range o.tenants {
			if promise, lack := t.lacks(newest); lack != "" {
				text := fmt.Sprintf("%s %s, and has %d pods", namespace, lack, len(t.pods))
				if t.context != nil {
					text += fmt.Sprintf("\n  %+v\n  %+v", t.context.Spec, t.context.Status)
				}
				found = append(found, violation{promise, text})
			}
		}
	})
	return found
}

func (t *tenantState) lacks(newest string) (promise int, lack string) {
	c := t.context
	if c == nil {
		if len(t.pods) > 0 {
			return 7, "has no Context"
		}
		return 0, ""
	}
	is := func(condition string) bool { return meta.IsStatusConditionTrue(c.Status.Conditions, condition) }
	version := c.Spec.Version
	if version == "" {
		version = newest
	}
	switch {
	case c.DeletionTimestamp != nil:
		return 7, "is still being deleted"
	case t.stopped():
		if !isObserved(c) || !is(api.ConditionPaused) || len(t.pods) > 0 {
			return 3, "has not stopped"
		}
	case !isObserved(c):
		return 7, "has an edit that was not answered"
	case isRefused(c):
		if !is(api.ConditionStalled) {
			return 5, "does not say what to change"
		}
	case !t.runsOnly(version):
		return 7, "does not run " + version
	case version != brokenVersion && (!is(api.ConditionReady) || c.Status.CurrentVersion != version):
		return 7, "is not ready on " + version
	case version != brokenVersion:
		return 7, t.lacksOfPackage()
	}
	return 0, ""
}

func (t *tenantState) runsOnly(version string) bool {
	for _, pod := range t.pods {
		if pod.Labels[api.VersionLabel] != version || pod.DeletionTimestamp != nil {
			return false
		}
	}
	return len(t.pods) == 1
}

// converge waits until nothing is outstanding, or nothing of the given promises.
func (r *rig) converge(newest string, promises ...int) {
	r.T.Helper()
	r.Eventually(func() error { return r.unconverged(newest, promises...) })
}

func (r *rig) unconverged(newest string, promises ...int) (err error) {
	for _, v := range r.observer.outstanding(newest) {
		if len(promises) == 0 || slices.Contains(promises, v.promise) {
			err = errors.Join(err, errors.New(v.String()))
		}
	}
	return err
}
