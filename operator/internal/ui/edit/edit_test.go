package edit_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// world has an API server and no operator, so only the editor changes the objects.
var world *scenario.World

var now = time.Date(2027, time.January, 5, 12, 0, 0, 0, time.FixedZone("", 3600))

func TestMain(m *testing.M) { os.Exit(scenario.MainWithoutOperator(m, &world)) }

func setUp(t *testing.T, name string) (c *scenario.Case, editor edit.Editor, namespace string) {
	t.Parallel()
	c = world.Case(t, name)
	c.SetClass("rollout: {waves: [{name: canary, namespaces: [a]}, {name: prod, approval: Manual}]}")
	return c, edit.Editor{Client: c.Client}, c.Tenant("a", "paused: true")
}

func wantAnnotations(c *scenario.Case, object client.Object, want map[string]string) {
	c.T.Helper()
	object.SetAnnotations(nil)
	c.Must(c.Get(object))
	if !maps.Equal(object.GetAnnotations(), want) {
		c.T.Errorf("%T has the annotations %v, want %v", object, object.GetAnnotations(), want)
	}
}

func TestPauseReplacesAnEarlierOneAndResumeClearsWhatOnePersonHasSet(t *testing.T) {
	c, editor, namespace := setUp(t, "pause")
	for _, object := range []client.Object{c.ContextIn(namespace), c.Class(), scenario.NamespaceNamed(namespace)} {
		c.Patch(object, "metadata: {annotations: {other: kept}}")
		c.Must(editor.Pause(t.Context(), object, edit.Request{Reason: "migration", By: "kim", Until: now}))
		wantAnnotations(c, object, map[string]string{
			"other":                    "kept",
			"stagger.dev/pause":        "true",
			"stagger.dev/pause-reason": "migration (by kim)",
			"stagger.dev/pause-until":  "2027-01-05T11:00:00Z",
		})
		c.Must(editor.Pause(t.Context(), object, edit.Request{Replace: true}))
		stale, _ := object.DeepCopyObject().(client.Object)
		c.Must(editor.Suspend(t.Context(), object, edit.Request{By: "lee"}))
		wantAnnotations(c, object, map[string]string{
			"other":                      "kept",
			"stagger.dev/pause":          "true",
			"stagger.dev/suspend":        "true",
			"stagger.dev/suspend-reason": "by lee",
		})
		// The caller's copy may be older than the suspension.
		c.Must(editor.Resume(t.Context(), stale, edit.Resumption{By: "lee"}))
		wantAnnotations(c, object, map[string]string{"other": "kept", "stagger.dev/pause": "true"})
		c.Must(editor.Suspend(t.Context(), object, edit.Request{}))
		c.Must(editor.Resume(t.Context(), object, edit.Resumption{By: "lee"}))
		wantAnnotations(c, object, map[string]string{"other": "kept"})
	}
	found := c.ContextIn(namespace)
	c.Must(c.Get(found))
	if !found.Spec.Paused {
		t.Error("resume cleared spec.paused, which belongs to the manifest")
	}
}

func TestEditsOutlastAReapplyOfTheManifest(t *testing.T) {
	c, editor, namespace := setUp(t, "reapply")
	found := c.ContextIn(namespace)
	c.Must(editor.Pause(t.Context(), found, edit.Request{}))
	c.Must(editor.Pin(t.Context(), found, "~1.2"))
	c.SetContext(namespace, "paused: false")
	wantAnnotations(c, found, map[string]string{"stagger.dev/pause": "true"})
	managed := slices.ContainsFunc(found.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == edit.FieldManager
	})
	if found.Spec.Version != "~1.2" || !managed {
		t.Errorf("got the version %q and the managers %v", found.Spec.Version, found.ManagedFields)
	}
}

func TestRunUntilAlsoResumes(t *testing.T) {
	c, editor, namespace := setUp(t, "hotfix")
	c.Must(editor.Pause(t.Context(), c.ContextIn(namespace), edit.Request{}))
	c.Must(editor.RunUntil(t.Context(), c.ContextIn(namespace), edit.Resumption{}, now))
	wantAnnotations(c, c.ContextIn(namespace), map[string]string{"stagger.dev/run-until": "2027-01-05T11:00:00Z"})
	c.Must(editor.RunUntil(t.Context(), c.ContextIn(namespace), edit.Resumption{}, time.Time{}))
	wantAnnotations(c, c.ContextIn(namespace), nil)
}

