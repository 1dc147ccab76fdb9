package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// Case is one test's class, with a source and namespaces of its own. In all text that it takes,
// CLASS stands for its name. When the test ends, it checks that the observer saw no promise broken.
type Case struct {
	*World
	T *testing.T
	// Name is the class's, and the start of each namespace's.
	Name string
	// Tampered is for a test that scales or edits workloads itself, which the observer would blame on Stagger.
	Tampered bool
}

// Case gives a test its class's name. The class itself is made by SetClass.
func (w *World) Case(t *testing.T, name string) *Case {
	if other, taken := w.caseNames.LoadOrStore(name, t.Name()); taken && other != t.Name() {
		t.Fatalf("%s already has the class %s", other, name)
	}
	c := &Case{World: w, T: t, Name: name}
	c.Must(awaitLongSyncs(t.Context()))
	t.Cleanup(func() {
		if !c.Tampered {
			c.checkPromises()
		}
		if t.Failed() {
			c.dump()
		}
		c.slowDownSource()
	})
	return c
}

// slowDownSource spares the later tests an operator that reads hundreds of finished tests' sources each second.
func (c *Case) slowDownSource() {
	const patch = `[{"op": "replace", "path": "/spec/source/interval", "value": "1h"}]`
	// The class may be gone, or never have been made.
	_ = c.Client.Patch(context.Background(), c.Class(), client.RawPatch(types.JSONPatchType, []byte(patch)))
}

// checkPromises gives the observer's watch of Contexts time to catch up with that of pods. Until then
// a start can seem to fall within a pause, while a promise that was really broken stays so.
func (c *Case) checkPromises() {
	var violations []string
	err := wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, patience, true,
		func(context.Context) (bool, error) {
			violations = c.Observer.Violations(c.Name)
			return len(violations) == 0 || c.Observer.blind.Load(), nil
		})
	if err != nil || len(violations) > 0 {
		c.T.Errorf("promises were broken:\n%s", strings.Join(violations, "\n"))
	}
}

// Must ends the test on an error.
func (c *Case) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

func (c *Case) fill(text string) string { return strings.ReplaceAll(text, "CLASS", c.Name) }

// WriteSource replaces a file of the case's source in one step.
func (c *Case) WriteSource(path, content string) {
	c.T.Helper()
	target, draft := filepath.Join(c.Channels, c.Name, c.fill(path)), filepath.Join(c.Channels, c.Name+".draft")
	c.Must(os.MkdirAll(filepath.Dir(target), 0o755))
	c.Must(os.WriteFile(draft, []byte(c.fill(content)), 0o644))
	c.Must(os.Rename(draft, target))
}

// Publish puts a version into the source, and into no channel.
func (c *Case) Publish(version string, documents ...string) {
	c.T.Helper()
	c.WriteSource("packages/CLASS/"+version+"/manifest.yaml", strings.Join(documents, "\n---\n"))
}

// Channel makes a channel list exactly these versions.
func (c *Case) Channel(name string, versions ...string) {
	c.T.Helper()
	content := "manifests:\n"
	for _, version := range versions {
		content += "- version: " + version + "\n"
	}
	c.WriteSource(name, content)
}

// Release publishes each version as a plain Deployment, and makes the stable channel list them.
func (c *Case) Release(versions ...string) {
	c.T.Helper()
	for _, version := range versions {
		c.Publish(version, Workload{}.String())
	}
	c.Channel("stable", versions...)
}

// Object reads a manifest.
func (c *Case) Object(manifest string) *unstructured.Unstructured {
	c.T.Helper()
	data, err := yaml.YAMLToJSON([]byte(c.fill(manifest)))
	c.Must(err)
	object := &unstructured.Unstructured{}
	c.Must(object.UnmarshalJSON(data))
	return object
}

// Apply server-side applies one manifest, as a GitOps tool would.
func (c *Case) Apply(manifest string) *unstructured.Unstructured {
	c.T.Helper()
	return c.apply(c.Object(manifest))
}

