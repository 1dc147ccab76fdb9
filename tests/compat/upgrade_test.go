// Package compat_test upgrades from the operator of each commit in the files base and earlier. scripts/compat runs it.
package compat_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestAnUpgradeFromTheBase(t *testing.T) {
	releases := filepath.SplitList(os.Getenv("STAGGER_RELEASE_DIRS"))
	if len(releases) == 0 {
		t.Skip("scripts/compat runs this test")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			t.Parallel()
			upgradeFrom(t, release)
		})
	}
}

// build gives the operator of a release, and whether that runs charts.
func build(t *testing.T, release string) (operator string, charts bool) {
	dir, programs := t.TempDir(), []string{"./operator/cmd/stagger-operator"}
	if _, err := os.Stat(filepath.Join(release, "operator/cmd/stagger-renderer")); err == nil {
		programs = append(programs, "./operator/cmd/stagger-renderer")
	}
	command := exec.CommandContext(t.Context(), "go",
		append([]string{"build", "-buildvcs=false", "-o", dir}, programs...)...)
	command.Dir = release
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("building the release: %v\n%s", err, out)
	}
	return filepath.Join(dir, "stagger-operator"), len(programs) > 1
}

func upgradeFrom(t *testing.T, base string) {
	oldOperator, runsCharts := build(t, base)
	world, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Stop)
	// The releases do not know the field, so their classes get its default with the upgrade.
	world.DefaultFirstSoak = true
	c := world.Case(t, "old")

	install(c, base)
	c.Must(c.RunOperator(oldOperator))
	pods := populate(c)
	others := populateNamespaces(t, world, runsCharts)

	c.KillOperator()
	before := requests(c)
	if broken := c.Observer.Violations(c.Name); len(broken) > 0 {
		t.Errorf("the base broke promises: %q", broken)
	}
	others.loseRecords()
	install(c, testcluster.RepoRoot())
	c.Must(c.StartOperator(t.Context()))
	// Once a later class has come up, the operator has been through the earlier one.
	later := world.Case(t, "later")
	later.Release("1.0.0")
	later.SetClass("")
	later.Await(later.Tenant("a", ""), Runs("1.0.0"))
	for namespace, pod := range pods {
		c.Sync(namespace)
		c.StillRuns(namespace, pod)
	}
	others.expectNoRestart()
	c.Sync("old-paused")
	c.Await("old-paused", Paused)
	c.Await("old-waiting", Runs("1.0.0"), Waits(api.ReasonWaitingForApproval))
	// A class that has lost its record takes a moment to learn what runs. A real soak would outlast this wait.
	c.Eventually(func() error { return noSoak(c) })
	for _, request := range requests(c)[len(before):] {
		// A newer operator may word status differently, keep more in its records, and mark what is its own.
		own := request.Subresource == "status" || request.Resource == "events" ||
			(request.Resource == "configmaps" && request.Namespace == testcluster.OperatorNamespace)
		own = own || strings.HasPrefix(request.Resource, "validatingadmissionpolic") ||
			(request.Resource == "namespaces" && request.Verb == "patch")
		// It also prepares the roles that copies move to at their next swap.
		own = own || (request.Resource == "clusterroles" && strings.HasPrefix(request.Name, c.Name+"-"))
		if request.IsWrite() && !own && !strings.Contains(request.URI+request.Name, others.lost.Name) &&
			!strings.Contains(request.URI+request.Name, "later") && request.Name != BarrierName {
			t.Errorf("after the upgrade: %s", request)
		}
	}

	world.DefaultFirstSoak = false
	others.expectTheirNamespacesToHold()

	// What the base has stored is enough to repair, wake and delete.
	c.Must(os.RemoveAll(filepath.Join(c.Channels, c.Name)))
	role := c.Named("rbac.authorization.k8s.io/v1", "Role", "old-pinned", c.Name)
	c.Delete(role)
	c.AwaitExists(role)
	c.StillRuns("old-pinned", pods["old-pinned"])
	c.SetContext("old-paused", "version: 1.0.0")
	// The first release drops a patch that replaces an absent map, and later ones apply it.
	c.Await("old-paused", Runs("1.0.0"))
	got, want := c.Pod("old-paused").Spec.SecurityContext, pods["old-pinned"].Spec.SecurityContext
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the patch gives %v, and gave %v under the release", got, want)
	}
	expectTheCorrection(c, pods, want.RunAsUser == nil)
	c.Delete(c.ContextIn("old-pinned"))
	c.AwaitGone(c.ContextIn("old-pinned"))
	c.AwaitGone(role)
}

