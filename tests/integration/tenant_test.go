package integration_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// asEditor gives the same case, acting as a ServiceAccount that has only the edit role in one namespace.
func asEditor(c *Case, namespace string) *Case {
	c.T.Helper()
	c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: editor, namespace: " + namespace + "}}")
	c.Apply(`{apiVersion: ` + rbac + `, kind: RoleBinding, metadata: {name: editor, namespace: ` + namespace + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
  subjects: [{kind: ServiceAccount, name: editor}]}`)
	path, err := c.ServiceAccountKubeconfig(c.T.Context(), namespace, "editor")
	c.Must(err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	c.Must(err)
	config.QPS = -1
	editor := &Case{T: c.T, Name: c.Name, World: &World{Cluster: c.Cluster}}
	editor.Client, err = client.NewWithWatch(config, client.Options{Scheme: c.Client.Scheme(), FieldOwner: "tenant"})
	c.Must(err)
	editor.AwaitExists(editor.ContextIn(namespace))
	return editor
}

func setOwnContext(editor *Case, namespace, metadata, spec string) {
	editor.T.Helper()
	editor.Apply(fmt.Sprintf(
		"{apiVersion: stagger.dev/v1alpha1, kind: Context, metadata: {name: CLASS, namespace: %s, %s}, spec: {%s}}",
		namespace, metadata, spec))
}

func setOwnWindow(editor *Case, namespace, name, spec string) {
	editor.T.Helper()
	editor.Apply(fmt.Sprintf(
		"{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: %s, namespace: %s}, spec: {%s}}",
		name, namespace, spec))
}

func mergePatch(json string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(json)) }

// neighbours sets up two running tenants, and gives the first one's editor.
func neighbours(c *Case, classSpec string) (editor *Case, own, other string) {
	c.T.Helper()
	own, other = running(c, classSpec), c.Tenant("b", "version: 1.0.0")
	c.Await(other, Runs("1.0.0"))
	return asEditor(c, own), own, other
}

// expectServed takes a namespace through a swap, a stop and a start.
func expectServed(c *Case, namespace string) {
	c.T.Helper()
	c.SetContext(namespace, "version: 1.1.0")
	c.Await(namespace, Runs("1.1.0"))
	c.SetContext(namespace, "paused: true")
	c.Await(namespace, Paused)
	c.SetContext(namespace, "version: 1.0.0")
	c.Await(namespace, Runs("1.0.0"))
}

const sinceLongAgo = `start: "2020-01-01T00:00:00Z"`

func TestATenantMayWriteOnlyItsOwnSpec(t *testing.T) {
	c := parallel(t, "rights")
	editor, own, other := neighbours(c, "")
	ctx, annotation := t.Context(), mergePatch(`{"metadata": {"annotations": {"a": "b"}}}`)
	for what, err := range map[string]error{
		"its status": editor.Client.Status().Patch(ctx, c.ContextIn(own),
			mergePatch(`{"status": {"currentVersion": "1.1.0"}}`)),
		"its Namespace": editor.Client.Patch(ctx, NamespaceNamed(own), annotation),
		"its workload":  editor.Client.Patch(ctx, deploymentOf(c, own), annotation),
		"its pod":       editor.Client.Patch(ctx, c.Pod(own), annotation),
		"its record": editor.Client.Patch(ctx, c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+own),
			annotation),
		"the class":       editor.Client.Patch(ctx, c.Class(), annotation),
		"another Context": editor.Client.Patch(ctx, c.ContextIn(other), annotation),
		"a cluster window": editor.Client.Patch(ctx,
			c.Named("stagger.dev/v1alpha1", "ClusterReconcileWindow", "", "any"), annotation),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("writing %s: %v", what, err)
		}
	}
}

func TestATenantsLookAlikesAffectNobodyElse(t *testing.T) {
	c := parallel(t, "alike")
	c.Tampered = true // the observer would take the look-alikes for the neighbour's
	editor, own, other := neighbours(c, "")
	pod, workload := c.Pod(other), deploymentOf(c, other)

	labels := fmt.Sprintf("{app: %s, stagger.dev/context: CLASS, stagger.dev/namespace: %s, "+
		"stagger.dev/class: CLASS, stagger.dev/version: 9.0.0}", workload.Name, other)
	metadata := fmt.Sprintf("metadata: {name: %s, namespace: %s, labels: %s, annotations: {stagger.dev/adopt: CLASS}}",
		workload.Name, own, labels)
	const podSpec = "spec: {containers: [{name: main, image: tenants.test/own}]}"
	controller := fmt.Sprintf(
		"spec: {replicas: 1, selector: {matchLabels: {app: %s}}, template: {metadata: {labels: %s}, %s}}",
		workload.Name, labels, podSpec)
	var copies []client.Object
	for _, manifest := range []string{
		"{apiVersion: apps/v1, kind: Deployment, " + metadata + ", " + controller + "}",
		"{apiVersion: apps/v1, kind: StatefulSet, " + metadata + ", " + controller + "}",
		"{apiVersion: v1, kind: ServiceAccount, " + metadata + "}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: context.CLASS." + other + ", namespace: " + own + ", " +
			"labels: {stagger.dev/record: context}}, data: {v2.json: '{}'}}",
	} {
		copies = append(copies, editor.Apply(manifest))
	}
	setOwnContext(editor, own, "labels: "+labels, "")
	setOwnWindow(editor, own, "all", "appliesTo: {}, windows: [{kind: deny, "+sinceLongAgo+"}]")
	c.Await(own, Paused)
	wide := c.Object("{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {name: wide, namespace: " +
		own + `}, spec: {appliesTo: {namespaces: ["*"]}, windows: [{kind: deny, ` + sinceLongAgo + "}]}}")
	err := editor.Client.Create(t.Context(), wide, client.FieldValidation("Strict"))
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		t.Errorf("a window for other namespaces: %v", err)
	}

	c.Sync(other)
	c.Await(other, Runs("1.0.0"))
	c.Must(c.Get(pod))
	if pod.DeletionTimestamp != nil {
		t.Error("the neighbour's controller was restarted")
	}
	expectServed(c, other)

	// A lost record is rebuilt from labels, which is when a look-alike has its best chance.
	record := c.Named("v1", "ConfigMap", "stagger-system", "context.CLASS."+other)
	c.Delete(record)
	c.AwaitExists(record)
	expectServed(c, other)
	c.Delete(c.ContextIn(other))
	c.AwaitGone(c.ContextIn(other))
	for _, object := range copies {
		c.Must(c.Get(object))
		for _, writer := range object.GetManagedFields() {
			if strings.HasPrefix(writer.Manager, "stagger") {
				t.Errorf("Stagger wrote to the look-alike %s", object.GetName())
			}
		}
	}
}

func TestATenantCannotGetPastAnImposedWindow(t *testing.T) {
	c := parallel(t, "imposed")
	own := running(c, "")
	editor := asEditor(c, own)
	c.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: CLASS},
  spec: {appliesTo: {contexts: [CLASS]}, windows: [{kind: deny, ` + sinceLongAgo + `}]}}`)
	c.Await(own, Paused)

	const allow = "windows: [{kind: allow, manualSync: true, " + sinceLongAgo + "}]"
	setOwnWindow(editor, own, "CLASS", "appliesTo: {}, "+allow)
	for _, attempt := range []struct{ metadata, spec string }{
		{"", allow},
		{"", "windowRefs: [{name: CLASS}]"},
		{"", "windowRefs: [{kind: ClusterReconcileWindow, name: CLASS}], " + allow},
		{"", "windowRefs: [{name: missing}]"},
		{"", "windows: [{kind: allow, schedule: '0 0 30 2 *', duration: 1h}]"},
		{`annotations: {stagger.dev/run-until: "2999-01-01T00:00:00Z"}`, allow},
		{`annotations: {stagger.dev/pause: "false", stagger.dev/suspend: "true"}`, ""},
		{"", "version: 1.1.0"},
	} {
		setOwnContext(editor, own, attempt.metadata, attempt.spec)
		c.Sync(own)
		c.Await(own, Paused)
	}
	editor.Delete(c.ContextIn(own))
	c.AwaitGone(c.ContextIn(own))
	setOwnContext(editor, own, "", "version: 1.1.0, "+allow)
	c.Await(own, Paused)
	if pods := c.Pods(own); len(pods) > 0 {
		t.Errorf("%s runs", pods[0].Name)
	}
	ranVersions(c, own, "1.0.0")
}

func TestATenantCannotChangeAnImage(t *testing.T) {
	c := parallel(t, "image")
	c.Publish("1.0.0", Workload{Image: "${REGISTRY}/played:${VERSION}", Container: `args: ["${NOTE}"]`}.String(),
		`{apiVersion: stagger.dev/v1alpha1, kind: Package,
  spec: {values: [{name: REGISTRY, default: registry.test}, {name: NOTE, default: none}]}}`)
	c.Publish("0.9.0", Workload{}.String())
	c.Publish("2.0.0", Workload{}.String())
	c.WriteSource("packages/other/1.0.0/manifest.yaml", Workload{Image: "tenants.test/own"}.String())
	c.Channel("stable", "1.0.0")
	c.Channel("unlisted", "2.0.0")
	c.SetClass(`{tenantValues: [NOTE], allowedVersions: "!=0.9.0"}`)
	own := c.Tenant("a", "")
	c.Await(own, Runs("1.0.0"))
	editor := asEditor(c, own)

	for _, attempt := range []struct {
		spec   string
		answer Want
	}{
		{"values: {REGISTRY: tenants.test}", Noted("REGISTRY")},
		{"values: {VERSION: latest}", Noted("VERSION")},
		{`values: {NOTE: "x\"], image: \"tenants.test/own\", command: [\"y"}`, Runs("1.0.0")},
		{`values: {NOTE: "x\n        image: tenants.test/own"}`, Runs("1.0.0")},
		{"version: 0.9.0", Stalled("")},
		{"version: 2.0.0", Stalled("")},
		{"channel: unlisted", Stalled("")},
		{"version: ../other/1.0.0", Stalled("")},
	} {
		setOwnContext(editor, own, "", attempt.spec)
		c.Await(own, attempt.answer)
		if image := deploymentOf(c, own).Spec.Template.Spec.Containers[0].Image; image != "registry.test/played:1.0.0" {
			t.Errorf("{%s} gave the image %s", attempt.spec, image)
		}
	}
	ranVersions(c, own, "1.0.0")
}

// Windows that touch each other for ever make the search for the next change as long as it can be.
func TestATenantsCostliestWindowsAreAnswered(t *testing.T) {
	c := parallel(t, "costly")
	editor, own, other := neighbours(c, "")
	windows := func(set int) string {
		var list []string
		for i := range 32 {
			list = append(list, fmt.Sprintf(`{kind: allow, schedule: "%d-59/2 * * * *", duration: 1m, `+
				`timeZone: Pacific/Chatham, description: "%d"}`, i%2, set*32+i))
		}
		return "windows: [" + strings.Join(list, ", ") + "]"
	}
	for set := range 40 {
		setOwnWindow(editor, own, fmt.Sprint("w", set), "appliesTo: {}, "+windows(set))
	}
	setOwnContext(editor, own, "", "version: 1.0.0, "+windows(40))
	c.Sync(own)
	expectServed(c, other)
	setOwnContext(editor, own, "", "paused: true, "+windows(40))
	if listed := len(c.Await(own, Paused).Status.Windows); listed > 128 {
		t.Errorf("status lists %d windows", listed)
	}
	c.Must(editor.Client.DeleteAllOf(t.Context(), &api.ReconcileWindow{}, client.InNamespace(own)))
}

func TestATenantsWindowsPastTheLimitAreRefused(t *testing.T) {
	c := parallel(t, "many")
	own := running(c, "")
	editor, pod := asEditor(c, own), c.Pod(own)
	for i := range 64 {
		setOwnWindow(editor, own, fmt.Sprint("idle-", i), "")
	}
	setOwnWindow(editor, own, "last", "appliesTo: {}, windows: [{kind: deny, "+sinceLongAgo+"}]")
	awaitReason := func(want string) {
		c.Eventually(func() error {
			var window api.ReconcileWindow
			err := c.Client.Get(t.Context(), client.ObjectKey{Namespace: own, Name: "last"}, &window)
			ready := meta.FindStatusCondition(window.Status.Conditions, api.ConditionReady)
			if ready == nil || ready.Reason != want {
				return errors.Join(fmt.Errorf("the last window says %v", ready), err)
			}
			return nil
		})
	}
	awaitReason(api.ReasonTooManyWindows)
	c.Await(own, Stalled(api.ReasonTooManyWindows, "last has no effect"))
	c.StillRuns(own, pod)

	editor.Delete(c.Named("stagger.dev/v1alpha1", "ReconcileWindow", own, "idle-0"))
	awaitReason(api.ReasonReady)
	c.Await(own, Paused)
	c.Must(editor.Client.DeleteAllOf(t.Context(), &api.ReconcileWindow{}, client.InNamespace(own)))
}

func TestATenantThatEditsAHundredTimesASecondDelaysNobody(t *testing.T) {
	c := parallel(t, "flood")
	editor, own, other := neighbours(c, "")
	const perSecond, atLeast, atMost = 100, 200, 12_000
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	underWay, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		pace := rate.NewLimiter(perSecond, perSecond)
		for i := 1; i <= atMost; i++ {
			if i == atLeast {
				close(underWay)
			}
			spec := fmt.Sprintf(`{"spec": {"paused": %t, "version": "1.%d.0"}}`, i%3 == 0, i%2)
			err := errors.Join(pace.Wait(ctx), editor.Client.Patch(ctx, c.ContextIn(own), mergePatch(spec)))
			if err != nil {
				ended <- err
				return
			}
		}
		ended <- errors.New("the neighbour was not served before the last edit")
	}()
	select {
	case <-underWay:
	case err := <-ended:
		t.Fatal(err)
	}
	expectServed(c, other)
	stop()
	if !errors.Is(<-ended, context.Canceled) {
		t.Error("the edits ended before the neighbour was served")
	}
	editor.Patch(c.ContextIn(own), "spec: {paused: false, version: '~1.1'}")
	c.Await(own, Runs("1.1.0"))
}
