package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

var twoDays = explain.Span{Start: now, End: now.Add(48 * time.Hour)}

func covers(at time.Time, lists ...[]explain.Span) bool {
	for _, spans := range lists {
		for _, span := range spans {
			if !at.Before(span.Start) && at.Before(span.End) {
				return true
			}
		}
	}
	return false
}

// The forecast is made from status alone, so it is compared with what the operator decides from the objects.
func TestTheForecastStopsExactlyWhenTheOperatorDoes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		pause := func(name string) string {
			hours := rapid.IntRange(-1, 30).Draw(r, name)
			if hours < 0 {
				return "metadata: {}"
			}
			return fmt.Sprintf(`metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-until: %q}}`,
				now.Add(time.Duration(hours)*time.Hour).Format(time.RFC3339))
		}
		var windows []string
		for range rapid.IntRange(0, 3).Draw(r, "windows") {
			windows = append(windows, fmt.Sprintf(`{kind: %s, schedule: "0 %d * * *", duration: %dh}`,
				rapid.SampledFrom([]string{"allow", "deny"}).Draw(r, "kind"), rapid.IntRange(0, 23).Draw(r, "hour"),
				rapid.IntRange(2, 12).Draw(r, "length")))
		}
		class := pause("class")
		c := observed(t, pause("own")+", spec: {windows: ["+strings.Join(windows, ", ")+"]}", class)
		f := explain.BasisOf(c).Forecast(twoDays, now)
		at := now.Add(time.Duration(rapid.IntRange(0, 47).Draw(r, "at"))*time.Hour + time.Minute)
		stops := gate.Evaluate(gate.Input{Context: c, Class: decode[v1alpha1.ControllerClass](t, class)},
			at).Stop != nil
		if covers(at, f.Closed, f.Paused, f.Stopped) != stops {
			r.Fatalf("at %s the operator stops it: %t, and the forecast is %+v", at, stops, f)
		}
	})
}

func TestWindowsThatStatusHasNoRoomForAreNotKnown(t *testing.T) {
	c := observed(t, ``, ``)
	in := gate.Input{Context: c}
	for i := range 3 {
		object := v1alpha1.ReconcileWindow{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("w", i), Namespace: c.Namespace},
		}
		object.Spec.AppliesTo = &v1alpha1.AppliesTo{}
		for range 30 {
			object.Spec.Windows = append(object.Spec.Windows,
				v1alpha1.Window{Kind: "deny", Start: "2127-01-01T00:00:00Z"})
		}
		in.Windows = append(in.Windows, object)
	}
	in.Windows[2].Spec.Windows[29] = v1alpha1.Window{Kind: "deny", End: "2027-01-05T14:00:00Z"}
	v := gate.Evaluate(in, now)
	c.Status.Windows, c.Status.UnlistedWindows = v.Windows, v.UnlistedWindows
	c.Status.NextTransition = &metav1.Time{Time: v.NextTransition}
	c.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionPaused, Status: metav1.ConditionTrue, Reason: v.Stop.Reason},
	}
	f := explain.BasisOf(c).Forecast(twoDays, now)
	if !covers(now.Add(time.Hour), f.Stopped, f.Closed) || !covers(now.Add(3*time.Hour), f.Unknown) {
		t.Errorf("got %+v", f)
	}
}

func TestUnanswered(t *testing.T) {
	for _, edit := range []string{
		annotated("pause"),
		annotated("suspend"),
		`spec: {paused: true}`,
		`metadata: {annotations: {stagger.dev/pause: x, stagger.dev/pause-reason: "` +
			strings.Repeat("é ", 900) + `"}}`,
	} {
		before, after := observed(t, ``, ``), observed(t, edit, ``)
		if explain.Unanswered(before, now) || explain.Unanswered(after, now) {
			t.Errorf("{%.80s}: an answer counts as none", edit)
		}
		before.Status, after.Status = after.Status, before.Status
		if !explain.Unanswered(before, now) || !explain.Unanswered(after, now) {
			t.Errorf("{%.80s}: the status of before counts as an answer", edit)
		}
	}
}