// noSoak gives an error while a class has a canary or a soak, or a Context has results of checks.
func noSoak(c *Case) error {
	var classes api.ControllerClassList
	var contexts api.ContextList
	err := errors.Join(c.Client.List(c.T.Context(), &classes), c.Client.List(c.T.Context(), &contexts))
	for _, class := range classes.Items {
		for _, rollout := range class.Status.Rollouts {
			for _, wave := range rollout.Waves {
				if len(wave.Canaries) > 0 || strings.Contains(wave.WaitingFor, "soak") {
					err = errors.Join(err, fmt.Errorf("%s of %s has the wave %+v", rollout.Version, class.Name, wave))
				}
			}
		}
	}
	for _, context := range contexts.Items {
		if checks := context.Status.Checks; len(checks) > 0 {
			err = errors.Join(err, fmt.Errorf("%s has the checks %+v", context.Namespace, checks))
		}
	}
	return err
}

// expectTheCorrection follows the rollout of the patch that the first release has dropped.
func expectTheCorrection(c *Case, pods map[string]*corev1.Pod, due bool) {
	c.T.Helper()
	class := c.AwaitClass()
	listed := slices.ContainsFunc(class.Status.Rollouts, func(r api.RolloutStatus) bool {
		return r.Kind == "Correction"
	})
	if listed != due {
		c.T.Fatalf("a correction is due: %t, and the rollouts are %+v", due, class.Status.Rollouts)
	}
	if !due {
		return
	}
	c.Patch(class, "spec: {rollout: {firstSoak: 0s, approved: [{wave: canary, version: correction-1}]}}")
	awaitCorrected := func(namespace string) {
		c.Eventually(func() error {
			for _, pod := range c.Pods(namespace) {
				if pod.Spec.SecurityContext.RunAsUser != nil {
					return nil
				}
			}
			return fmt.Errorf("no pod in %s has the patch", namespace)
		})
	}
	awaitCorrected("old-canary")
	c.Await("old-pinned", Waits(api.ReasonWaitingForApproval, "correction-1"))
	c.StillRuns("old-pinned", pods["old-pinned"])
	c.Patch(class, "spec: {rollout: {approved: [{wave: rest, version: correction-1}]}}")
	for _, namespace := range []string{"old-pinned", "old-paused", "old-waiting"} {
		awaitCorrected(namespace)
		c.Await(namespace, Runs("1.0.0"))
	}
}

func install(c *Case, root string) {
	c.T.Helper()
	_, err := c.Kubectl(c.T.Context(), "", "apply", "--server-side", "-f", filepath.Join(root, "config", "crd"),
		"-f", filepath.Join(root, "config", "rbac"))
	c.Must(err)
	// The API server ends the watches of a kind whose CRD changes, and they cannot be resumed.
	c.Observer, err = Observe(c.T.Context(), c.Client)
	c.Must(err)
}

func requests(c *Case) []testcluster.Request {
	c.T.Helper()
	all, err := c.Requests(testcluster.OperatorUser)
	c.Must(err)
	return all
}

// populate leaves a rollout half done, with every means of rendering in use, and gives the pods that run.
func populate(c *Case) map[string]*corev1.Pod {
	c.T.Helper()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.Publish(version, Workload{PodSpec: OwnAccount, Container: `args: ["${LEVEL}", "${NAMESPACE}"]`}.String(),
			Access, ThingCRD(""),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: CLASS},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
  metadata: {name: shared, namespace: "${NAMESPACE}"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CLASS},
  subjects: [{kind: ServiceAccount, name: "controller-${INSTANCE}", namespace: "${CONTROLLER_NAMESPACE}"}]}`,
			`{apiVersion: stagger.dev/v1alpha1, kind: Package, spec: {values: [{name: LEVEL, default: info}]}}`)
	}
	c.Channel("stable", "1.0.0")
	c.SetClass(`
tenantValues: [LEVEL]
imageRegistry: mirror.test
patches:
- {target: {kind: Deployment}, patch: "[{op: add, path: /spec/template/spec/priorityClassName,
    value: system-cluster-critical}]"}
- {target: {kind: Deployment}, patch: "spec: {template: {spec: {securityContext: {$patch: replace, runAsUser: 7}}}}"}
overrides: [{namespaces: ["*-waiting"], values: {LEVEL: warn}}]
rollout: {waves: [{name: canary, namespaces: ["*-canary"]}, {name: rest, approval: Manual}]}`)
	for name, spec := range map[string]string{
		"canary":  "",
		"waiting": "",
		"pinned":  "{version: 1.0.0, values: {LEVEL: debug}}",
		"paused":  "",
	} {
		c.Await(c.Tenant(name, spec), Runs("1.0.0"))
	}
	c.Await(c.Tenant("paused", "paused: true"), Paused)
	c.Channel("stable", "1.0.0", "1.1.0")
	c.Await("old-canary", Runs("1.1.0"))
	c.Await("old-waiting", Waits(api.ReasonWaitingForApproval))
	c.AwaitClass(Ready, On("1.1.0"))
	return map[string]*corev1.Pod{
		"old-canary":  c.Pod("old-canary"),
		"old-waiting": c.Pod("old-waiting"),
		"old-pinned":  c.Pod("old-pinned"),
	}
}
