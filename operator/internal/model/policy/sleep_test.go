package policy_test

import (
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
)

func TestTheLastOverrideWithSleepReplacesTheWholeRule(t *testing.T) {
	class := &v1alpha1.ControllerClass{Spec: v1alpha1.ControllerClassSpec{
		Sleep: &v1alpha1.Sleep{When: v1alpha1.SleepWhenSettled, After: "1h", WakeEvery: "6h"},
		Overrides: []v1alpha1.Override{
			{Namespaces: []string{"dev-*"}, Sleep: &v1alpha1.Sleep{When: v1alpha1.SleepWhenEmpty}},
			{Namespaces: []string{"dev-db"}, Sleep: &v1alpha1.Sleep{When: v1alpha1.SleepNever}},
			{Namespaces: []string{"*"}},
		},
	}}
	for namespace, want := range map[string]policy.SleepRule{
		"prod":    {When: v1alpha1.SleepWhenSettled, After: time.Hour, WakeEvery: 6 * time.Hour},
		"dev-web": {When: v1alpha1.SleepWhenEmpty, After: 10 * time.Minute},
		"dev-db":  {},
	} {
		if got := policy.Sleep(class, policy.Tenant{Namespace: namespace}); got != want {
			t.Errorf("%s has %+v, want %+v", namespace, got, want)
		}
	}
}
