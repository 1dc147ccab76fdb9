package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

var now = time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// observed gives a Context the status that follows from the gate's verdict.
func observed(t *testing.T, context, class string) *v1alpha1.Context {
	t.Helper()
	c := decode[v1alpha1.Context](t, context)
	c.Name, c.Namespace = "example", "a"
	v := gate.Evaluate(gate.Input{Context: c, Class: decode[v1alpha1.ControllerClass](t, class)}, now)
	c.Status = v1alpha1.ContextStatus{
		Phase:              v1alpha1.PhaseRunning,
		CurrentVersion:     "1.0.0",
		Windows:            v.Windows,
		Notes:              v.Notes,
		Restrictions:       v.Restrictions,
		Ignored:            v.Ignored,
		NextTransitionType: v.NextTransitionType,
	}
	if !v.NextTransition.IsZero() {
		c.Status.NextTransition = &metav1.Time{Time: v.NextTransition}
	}
	set := func(kind string, phase v1alpha1.Phase, cause *conditions.Obstacle) {
		if cause != nil {
			c.Status.Phase = phase
			c.Status.Conditions = append(c.Status.Conditions, metav1.Condition{
				Type:    kind,
				Status:  metav1.ConditionTrue,
				Reason:  cause.Reason,
				Message: cause.Message,
			})
		}
	}
	set(v1alpha1.ConditionSuspended, v1alpha1.PhaseSuspended, v.Suspend)
	set(v1alpha1.ConditionPaused, v1alpha1.PhasePaused, v.Stop)
	return c
}

func annotated(key string) string {
	return fmt.Sprintf(`metadata: {annotations: {stagger.dev/%s: x, stagger.dev/%[1]s-until: "2027-01-05T14:00:00Z"}}`,
		key)
}

func TestNextAndActions(t *testing.T) {
	const evening = `schedule: "0 18 * * *", duration: 1h`
	for _, c := range []struct{ context, class, next, command string }{
		{``, ``, "", ""},
		{`spec: {version: 1.0.0}`, ``, "", "kubectl stagger unpin example -n a"},
		{
			`spec: {paused: true}`,
			``,
			"no start is scheduled",
			`kubectl patch context.stagger.dev example -n a --type merge -p '{"spec":{"paused":false}}'`,
		},
		{
			annotated("pause"),
			``,
			"it may run again at 2027-01-05T14:00:00Z (in 120m)",
			"kubectl stagger resume example -n a",
		},
		{``, annotated("pause"), "it may run again at 2027-01-05T14", "kubectl stagger resume --class example"},
		{annotated("suspend"), ``, "the suspension ends at 2027-01-05T14", "kubectl stagger resume example -n a"},
		{``, annotated("suspend"), "the suspension ends", ""},
		{`spec: {windows: [{kind: deny, ` + evening + `}]}`, ``, "it stops at 2027-01-05T18", ""},
		{
			`spec: {windows: [{kind: allow, ` + evening + `}]}`,
			``,
			"it may run again at 2027-01-05T18",
			"kubectl stagger windows list example -n a",
		},
		{
			`spec: {windows: [{kind: allow, manualSync: true, ` + evening + `}]}`,
			``,
			"it may run again",
			"kubectl stagger resume example -n a --for 1h",
		},
		{`spec: {windows: [{kind: deny, blocks: Upgrades, ` + evening + `}]}`, ``, "the upgrade window closes", ""},
		{
			`spec: {windows: [{kind: allow, blocks: Upgrades, ` + evening + `}]}`,
			`spec: {paused: true}`,
			"the upgrade window opens",
			`kubectl patch controllerclass example --type merge -p '{"spec":{"paused":false}}'`,
		},
		{
			`spec: {paused: true, windows: [{kind: allow, blocks: Upgrades, ` + evening + `}]}`,
			`spec: {tenantMay: [Schedule]}`,
			"the upgrade window opens",
			"",
		},
	} {
		e := explain.Context(observed(t, c.context, c.class), now)
		command := ""
		if len(e.Actions) > 0 {
			command = e.Actions[0].Command
		}
		if !strings.HasPrefix(e.Next, c.next) || (e.Next == "") != (c.next == "") || command != c.command {
			t.Errorf("{%s} of class {%s}: got %q and %q", c.context, c.class, e.Next, command)
		}
	}
}

func TestStoppingNamesItsCause(t *testing.T) {
	c := observed(t, annotated("pause"), ``)
	c.Status.Phase = v1alpha1.PhaseStopping
	c.Status.Conditions = []metav1.Condition{{
		Type:    v1alpha1.ConditionPaused,
		Status:  metav1.ConditionFalse,
		Reason:  v1alpha1.ReasonStopping,
		Message: "one pod is left",
	}}
	why := explain.Context(c, now).Why
	if len(why) != 2 || !strings.Contains(why[0], "stagger.dev/pause") || why[1] != "one pod is left" {
		t.Errorf("got %q", why)
	}
}

func TestOverdueTransitionPointsAtTheOperator(t *testing.T) {
	next := explain.Context(observed(t, annotated("pause"), ``), now.Add(3*time.Hour)).Next
	if !strings.Contains(next, "was due") {
		t.Errorf("got %q", next)
	}
}

func TestWhoHasChosenTheVersion(t *testing.T) {
	const ignored = `ignored: [{setting: spec.version, message: why}, {setting: spec.channel, message: why}]`
	for _, c := range [][2]string{
		{``, "it follows the class's first channel"},
		{`spec: {channel: beta}`, "it follows the channel beta"},
		{`spec: {version: 1.0.0}`, `spec.version asks for "1.0.0"`},
		{`status: {versionOverride: "~1"}`, `an override of the class asks for "~1"`},
		{`spec: {version: 1.0.0}, status: {` + ignored + `}`, `its pin to "1.0.0" is not in force`},
		{
			`spec: {version: 1.0.0, channel: beta}, status: {tenantMayNot: [Pin], ` + ignored + `}`,
			`it follows the class's first channel, because its pin to "1.0.0" is ignored`,
		},
	} {
		if got := explain.Context(decode[v1alpha1.Context](t, c[0]), now).Version; !strings.HasSuffix(got, "; "+c[1]) {
			t.Errorf("%s: got %q", c[0], got)
		}
	}
}

func TestTheCommandEndsOnlyWhatItNames(t *testing.T) {
	c := observed(t, `metadata: {annotations: {stagger.dev/pause: x, stagger.dev/suspend: x}}`, ``)
	e := explain.Context(c, now)
	for i, only := range []string{"pause", "suspension"} {
		want := "kubectl stagger resume example -n a --only " + only
		if e.Actions[i].Command != want || !strings.HasSuffix(e.Why[i], want) {
			t.Errorf("got %q and %q", e.Actions[i].Command, e.Why[i])
		}
	}
}
