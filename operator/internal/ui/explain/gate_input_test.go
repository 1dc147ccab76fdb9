package explain_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// some picks each choice once in three times.
func (d dice) some(choices ...string) string {
	return strings.Join(slices.DeleteFunc(choices, func(string) bool { return d.IntN(3) > 0 }), ", ")
}

func (d dice) window() string {
	return fmt.Sprintf(`{kind: %s, blocks: %s, schedule: "0 %s * * *", duration: 2h, manualSync: %s}`,
		d.pick("allow", "deny"), d.pick("Running", "Running", "Upgrades"), d.pick("11", "15"), d.pick("true", "false"))
}

func (d dice) annotations() string {
	return `annotations: {` + d.some(`stagger.dev/pause: x`, `stagger.dev/pause-until: "2027-01-05T14:00:00Z"`,
		`stagger.dev/suspend: x`, `stagger.dev/suspend-reason: why`,
		`stagger.dev/run-until: "2027-01-05T12:30:00Z"`) + `}`
}

func (d dice) input(t *testing.T) gate.Input {
	in := gate.Input{
		Context: decode[v1alpha1.Context](t, `metadata: {name: example, namespace: a, `+d.annotations()+`}, spec: {`+
			d.some(`paused: true`, `windows: [`+d.window()+`]`, `windowRefs: [`+d.some(`{name: w0}`,
				`{kind: ClusterReconcileWindow, name: w1}`, `{selector: {matchLabels: {name: w1}}}`,
				`{kind: ClusterReconcileWindow, selector: {matchLabels: {name: w0}}}`)+`]`)+`}`),
		Class: decode[v1alpha1.ControllerClass](t, `metadata: {name: example, `+d.annotations()+`}, spec: {`+
			d.some(`paused: true`, `tenantMay: [`+d.some("Pause", "Schedule")+`]`)+`}`),
		Namespace: decode[metav1.ObjectMeta](t, `name: a, `+d.annotations()),
	}
	for i := range 2 {
		object := func(namespace string) string {
			return fmt.Sprintf(
				`metadata: {name: w%d, namespace: %q, labels: {name: w%[1]d}}, spec: {windows: [%[3]s], %s}`,
				i, namespace, d.window(), d.pick(``, `appliesTo: {}`, `appliesTo: {contexts: [other]}`))
		}
		if d.IntN(3) > 0 {
			in.Windows = append(in.Windows, *decode[v1alpha1.ReconcileWindow](t, object("a")))
		}
		if d.IntN(3) > 0 {
			in.ClusterWindows = append(in.ClusterWindows, *decode[v1alpha1.ClusterReconcileWindow](t, object("")))
		}
	}
	return in
}

// summary has all that a preview takes from a verdict.
func summary(v gate.Verdict) string {
	text := fmt.Sprint(v.BrokenWindow != nil, v.NextTransition, v.NextTransitionType)
	for _, r := range v.Restrictions {
		text += "\n" + r.Message
	}
	return text
}

func TestWhatAUserMayReadGivesTheOperatorsVerdict(t *testing.T) {
	for seed := range uint64(1000) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		in := d.input(t)
		want, c := gate.Evaluate(in, now), in.Context
		c.Status = v1alpha1.ContextStatus{
			Windows: want.Windows, Restrictions: want.Restrictions, Ignored: want.Ignored,
			TenantMayNot: policy.TenantMayNot(in.Class),
		}
		if broken := want.BrokenWindow; broken != nil {
			c.Status.Conditions = []metav1.Condition{
				{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: broken.Reason},
			}
		}
		windows := append([]v1alpha1.ReconcileWindow{}, in.Windows...)
		for reader, known := range map[string]explain.Known{
			"status alone": {},
			"a tenant":     {Namespace: in.Namespace, Windows: windows},
			"an admin":     {Class: in.Class, Namespace: in.Namespace, Windows: windows},
		} {
			if got := gate.Evaluate(explain.GateInput(c, known), now); summary(got) != summary(want) {
				t.Fatalf("seed %d, with what %s knows:\n%s\nwant:\n%s", seed, reader, summary(got), summary(want))
			}
		}
	}
}
