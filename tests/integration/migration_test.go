package integration_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// migration is an admin with a cluster-wide Helm release, whose chart has its CRD among its templates.
type migration struct {
	*Case
	dir     string
	tenants []string
	things  []*unstructured.Unstructured
}

func newMigration(t *testing.T, name string) *migration {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on the PATH; scripts/install-tools prints a folder that has it")
	}
	m := &migration{Case: parallel(t, name), dir: t.TempDir(), tenants: []string{name + "-a", name + "-b"}}
	files := withTemplate(m.PlayedChart("1.0.0"), strings.ReplaceAll(ThingCRD(""), "CLASS", name))
	m.PublishFiles("1.0.0", files)
	m.Channel("stable", "1.0.0")
	m.Must(os.WriteFile(filepath.Join(m.dir, "old.tgz"), chartrepo.Pack(files), 0o600))
	m.Must(os.WriteFile(filepath.Join(m.dir, "class.yaml"), fmt.Appendf(nil,
		"apiVersion: stagger.dev/v1alpha1\nkind: ControllerClass\nmetadata: {name: %s}\n"+
			"spec: {source: {path: %[1]s}, %s}", name, watchesTenant), 0o600))
	m.run(`helm install "$RELEASE" "$CHART" -n "$RELEASE_NAMESPACE" --create-namespace ` +
		`--set watchNamespace="$RELEASE_NAMESPACE"`)
	for _, key := range []string{"one", "two"} {
		m.Apply("{apiVersion: v1, kind: Secret, metadata: {name: " + key + ", namespace: CLASS-old, " +
			"labels: {key: active}}, data: {key: b2xk}}")
	}
	for _, tenant := range m.tenants {
		m.Must(m.Client.Create(t.Context(), NamespaceNamed(tenant)))
		m.things = append(m.things, applyCustom(m.Case,
			"{apiVersion: CLASS.example.com/v1, kind: Thing, metadata: {name: one, namespace: "+tenant+"}}"))
	}
	return m
}

func (m *migration) run(script string) {
	m.T.Helper()
	cmd := exec.CommandContext(m.T.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = m.dir
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+m.Kubeconfig, "KUBECACHEDIR="+m.dir,
		"PATH="+filepath.Dir(m.KubectlPath)+":"+os.Getenv("PATH"),
		"RELEASE=old-"+m.Name, "RELEASE_NAMESPACE="+m.Name+"-old", "CLASS="+m.Name,
		"TENANTS="+strings.Join(m.tenants, " "),
		"GROUP="+m.Name+".example.com", "CRDS=things."+m.Name+".example.com", "STATE=key", "CHART=old.tgz")
	if out, err := cmd.CombinedOutput(); err != nil {
		m.T.Fatalf("%s\n%v\n%s", script, err, out)
	}
}

// follow runs the commands under headings of docs/migration.md, and checks after each that no object is lost.
func (m *migration) follow(headings ...string) {
	m.T.Helper()
	page, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), "docs", "migration.md"))
	m.Must(err)
	for _, heading := range headings {
		_, section, _ := strings.Cut(string(page), "# "+heading)
		_, block, _ := strings.Cut(section, "```sh\n")
		script, _, found := strings.Cut(block, "```")
		if !found {
			m.T.Fatalf("docs/migration.md has no commands under %q", heading)
		}
		m.run(script)
		for _, thing := range m.things {
			now := thing.DeepCopy()
			m.Must(m.Get(now))
			if now.GetUID() != thing.GetUID() || now.GetDeletionTimestamp() != nil {
				m.T.Fatalf("%q deleted the object in %s", heading, thing.GetNamespace())
			}
		}
	}
}

func (m *migration) awaitOldPods(want int) {
	m.T.Helper()
	m.Eventually(func() error {
		var pods corev1.PodList
		m.Must(m.Client.List(m.T.Context(), &pods, client.InNamespace(m.Name+"-old")))
		if len(pods.Items) != want {
			return fmt.Errorf("the old release has %d pods, want %d", len(pods.Items), want)
		}
		return nil
	})
}

