package explain

import (
	"reflect"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
)

// Status is all that a tenant sees of an admin's pause, so it must say as much as the paused object.
func TestStatusDescribesAPauseAsThePausedObjectDoes(t *testing.T) {
	at := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	for _, annotations := range []map[string]string{
		nil,
		{"stagger.dev/pause": "true"},
		{"stagger.dev/pause": "true", "stagger.dev/pause-until": "2027-01-05T00:00:00Z"},
		{"stagger.dev/pause": "true", "stagger.dev/pause-reason": "a \") until 2030-01-01T00:00:00Z;\ntrap (by kim)"},
		{
			"stagger.dev/suspend":        "true",
			"stagger.dev/suspend-reason": "debugging",
			"stagger.dev/suspend-until":  "2027-01-05T00:00:00Z",
		},
	} {
		for kind := range 3 {
			c := &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "example"}}
			class := &v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: "example"}}
			namespace := &metav1.ObjectMeta{Name: "team-a"}
			paused := []metav1.Object{c, class, namespace}[kind]
			paused.SetAnnotations(annotations)
			c.Spec.Paused, class.Spec.Paused = annotations == nil && kind == 0, annotations == nil && kind == 1

			verdict := gate.Evaluate(gate.Input{Context: c, Class: class, Namespace: namespace}, at)
			c.Status.Restrictions = verdict.Restrictions
			got, want := PausesInStatus(c), PausesOn(paused, at)
			if !reflect.DeepEqual(got, want) || annotations != nil && len(want) != 1 {
				t.Errorf("from %+v:\n got %+v\nwant %+v", c.Status.Restrictions, got, want)
			}
		}
	}
}
