package chaos_test

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

const (
	// rival is the field manager that undoes repairs, and also the value that it writes.
	rival = "rival"
	// contested is the tenant whose Deployment it changes. Nobody else edits that one, since the
	// rival's changes replace pods, which the observer would blame on the edits.
	contested = "contested"

	// The pace in docs/reference.md is never faster than this, for a shared or a per-namespace object.
	repairBurst, repairInterval = 12, 5 * time.Second
)

// undoRepairs makes the same change again after each repair, to a per-namespace and to a shared object,
// until both the Context and the class name the other manager.
func (s *storm) undoRepairs() {
	namespace := s.Name + "-" + contested
	var deployments appsv1.DeploymentList
	s.Must(s.Client.List(s.T.Context(), &deployments, s.Labels(namespace)))
	notice := s.Named("v1", "ConfigMap", "stagger-"+s.Name, "notice")
	change := func(object client.Object, patch string) {
		s.Must(s.Client.Patch(s.T.Context(), object, client.RawPatch(types.StrategicMergePatchType, []byte(patch)),
			client.FieldOwner(rival)))
	}
	namesRival := Stalled(api.ReasonFieldConflict, rival, "ignore")
	var contextSaid, classSaid bool
	s.editUntil("status that names the rival", func() bool {
		change(&deployments.Items[0],
			`{"spec": {"template": {"spec": {"containers": [{"name": "main", "env": [{"name": "`+rival+`"}]}]}}}}`)
		change(notice, `{"data": {"text": "`+rival+`"}}`)
		context, class := s.ContextIn(namespace), s.Class()
		contextSaid = contextSaid || s.Get(context) == nil && namesRival(State{Conditions: context.Status.Conditions})
		classSaid = classSaid || s.Get(class) == nil && namesRival(State{Conditions: class.Status.Conditions})
		return contextSaid && classSaid
	})
}

func hasRivalsChange(object client.Object) bool {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return slices.ContainsFunc(object.Spec.Template.Spec.Containers[0].Env, func(variable corev1.EnvVar) bool {
			return variable.Name == rival
		})
	case *corev1.ConfigMap:
		return object.Data["text"] == rival
	}
	return false
}

// judgeRepair checks that the repairs of one object keep to the stated pace.
func (o *observer) judgeRepair(c change) {
	if !hasRivalsChange(c.before) || hasRivalsChange(c.after) {
		return
	}
	o.repairs[c.key] = append(o.repairs[c.key], time.Now())
	times := o.repairs[c.key]
	// The few more are for a repair that was under way, and for writes that a swap makes anyway.
	const slack = 3
	for i, at := range times {
		if count, span := len(times)-i, time.Since(at); count > repairBurst+slack+int(span/repairInterval) {
			o.report(8, "%s was repaired %d times in %s", c.key, count, span.Round(time.Second))
			delete(o.repairs, c.key)
			return
		}
	}
}
