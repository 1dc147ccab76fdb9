package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/window"
)

func TestClosed(t *testing.T) {
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	twoDays := Span{Start: monday, End: monday.AddDate(0, 0, 2)}
	own := func(w v1alpha1.Window) v1alpha1.AppliedWindow {
		return v1alpha1.AppliedWindow{Window: w, Origin: v1alpha1.WindowOrigin{Kind: v1alpha1.KindContext}}
	}
	nights := own(v1alpha1.Window{Kind: "deny", Schedule: "0 22 * * *", Duration: "8h", ManualSync: true})
	officeHours := v1alpha1.AppliedWindow{
		Window:  v1alpha1.Window{Kind: "allow", Schedule: "0 9 * * *", Duration: "8h"},
		Imposed: true, Origin: v1alpha1.WindowOrigin{Kind: v1alpha1.KindClusterReconcileWindow, Name: "office"},
	}
	for name, tc := range map[string]struct {
		windows        []v1alpha1.AppliedWindow
		runUntil, want string
	}{
		"no window":       {},
		"cut at the ends": {windows: []v1alpha1.AppliedWindow{nights}, want: "Mon00-Mon06 Mon22-Tue06 Tue22-Wed00"},
		"run-until": {
			windows:  []v1alpha1.AppliedWindow{nights},
			runUntil: "2027-01-05T01:00:00Z",
			want:     "Tue01-Tue06 Tue22-Wed00",
		},
		"upgrades only": {
			windows: []v1alpha1.AppliedWindow{
				own(v1alpha1.Window{Kind: "deny", Start: "2027-01-01T00:00:00Z", Blocks: window.Upgrades}),
			},
		},
		"no allow widens the admin's": {
			windows: []v1alpha1.AppliedWindow{
				officeHours, own(v1alpha1.Window{Kind: "allow", Start: "2027-01-01T00:00:00Z"}),
			},
			want: "Mon00-Mon09 Mon17-Tue09 Tue17-Wed00",
		},
	} {
		c := &v1alpha1.Context{Status: v1alpha1.ContextStatus{Windows: tc.windows}}
		c.Annotations = map[string]string{v1alpha1.RunUntilAnnotation: tc.runUntil}
		var got []string
		for _, span := range Closed(c, window.Running, twoDays) {
			got = append(got, fmt.Sprint(span.Start.Format("Mon15"), "-", span.End.Format("Mon15")))
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %v, want %s", name, got, tc.want)
		}
	}

	spans, err := Active(v1alpha1.Window{Kind: "allow", Schedule: "*/2 * * * *", Duration: "1m"}, twoDays)
	if err != nil {
		t.Fatal(err)
	}
	if len(spans) != 1 || !spans[0].Intermittent || !spans[0].End.Equal(twoDays.End) {
		t.Errorf("a window that is active every other minute gives %+v, want one span that is on and off", spans)
	}
	year := Span{Start: twoDays.Start, End: twoDays.Start.AddDate(1, 0, 0)}
	spans, err = Active(v1alpha1.Window{Kind: "deny", Schedule: "0 */4 * * *", Duration: "2h"}, year)
	if last := spans[len(spans)-1]; err != nil || !last.Unknown || !last.End.Equal(year.End) {
		t.Errorf("a period with too many changes ends in %+v and %v, want the rest marked unknown", last, err)
	}
}