func TestPinRefusesWhatIsNoVersion(t *testing.T) {
	c, editor, namespace := setUp(t, "pin")
	version := func() string {
		found := c.ContextIn(namespace)
		c.Must(c.Get(found))
		return found.Spec.Version
	}
	c.Must(editor.Pin(t.Context(), c.ContextIn(namespace), "1.2.3"))
	for _, bad := range []string{"", " ", "latest"} {
		if err := editor.Pin(t.Context(), c.ContextIn(namespace), bad); err == nil || version() != "1.2.3" {
			t.Errorf("pinning %q gave %v and left %q", bad, err, version())
		}
	}
	c.Must(editor.Unpin(t.Context(), c.ContextIn(namespace)))
	if version() != "" {
		t.Errorf("unpin left %q", version())
	}
}

func TestRetryUsesTheAnnotationOfEachKind(t *testing.T) {
	c, editor, namespace := setUp(t, "retry")
	c.Must(editor.Retry(t.Context(), c.ContextIn(namespace), now.Add(time.Millisecond)))
	c.Must(editor.Retry(t.Context(), c.Class(), now))
	wantAnnotations(c, c.ContextIn(namespace), map[string]string{"stagger.dev/reconcile": "2027-01-05T11:00:00.001Z"})
	wantAnnotations(c, c.Class(), map[string]string{"stagger.dev/retry": "2027-01-05T11:00:00Z"})
}

func TestRetryVersionNamesOneHalt(t *testing.T) {
	c, editor, _ := setUp(t, "halts")
	if err := editor.RetryVersion(t.Context(), c.Class(), "cfg-unknown", now); err == nil {
		t.Error("an id that status does not show was accepted")
	}
	class := c.Class()
	c.Must(editor.RetryVersion(t.Context(), class, "v1.1.0", now))
	c.Must(c.Get(class))
	if !strings.HasSuffix(class.Annotations[v1alpha1.RetryAnnotation], "@1.1.0") {
		t.Errorf("got %v", class.Annotations)
	}
}

func TestDryRunsShowTheResultAndStoreNothing(t *testing.T) {
	c, editor, namespace := setUp(t, "dry")
	for _, editor.DryRun = range []edit.DryRun{edit.DryRunClient, edit.DryRunServer} {
		shown := c.ContextIn(namespace)
		c.Must(editor.Pause(t.Context(), shown, edit.Request{}))
		if shown.Annotations[v1alpha1.PauseAnnotation] != "true" {
			t.Errorf("a %s dry run shows %v", editor.DryRun, shown.Annotations)
		}
		wantAnnotations(c, c.ContextIn(namespace), nil)
		err := editor.Pause(t.Context(), c.ContextIn("default"), edit.Request{})
		if apierrors.IsNotFound(err) != (editor.DryRun == edit.DryRunServer) {
			t.Errorf("a %s dry run on a missing Context gave %v", editor.DryRun, err)
		}
	}
}

func waitingForApproval(c *scenario.Case, versions ...string) *v1alpha1.ControllerClass {
	class := c.Class()
	c.Must(c.Get(class))
	for _, version := range versions {
		class.Status.Rollouts = append(class.Status.Rollouts, v1alpha1.RolloutStatus{
			Version: version,
			Waves:   []v1alpha1.WaveStatus{{Name: "prod", NeedsApproval: true}},
		})
	}
	return class
}

