package placement

import (
	"maps"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

func TestControllerNamespace(t *testing.T) {
	const own, former = "stagger-${INSTANCE}", "stagger-demo"
	for name, c := range map[string]struct {
		spec     v1alpha1.ControllerClassSpec
		status   v1alpha1.ControllerClassStatus
		stored   *record.Class
		workload string
		want     string
	}{
		"a new class": {want: own},
		"a new class that says": {
			spec: v1alpha1.ControllerClassSpec{ControllerNamespace: "${NAMESPACE?}-x"},
			want: "${NAMESPACE}-x",
		},
		"an earlier release's record": {stored: &record.Class{}, want: former},
		"an earlier release's status": {status: v1alpha1.ControllerClassStatus{Settings: "cfg"}, want: former},
		"an earlier release's chart": {
			spec:   v1alpha1.ControllerClassSpec{Helm: &v1alpha1.Helm{}},
			stored: &record.Class{},
			want:   own,
		},
		"only the workloads are left": {workload: former, want: former},
		"those of a new class": {
			workload: "stagger-" + render.Instance("demo", "a"),
			status:   v1alpha1.ControllerClassStatus{Settings: "cfg"},
			want:     own,
		},
		"a workload anywhere else": {workload: "elsewhere", want: own},
		"an edit before it was noted": {
			spec:     v1alpha1.ControllerClassSpec{ControllerNamespace: own},
			stored:   &record.Class{},
			workload: former,
			want:     former,
		},
		"an edit after it was noted": {
			spec:   v1alpha1.ControllerClassSpec{ControllerNamespace: former},
			stored: &record.Class{ControllerNamespace: own},
			want:   own,
		},
		"only the status has noted it": {
			status: v1alpha1.ControllerClassStatus{ControllerNamespace: former},
			want:   former,
		},
	} {
		class := &v1alpha1.ControllerClass{Spec: c.spec, Status: c.status}
		class.Name = "demo"
		if got := ControllerNamespace(class, c.stored, maps.All(map[string]string{"a": c.workload})); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
