package integration_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// This follows "Give each copy its own namespace later" in docs/classes.md.
func TestRecreatingAClassWithANamespaceForEachCopy(t *testing.T) {
	c := parallel(t, "recreate")
	c.Publish("1.0.0", Workload{PodSpec: OwnAccount}.String(), Access, ThingCRD(""))
	c.Channel("stable", "1.0.0")
	c.SetClass(oneNamespace)
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	thing := applyCustom(c, "{apiVersion: CLASS.example.com/v1, kind: Thing, "+
		"metadata: {name: one, namespace: CLASS-a, finalizers: [example.com/cleanup]}}")
	key := c.Apply(
		"{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: stagger-CLASS}, stringData: {key: state}}")

	kubectl(c, "-n", a, "patch", "ctx", c.Name, "--type", "merge", "-p", `{"spec": {"deletionPolicy": "Abandon"}}`)
	kubectl(c, "delete", "controllerclass", c.Name, "--wait=false")
	kubectl(c, "delete", "ctx", "-A", "--field-selector", "metadata.name="+c.Name)
	c.AwaitGone(c.Class())

	plugin, err := testcluster.Build(t.Context(), "./operator/cmd/kubectl-stagger")
	c.Must(err)
	const moved = `{adopt: true}`
	check := exec.CommandContext(t.Context(), plugin, "check", "-f", "-", "-n", a,
		"--channels", filepath.Join(c.Channels, c.Name))
	check.Stdin = strings.NewReader(
		"apiVersion: stagger.dev/v1alpha1\nkind: ControllerClass\nmetadata: {name: recreate}\nspec: " + moved)
	table, err := check.Output()
	c.Must(err)
	own := strings.TrimSuffix(regexp.MustCompile(`\S+ \(own\)`).FindString(string(table)), " (own)")
	kubectl(c, "create", "namespace", own)
	kubectl(c, "annotate", "namespace", own, "stagger.dev/adopt="+c.Name)
	c.Must(c.Get(key))
	copied := c.Apply(fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: %s}, data: {key: %s}}",
		own, key.Object["data"].(map[string]any)["key"]))

	c.SetClass(moved)
	c.SetContext(a, "")
	c.Await(a, Runs("1.0.0"))
	c.AwaitClass(Ready)
	c.Must(c.Get(copied))
	c.Must(c.Get(thing))
	if thing.GetDeletionTimestamp() != nil || c.Pod(a).Namespace != own || own == key.GetNamespace() {
		t.Errorf("the Thing is deleted at %v, and the controller runs in %s",
			thing.GetDeletionTimestamp(), c.Pod(a).Namespace)
	}
}
