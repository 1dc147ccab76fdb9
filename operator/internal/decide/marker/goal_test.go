package marker_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	"github.com/stagger-operator/stagger/pkg/window"
)

func selector(tier string, names ...string) gate.Selector {
	s := gate.Selector{
		ObjectSelector: v1alpha1.ObjectSelector{Kind: "Thing", Names: names},
		Labels:         labels.Everything(),
	}
	if tier != "" {
		s.Labels = labels.SelectorFromSet(labels.Set{"tier": tier})
	}
	return s
}

func TestQueries(t *testing.T) {
	var many []string
	for i := range 9 {
		many = append(many, fmt.Sprint("db-", i))
	}
	for name, test := range map[string]struct {
		selectors []gate.Selector
		want      []marker.Query
	}{
		"nothing": {nil, nil},
		"exact names": {
			[]gate.Selector{selector("", "a", "b"), selector("", "a")},
			[]marker.Query{{Name: "a"}, {Name: "b"}},
		},
		"a glob with a label":    {[]gate.Selector{selector("db", "a", "b*")}, []marker.Query{{Labels: "tier=db"}}},
		"a bare glob":            {[]gate.Selector{selector("db"), selector("", "b*")}, []marker.Query{{}}},
		"no name at all":         {[]gate.Selector{selector("db", "a/b")}, []marker.Query{{Labels: "tier=db"}}},
		"too many, labelled":     {[]gate.Selector{selector("db", many...)}, []marker.Query{{Labels: "tier=db"}}},
		"too many, by name only": {[]gate.Selector{selector("", many...)}, []marker.Query{{}}},
	} {
		if got := marker.Queries(test.selectors); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestGoals(t *testing.T) {
	nightly, err := window.Parse(window.Spec{Kind: "deny", Schedule: "0 2 * * *", Duration: "1h"})
	must(t, err)
	request := func(class, value string) marker.Request {
		return marker.Request{
			Class: class,
			Windows: []gate.ObjectWindows{
				{Windows: window.Set{nightly}, Selectors: []gate.Selector{selector("", "db")}},
			},
			Manages: []v1alpha1.ManagedKind{
				{Kind: "*", Suspend: &v1alpha1.SuspendMarker{Annotation: "mode", Value: value}},
			},
		}
	}
	kind, night := schema.GroupKind{Kind: "Thing"}, time.Date(2027, 1, 8, 2, 0, 0, 0, time.UTC)
	requests := []marker.Request{request("a", "off")}

	during := marker.Goals(requests, nil, night)[kind]
	if len(during.Desired(&marker.Object{Name: "db"}).Set) != 1 ||
		len(during.Desired(&marker.Object{Name: "web"}).Set) != 0 || !during.Next.Equal(night.Add(time.Hour)) {
		t.Errorf("during the window: %+v", during)
	}
	if later := marker.Goals(requests, during.Wanted, night.Add(time.Minute))[kind]; later.ID() != during.ID() {
		t.Error("the id changes although no answer does")
	}
	after := marker.Goals(requests, during.Wanted, night.Add(time.Hour))[kind]
	if after.ID() == during.ID() || len(after.Wanted) != 0 || !reflect.DeepEqual(after.Stale, during.Wanted) ||
		!reflect.DeepEqual(after.Known, during.Known) {
		t.Errorf("after the window: %+v", after)
	}
	clash := marker.Goals(append(requests, request("b", "paused")), nil, night)[kind].Clash()
	if !strings.Contains(clash, "a and b") || during.Clash() != "" {
		t.Errorf("the clash is %q", clash)
	}
}