func TestApproveFillsInOnlyWhatIsUnambiguous(t *testing.T) {
	c, editor, _ := setUp(t, "approve")
	for _, step := range []struct {
		waiting  []string
		asked    v1alpha1.Approval
		obstacle string
	}{
		{nil, v1alpha1.Approval{}, "nothing like that waits"},
		{[]string{"1.1.0", "1.2.0"}, v1alpha1.Approval{}, "several wait"},
		{nil, v1alpha1.Approval{Wave: "qa", Version: "1.1.0"}, "its waves are: canary, prod"},
		{nil, v1alpha1.Approval{Wave: "prod", Version: "~1"}, "neither an exact version"},
		{[]string{"1.1.0"}, v1alpha1.Approval{}, ""},
		{[]string{"1.1.0"}, v1alpha1.Approval{}, ""},
		{nil, v1alpha1.Approval{Wave: "prod", Version: "v2.0.0"}, ""},
	} {
		_, err := editor.Approve(t.Context(), waitingForApproval(c, step.waiting...), step.asked)
		if (err == nil) != (step.obstacle == "") || !strings.Contains(fmt.Sprint(err), step.obstacle) {
			t.Errorf("%+v: got %v", step, err)
		}
	}
	want := []v1alpha1.Approval{{Wave: "prod", Version: "1.1.0"}, {Wave: "prod", Version: "2.0.0"}}
	if got := waitingForApproval(c).Spec.Rollout.Approved; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// racingClient lets somebody else write between the editor's first read and its write.
type racingClient struct {
	client.Client
	race func()
}

func (r *racingClient) Patch(
	ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption,
) error {
	r.race()
	r.race = func() {}
	return r.Client.Patch(ctx, object, patch, options...)
}

func TestApproveKeepsAnApprovalThatRacesIt(t *testing.T) {
	c, editor, _ := setUp(t, "race")
	editor.Client = &racingClient{
		c.Client, func() { c.Patch(c.Class(), "spec: {rollout: {approved: [{wave: prod, version: 1.0.0}]}}") },
	}
	_, err := editor.Approve(t.Context(), waitingForApproval(c, "1.1.0"), v1alpha1.Approval{})
	want := []v1alpha1.Approval{{Wave: "prod", Version: "1.0.0"}, {Wave: "prod", Version: "1.1.0"}}
	if got := waitingForApproval(c).Spec.Rollout.Approved; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWindowsThatWouldHaveNoEffectAreRefused(t *testing.T) {
	c, editor, namespace := setUp(t, "windows")
	add := func(namespace, name, schedule string) (client.Object, error) {
		spec := v1alpha1.ReconcileWindowSpec{
			Windows: []v1alpha1.Window{{Kind: "deny", Schedule: schedule, Duration: "1h"}},
		}
		object, _, err := editor.AddWindow(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, spec, now)
		return object, err
	}
	if _, err := add(namespace, "w0", "0 25 * * *"); err == nil {
		t.Error("an unreadable schedule was accepted")
	}
	for i := range gate.MaxWindowObjects {
		_, err := add(namespace, fmt.Sprint("w", i), "0 2 * * *")
		c.Must(err)
	}
	if _, err := add(namespace, "more", "0 2 * * *"); err == nil || !strings.Contains(err.Error(), "no more are read") {
		t.Errorf("a window past the limit: got %v", err)
	}
	_, err := editor.DeleteWindow(t.Context(), client.ObjectKey{Namespace: namespace, Name: "w0"})
	c.Must(err)
	_, err = add(namespace, "more", "0 2 * * *")
	c.Must(err)

	_, err = add("", "freeze", "0 2 * * *")
	c.Must(err)
	clusterWide := &v1alpha1.ClusterReconcileWindow{ObjectMeta: metav1.ObjectMeta{Name: "freeze"}}
	c.Must(c.Get(clusterWide))
	_, err = editor.DeleteWindow(t.Context(), client.ObjectKey{Name: "freeze"})
	c.Must(err)
	if !apierrors.IsNotFound(c.Get(clusterWide)) {
		t.Error("the cluster-wide window is still there")
	}
}

func TestAWindowThatChangesAfterItsPreviewIsPreviewedAgain(t *testing.T) {
	c, editor, namespace := setUp(t, "delete-race")
	window := c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: w, namespace: ` +
		namespace + `}, spec: {appliesTo: {}, windows: [{kind: deny, start: "2127-01-01T00:00:00Z"}]}}`)
	refused := errors.New("refused")
	editor.Confirm = func(p edit.Preview) error {
		if slices.Contains(p.Effects, "It is active now.") {
			return refused
		}
		c.Patch(window, `spec: {windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}]}`)
		return nil
	}
	if _, err := editor.DeleteWindow(t.Context(), client.ObjectKeyFromObject(window)); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	c.Must(c.Get(window))
}

func TestSplitReason(t *testing.T) {
	for recorded, want := range map[string][2]string{
		"a (b) (by kim)": {"a (b)", "kim"}, "by kim": {"", "kim"}, "by all means": {"by all means", ""}, "": {},
	} {
		if reason, by := edit.SplitReason(recorded); [2]string{reason, by} != want {
			t.Errorf("%q: got %q and %q", recorded, reason, by)
		}
	}
}