func (c *Case) apply(object *unstructured.Unstructured) *unstructured.Unstructured {
	c.T.Helper()
	c.Must(c.Client.Apply(c.T.Context(), client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership))
	return object
}

// Patch merges YAML into an object, under another field manager than Apply's.
func (c *Case) Patch(object client.Object, patch string) {
	c.T.Helper()
	data, err := yaml.YAMLToJSON([]byte(c.fill(patch)))
	c.Must(err)
	c.Must(c.Client.Patch(c.T.Context(), object, client.RawPatch(types.MergePatchType, data),
		client.FieldOwner("by-hand")))
}

// Delete asks for an object's deletion.
func (c *Case) Delete(object client.Object, options ...client.DeleteOption) {
	c.T.Helper()
	c.Must(c.Client.Delete(c.T.Context(), object, options...))
}

// SetClass applies the class with the given spec, a YAML mapping. Without a source it reads the case's own.
func (c *Case) SetClass(spec string) {
	c.T.Helper()
	class := c.withSpec("ControllerClass", "", spec)
	if _, set, _ := unstructured.NestedMap(class.Object, "spec", "source"); !set {
		c.Must(unstructured.SetNestedStringMap(class.Object, map[string]string{"path": c.Name, "interval": "1s"},
			"spec", "source"))
	}
	// Most tests are about something else, and cannot wait five minutes for a canary.
	_, set, _ := unstructured.NestedString(class.Object, "spec", "rollout", "firstSoak")
	if !set && !c.DefaultFirstSoak {
		c.Must(unstructured.SetNestedField(class.Object, "0s", "spec", "rollout", "firstSoak"))
	}
	c.apply(class)
}

// SetContext applies the class's Context in a namespace, which is created if missing.
func (c *Case) SetContext(namespace, spec string) {
	c.T.Helper()
	c.Must(client.IgnoreAlreadyExists(c.Client.Create(c.T.Context(), NamespaceNamed(namespace))))
	c.apply(c.withSpec("Context", namespace, spec))
}

func (c *Case) withSpec(kind, namespace, spec string) *unstructured.Unstructured {
	c.T.Helper()
	fields := map[string]any{}
	c.Must(yaml.Unmarshal([]byte(c.fill(spec)), &fields))
	object := &unstructured.Unstructured{Object: map[string]any{}}
	if len(fields) > 0 {
		object.Object["spec"] = fields
	}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(namespace)
	object.SetName(c.Name)
	return object
}

// Tenant creates the namespace <class>-<name> with a Context, and gives the namespace.
func (c *Case) Tenant(name, spec string) string {
	c.T.Helper()
	c.SetContext(c.Name+"-"+name, spec)
	return c.Name + "-" + name
}

// NamespaceNamed names a Namespace.
func NamespaceNamed(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// ContextIn names the class's Context in a namespace.
func (c *Case) ContextIn(namespace string) *v1alpha1.Context {
	return &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: c.Name}}
}

// Class names the class.
func (c *Case) Class() *v1alpha1.ControllerClass {
	return &v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
}

// Named names an object of any kind.
func (c *Case) Named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	return c.Object(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %q}}",
		apiVersion, kind, namespace, name))
}

// Labels select what Stagger applied for a namespace, and its pods.
func (c *Case) Labels(namespace string) client.MatchingLabels {
	return client.MatchingLabels{v1alpha1.ContextLabel: c.Name, v1alpha1.NamespaceLabel: namespace}
}

// dump shows a failed test's Contexts and what the operator logged about them.
func (c *Case) dump() {
	logged, _ := os.ReadFile(c.OperatorLog()) // there is none for an operator inside the test
	var lines []string
	for line := range strings.Lines(string(logged)) {
		if strings.Contains(line, `"name":"`+c.Name+`"`) {
			lines = append(lines, line)
		}
	}
	c.T.Logf("the operator's last words on %s:\n%s", c.Name, strings.Join(lines[max(0, len(lines)-12):], ""))
}
