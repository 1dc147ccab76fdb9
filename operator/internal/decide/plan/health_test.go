package plan_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/decide/plan"
	"github.com/stagger-operator/stagger/operator/internal/decide/situation"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

func TestEventsAreReadOnlyOnceKubernetesHasTriedToMakeThePod(t *testing.T) {
	began := time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC)
	for _, tried := range []bool{false, true} {
		ref := inventory.Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "controllers", Name: "a"}
		observed := situation.Observed{
			Context: &v1alpha1.Context{
				ObjectMeta: metav1.ObjectMeta{
					Namespace:  "a",
					Name:       "example",
					Finalizers: []string{v1alpha1.Finalizer},
				},
				Status: v1alpha1.ContextStatus{Conditions: []metav1.Condition{
					{
						Type:               v1alpha1.ConditionReady,
						Status:             metav1.ConditionFalse,
						LastTransitionTime: metav1.NewTime(began),
					},
				}},
			},
			Namespace: &metav1.ObjectMeta{Name: "a"},
			Record: &record.Context{
				Revision: record.Revision{Version: "1.0.0", Digest: "d"}, ReadyVersion: "1.0.0",
				Objects: []inventory.Object{
					{Ref: ref, Applied: true, Fingerprint: "f", Workload: &inventory.WorkloadSpec{Replicas: 1}},
				},
			},
			Live: map[inventory.Key]*inventory.Live{ref.Key(): {
				Ref: ref, Owner: inventory.Owner{Class: "example", Namespace: "a"}, Managed: true, Fingerprint: "f",
				Scale: &inventory.Scale{Replicas: 1, Observed: tried},
			}},
			Facts: action.NewFacts(),
		}
		step := plan.Next(observed, began.Add(time.Minute)).Action
		if _, reads := step.(action.ReadCreateFailure); reads != tried {
			t.Errorf("tried: %t; the action is %T", tried, step)
		}
	}
}
