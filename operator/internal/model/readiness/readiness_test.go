package readiness_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/readiness"
)

// withStatus gives an object at generation 2.
func withStatus(t *testing.T, status string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	err := json.Unmarshal([]byte(`{"metadata": {"generation": 2}, "status": `+status+`}`), &object.Object)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestReadinessByConditions(t *testing.T) {
	for name, tc := range map[string]struct {
		status          string
		ready, observed bool
	}{
		"no status":             {`null`, true, true},
		"only other conditions": {`{"conditions": [{"type": "Healthy", "status": "False"}]}`, true, true},
		"ready": {
			`{"observedGeneration": 2, "conditions": [{"type": "Ready", "status": "True"}]}`, true, true,
		},
		"unknown": {`{"conditions": [{"type": "Ready", "status": "Unknown"}]}`, false, true},
		"Ready, and not Synced": {
			`{"conditions": [{"type": "Synced", "status": "False"}, {"type": "Ready", "status": "True"}]}`, false, true,
		},
		"Available, and not Synced": {
			`{"conditions": [{"type": "Available", "status": "True"}, {"type": "Synced", "status": "False"}]}`,
			false,
			true,
		},
		"an edit not observed": {
			`{"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}`, false, false,
		},
		"never observed, as Flux": {`{"observedGeneration": -1}`, false, false},
		"the condition's is older": {
			`{"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}`, false, false,
		},
		"the status's wins": {
			`{"observedGeneration": 2, "conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}`,
			true,
			true,
		},
		"a generation as text":    {`{"observedGeneration": "7d9f"}`, true, true},
		"conditions of any shape": {`{"conditions": [null, "Ready", {"type": ["Ready"]}]}`, true, true},
		"a status that is text":   {`"fine"`, true, true},
	} {
		got := readiness.Of(withStatus(t, tc.status), "")
		if got.Ready != tc.ready || got.Observed != tc.observed || got.ExpressionFailed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestReadinessByAnExpression(t *testing.T) {
	const healthy = "self.status.?phase.orValue('') == 'Healthy'"
	list := func(length int) string { return `{"list": [` + strings.Repeat("1, ", length-1) + `1]}` }
	for name, tc := range map[string]struct {
		expression, status string
		ready, failed      bool
	}{
		"true": {
			healthy, `{"phase": "Healthy", "conditions": [{"type": "Ready", "status": "False"}]}`, true, false,
		},
		"false":                    {healthy, `{}`, false, false},
		"a missing field":          {"self.status.phase == 'Healthy'", `{}`, false, true},
		"a result that is text":    {"self.status.phase", `{"phase": "true"}`, false, true},
		"an integer and a decimal": {"self.status.replicas > 0.5", `{"replicas": 1}`, true, false},
		"functions on text":        {"self.status.phase.lowerAscii() == 'up'", `{"phase": "UP"}`, true, false},
		"a long list":              {"self.status.list.all(a, a == 1)", list(3000), true, false},
		"past the cost limit": {
			"self.status.list.all(a, self.status.list.all(b, a == b))", list(300), false, true,
		},
	} {
		got := readiness.Of(withStatus(t, tc.status), tc.expression)
		if got.Ready != tc.ready || got.ExpressionFailed != tc.failed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	got := readiness.Of(withStatus(t, `{"observedGeneration": 1, "phase": "Healthy"}`), healthy)
	if !got.Ready || got.Observed {
		t.Errorf("an expression hides an edit that is not observed: %+v", got)
	}
}

func TestAWrongExpressionIsRefused(t *testing.T) {
	for expression, want := range map[string]string{
		"self.a = 1":              "line 1, column 8",
		"true &&\n  object.a":     "line 2, column 3: undeclared reference to 'object'",
		"size(self.status.items)": "it gives a value of type int",
		" ":                       "line 1, column",
	} {
		err := readiness.Validate([]v1alpha1.ManagedKind{{}, {Ready: "true"}, {Ready: expression}})
		if err == nil || !strings.HasPrefix(err.Error(), "manages[2].ready: "+want) {
			t.Errorf("%q: got %v, want %s", expression, err, want)
		}
	}
}

func TestAKindGetsTheFirstExpressionThatMatches(t *testing.T) {
	manages := []v1alpha1.ManagedKind{
		{Group: "a.io", Kind: "*"},
		{Group: "a.io", Kind: "One", Ready: "first"},
		{Group: "*.io", Kind: "O*", Ready: "second"},
	}
	for kind, want := range map[[2]string]string{
		{"a.io", "One"}: "first",
		{"b.io", "One"}: "second",
		{"a.io", "Two"}: "",
		{"", "One"}:     "",
	} {
		if got := readiness.Expression(manages, kind[0], kind[1]); got != want {
			t.Errorf("%v gets %q, want %q", kind, got, want)
		}
	}
}

// The rule of docs/rollouts.md is written out as an expression here, so each way checks the other.
func TestConditionsInAnyOrderAgreeWithTheRuleAsAnExpression(t *testing.T) {
	const rule = "self.status.?observedGeneration.orValue(2) >= self.metadata.generation && " +
		"self.status.conditions.all(c, !(c.type in ['Ready', 'Synced', 'Available']) || c.status == 'True')"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var conditions []string
		for _, i := range random.Perm(4)[:random.IntN(5)] {
			conditions = append(conditions, fmt.Sprintf(`{"type": %q, "status": %q}`,
				[]string{"Ready", "Synced", "Available", "Other"}[i],
				[]string{"True", "False", "Unknown"}[random.IntN(3)]))
		}
		status := fmt.Sprintf(`{%q: %d, "conditions": [%s]}`,
			[]string{"observedGeneration", "other"}[random.IntN(2)], random.IntN(4), strings.Join(conditions, ","))
		object := withStatus(t, status)
		byConditions, byRule := readiness.Of(object, ""), readiness.Of(object, rule)
		byRule.Reported = byConditions.Reported // an expression always has an answer
		if byConditions != byRule {
			t.Fatalf("%s is %+v by its conditions, and %+v by the rule", status, byConditions, byRule)
		}
		if !reflect.DeepEqual(object, withStatus(t, status)) {
			t.Fatalf("%s has been changed", status)
		}
	}
}
