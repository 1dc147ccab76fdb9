package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/pkg/window"
)

func TestTheForecastAgreesWithAnOperatorWithoutAClusterName(t *testing.T) {
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	// allow opens for two hours from each of the given ones.
	allow := func(name string, clusters []string, hours ...int) (object v1alpha1.ClusterReconcileWindow) {
		object.Name, object.Spec.AppliesTo = name, &v1alpha1.AppliesTo{Clusters: clusters}
		for _, hour := range hours {
			object.Spec.Windows = append(object.Spec.Windows, v1alpha1.Window{
				Kind:     "allow",
				Schedule: fmt.Sprintf("0 %d * * *", hour),
				Duration: "2h",
			})
		}
		return object
	}
	eu := allow("eu", []string{"eu-*"}, 2, 10)
	us := allow("us", []string{"us-*"}, 3, 11)
	everywhere := allow("everywhere", nil, 1)
	for name, tc := range map[string]struct {
		objects []v1alpha1.ClusterReconcileWindow
		refs    []v1alpha1.WindowRef
		want    string
	}{
		"one object's windows add up":  {objects: []v1alpha1.ClusterReconcileWindow{eu}, want: "00-02 04-10 12-00"},
		"two clusters must both allow": {objects: []v1alpha1.ClusterReconcileWindow{eu, us}, want: "00-03 04-11 12-00"},
		"a certain allow is not wider": {
			objects: []v1alpha1.ClusterReconcileWindow{eu, everywhere},
			want:    "00-01 03-00",
		},
		"a reference still counts": {
			objects: []v1alpha1.ClusterReconcileWindow{eu, everywhere}, want: "00-02 03-00",
			refs: []v1alpha1.WindowRef{{Kind: v1alpha1.KindClusterReconcileWindow, Name: "eu"}},
		},
	} {
		c := &v1alpha1.Context{Spec: v1alpha1.ContextSpec{WindowRefs: tc.refs}}
		in, day := gate.Input{Context: c, ClusterWindows: tc.objects}, Span{Start: monday, End: monday.AddDate(0, 0, 1)}
		c.Status.Windows = gate.Evaluate(in, monday).Windows
		for who, spans := range map[string][]Span{
			"the plugin":   Closed(c, window.Running, day),
			"the operator": closed(day, gate.Sets(in, window.Running, monday)...),
		} {
			var got []string
			for _, span := range spans {
				got = append(got, span.Start.Format("15")+"-"+span.End.Format("15"))
			}
			if strings.Join(got, " ") != tc.want {
				t.Errorf("%s: for %s it is closed %v, want %s", name, who, got, tc.want)
			}
		}
	}
}
