package windows_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/marker"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const (
	// always is a deny window that is active whatever the clock says.
	always     = `{kind: deny, start: "2020-01-01T00:00:00Z"}`
	unreadable = `{kind: deny, schedule: "61 * * * *", duration: 1h}`
)

var closed = Is(v1alpha1.ConditionPaused, true, v1alpha1.ReasonWindowClosed)

// follow carries out one code block of a recipe in the manual, as an admin, and gives the output.
func follow(c *Case, namespace string, recipe, block int) string {
	c.T.Helper()
	return followAs(c, c.Kubeconfig, namespace, recipe, block)
}

func followAs(c *Case, kubeconfig, namespace string, recipe, block int) string {
	c.T.Helper()
	manual, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "docs", "windows.md"))
	c.Must(err)
	_, section, _ := strings.Cut(string(manual), fmt.Sprintf("\n### %d. ", recipe))
	section, _, _ = strings.Cut(section, "\n##")
	found := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(section, -1)[block]
	text := strings.ReplaceAll(regexp.MustCompile(`\bexample([^.])`).ReplaceAllString(found[2], c.Name+"$1"),
		"team-a", namespace)
	if found[1] == "yaml" {
		return shell(c, kubeconfig, "kubectl apply --server-side --force-conflicts -f -", text)
	}
	return shell(c, kubeconfig, text, "")
}

func shell(c *Case, kubeconfig, script, stdin string) string {
	c.T.Helper()
	cmd := exec.CommandContext(c.T.Context(), "sh", "-ec", script)
	path := strings.Join([]string{filepath.Dir(c.KubectlPath), filepath.Dir(plugin), os.Getenv("PATH")},
		string(os.PathListSeparator))
	cmd.Env = append(cmd.Environ(), "PATH="+path, "KUBECONFIG="+kubeconfig,
		"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"), "KUBERC=off")
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// running sets up a class and one tenant that runs it.
func running(c *Case, classSpec string) string {
	c.T.Helper()
	c.Release("1.0.0")
	c.SetClass(classSpec)
	namespace := c.Tenant("a", "")
	c.Await(namespace, Runs("1.0.0"))
	return namespace
}

// runningExample does the same with the real example controller.
func runningExample(c *Case) string {
	c.T.Helper()
	c.Must(os.CopyFS(filepath.Join(c.Channels, c.Name), os.DirFS(filepath.Join(testcluster.RepoRoot(), "channels"))))
	c.SetClass("{package: example, objectWindows: true}")
	namespace := c.Tenant("a", "")
	c.Await(namespace, Runs("1.1.0"))
	return namespace
}

func setWidget(c *Case, namespace, name, message string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Apply(fmt.Sprintf("{apiVersion: example.stagger.dev/v1alpha1, kind: Widget, "+
		"metadata: {namespace: %s, name: %s}, spec: {message: %s}}", namespace, name, message))
}

// awaitField waits until a field prints as want, which is <nil> for an absent one.
func awaitField(c *Case, object *unstructured.Unstructured, want string, path ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		if err := c.Get(object); err != nil {
			return err
		}
		if got, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...); fmt.Sprint(got) != want {
			return fmt.Errorf("%s has %v at %v, want %s", object.GetName(), got, path, want)
		}
		return nil
	})
}

func awaitHeld(c *Case, objects ...*unstructured.Unstructured) {
	c.T.Helper()
	for _, object := range objects {
		awaitField(c, object, "true", "metadata", "labels", marker.Label)
	}
}

func awaitFree(c *Case, objects ...*unstructured.Unstructured) {
	c.T.Helper()
	for _, object := range objects {
		awaitField(c, object, "<nil>", "metadata", "labels", marker.Label)
		want(c, "the note", object.GetAnnotations()[marker.NoteAnnotation], "")
	}
}

func want[T comparable](c *Case, what string, got, wanted T) {
	c.T.Helper()
	if got != wanted {
		c.T.Fatalf("%s is %v, want %v", what, got, wanted)
	}
}

func setWindow(c *Case, namespace, name, spec string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Apply(fmt.Sprintf(
		"{apiVersion: stagger.dev/v1alpha1, kind: ReconcileWindow, metadata: {namespace: %s, name: %s}, spec: {%s}}",
		namespace, name, spec))
}

func setClusterWindow(c *Case, name, spec string) *unstructured.Unstructured {
	c.T.Helper()
	return c.Apply(fmt.Sprintf(
		"{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: %s}, spec: {%s}}",
		name, spec))
}

func deploymentOf(c *Case, namespace string) *appsv1.Deployment {
	c.T.Helper()
	var list appsv1.DeploymentList
	c.Must(c.Client.List(c.T.Context(), &list, c.Labels(namespace)))
	want(c, "the number of Deployments", len(list.Items), 1)
	return &list.Items[0]
}

// requestsFromNow gives a function that lists what the operator has asked since.
func requestsFromNow(c *Case) func() []testcluster.Request {
	c.T.Helper()
	before, err := c.Requests(testcluster.OperatorUser)
	c.Must(err)
	return func() []testcluster.Request {
		all, err := c.Requests(testcluster.OperatorUser)
		c.Must(err)
		return all[len(before):]
	}
}
