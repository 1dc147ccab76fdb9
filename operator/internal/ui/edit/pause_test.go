package edit_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestSomebodyElsesPauseIsReplacedOnlyOnRequest(t *testing.T) {
	c, editor, namespace := setUp(t, "others")
	soon, later := time.Now().Add(time.Hour), time.Now().Add(24*time.Hour)
	const kim = "Kim Doe (ops)"
	for key, set := range map[string]func(context.Context, client.Object, edit.Request) error{
		v1alpha1.PauseAnnotation: editor.Pause, v1alpha1.SuspendAnnotation: editor.Suspend,
	} {
		for _, object := range []client.Object{c.ContextIn(namespace), c.Class(), scenario.NamespaceNamed(namespace)} {
			for name, tc := range map[string]struct {
				earlier, asked edit.Request
				refused        bool
			}{
				"an end for one without": {edit.Request{By: "lee"}, edit.Request{By: kim, Until: soon}, true},
				"an earlier end": {
					edit.Request{By: "lee", Until: later},
					edit.Request{By: kim, Until: soon},
					true,
				},
				"a later end": {edit.Request{By: "lee", Until: soon}, edit.Request{By: kim, Until: later}, true},
				"another reason": {
					edit.Request{By: "lee", Reason: "restore"},
					edit.Request{By: kim, Reason: "test"},
					true,
				},
				"one without a name":      {edit.Request{}, edit.Request{By: kim, Until: soon}, true},
				"a caller without a name": {edit.Request{}, edit.Request{Until: soon}, true},
				"a name in the reason": {
					edit.Request{By: "lee", Reason: "asked for (by kim)"},
					edit.Request{By: "kim"},
					true,
				},
				"on request": {edit.Request{By: "lee"}, edit.Request{By: kim, Until: soon, Replace: true}, false},
				"one's own":  {edit.Request{By: kim}, edit.Request{By: kim, Until: soon}, false},
				"one's own with a reason": {
					edit.Request{By: kim, Reason: "restore"},
					edit.Request{By: kim, Until: soon},
					false,
				},
				"one that has expired": {
					edit.Request{By: "lee", Until: time.Now().Add(-time.Hour)},
					edit.Request{By: kim},
					false,
				},
			} {
				c.Must(editor.Resume(t.Context(), object, edit.Resumption{}))
				c.Must(set(t.Context(), object, tc.earlier))
				before := maps.Clone(object.GetAnnotations())
				err := set(t.Context(), object, tc.asked)
				object.SetAnnotations(nil)
				c.Must(c.Get(object))
				if errors.Is(err, edit.ErrSetByOther) != tc.refused ||
					maps.Equal(object.GetAnnotations(), before) != tc.refused {
					t.Errorf("%s on a %T, %s: got %v and %v", key, object, name, err, object.GetAnnotations())
				}
			}
		}
	}
}

func TestAPauseThatWasSetAfterTheObjectWasReadIsNotReplaced(t *testing.T) {
	c, editor, namespace := setUp(t, "overtaken")
	stale := c.ContextIn(namespace)
	c.Must(c.Get(stale))
	c.Must(editor.Pause(t.Context(), c.ContextIn(namespace), edit.Request{By: "lee"}))
	err := editor.Pause(t.Context(), stale, edit.Request{By: "kim", Until: time.Now().Add(time.Minute)})
	if !errors.Is(err, edit.ErrSetByOther) {
		t.Errorf("got %v", err)
	}
	wantAnnotations(c, c.ContextIn(namespace), map[string]string{
		"stagger.dev/pause":        "true",
		"stagger.dev/pause-reason": "by lee",
	})
}