// awaitWarning gives the class's warning with the words, once there is one or, if present is false, none.
func awaitWarning(c *Case, present bool, words string) (warning string) {
	c.T.Helper()
	c.Eventually(func() error {
		warnings := c.AwaitClass().Status.Warnings
		i := slices.IndexFunc(warnings, func(warning string) bool { return strings.Contains(warning, words) })
		if i >= 0 != present {
			return fmt.Errorf("the warnings are %q; want %q among them: %t", warnings, words, present)
		} else if present {
			warning = warnings[i]
		}
		return nil
	})
	return warning
}

func (m *migration) migrate() {
	m.T.Helper()
	m.follow("1. Save", "2. Protect", "3. Prepare")
	awaitWarning(m.Case, true,
		fmt.Sprintf("the Helm release %s-old/old-%[1]s still owns CRD things.%[1]s.example.com", m.Name))
	m.awaitOldPods(1)
	if pods := m.Pods(m.tenants[0]); len(pods) > 0 {
		m.T.Fatal("a copy runs beside the old controller")
	}
	m.follow("4. Stop")
	m.awaitOldPods(0)
	m.follow("5. Start")
	for _, tenant := range m.tenants {
		own := m.Await(tenant, Runs("1.0.0")).Status.ControllerNamespace
		awaitField(m.Case, m.Named("v1", "Secret", own, "one"), "b2xk", "data", "key")
		awaitField(m.Case, m.Named("v1", "Secret", own, "two"), "b2xk", "data", "key")
	}
}

func TestMigrationFromHelm(t *testing.T) {
	m := newMigration(t, "migrate")
	m.migrate()
	m.follow("6. Remove")
	awaitWarning(m.Case, false, "Helm release")
	awaitWarning(m.Case, false, "vanished")
	m.AwaitClass(Ready)
	m.follow("The way back", "After step 6")
	m.awaitOldPods(1)
}

func TestMigrationRolledBack(t *testing.T) {
	m := newMigration(t, "unmigrate")
	m.migrate()
	m.follow("The way back", "Before step 6")
	m.awaitOldPods(1)
}

// This is the mistake that the page warns of: an annotation on the live CRD does not stop an uninstall.
func TestUninstallingTheOldReleaseDeletesNoObjectUnlessThatIsAllowed(t *testing.T) {
	for name, adopt := range map[string]bool{"lostadopted": true, "lostborrowed": false} {
		t.Run(name, func(t *testing.T) {
			m := newMigration(t, name)
			m.follow("2. Protect")
			m.SetClass(fmt.Sprintf("{adopt: %t, %s}", adopt, watchesTenant))
			awaitWarning(m.Case, true, "still owns CRD")
			crd := m.Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.CLASS.example.com")
			m.Must(m.Get(crd))
			if (crd.GetLabels()[api.ClassLabel] == name) != adopt {
				t.Fatalf("the CRD has the labels %v", crd.GetLabels())
			}

			m.AwaitProtected(crd, "kubectl annotate customresourcedefinition "+crd.GetName())
			m.run(`{ helm uninstall "$RELEASE" -n "$RELEASE_NAMESPACE" --debug 2>&1 || true; } | grep ` +
				`-c "Stagger protects"`)
			awaitField(m.Case, crd, "<nil>", "metadata", "deletionTimestamp")
			m.Must(m.Get(m.things[0]))

			m.AllowDeletion(crd)
			m.Delete(crd)
			note := awaitWarning(m.Case, true, "CRD things."+name+".example.com vanished")
			m.Eventually(func() error {
				var events corev1.EventList
				err := m.Client.List(t.Context(), &events, client.MatchingFields{
					"reason":              "CRDVanished",
					"type":                "Warning",
					"involvedObject.name": name,
				})
				if err != nil || len(events.Items) == 0 {
					return errors.Join(errors.New("there is no Warning Event"), err)
				}
				return nil
			})
			awaitField(m.Case, crd, name, "metadata", "labels", api.ClassLabel)
			m.AwaitGone(m.things[0])
			awaitWarning(m.Case, false, "still owns CRD")
			_, command, _ := strings.Cut(note, "with: ")
			m.run(command)
			awaitWarning(m.Case, false, "vanished")
		})
	}
}
