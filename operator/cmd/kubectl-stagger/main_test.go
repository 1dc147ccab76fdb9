package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kubectl-stagger": main})
}

func TestWithoutCluster(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/offline", RequireExplicitExec: true})
}

// TestWithCluster runs no operator: the scripts write the status that they need. They share one
// cluster, so each keeps to names of its own.
func TestWithCluster(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	if _, err := cluster.InstallStagger(t.Context()); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/cluster",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("KUBECONFIG", cluster.Kubeconfig)
			env.Setenv("HOME", env.WorkDir)
			// kubectl then finds the plugin on the same path, as it does for a user.
			bin := filepath.Join(env.WorkDir, ".bin")
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			if err := os.Mkdir(bin, 0o700); err != nil {
				return err
			}
			return os.Symlink(cluster.KubectlPath, filepath.Join(bin, "kubectl"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"tenant": func(ts *testscript.TestScript, _ bool, args []string) { makeTenant(ts, cluster, args[0]) },
			"await-access": func(ts *testscript.TestScript, _ bool, args []string) {
				awaitAccess(ts, cluster, args[0], args[1])
			},
			"set-status": setStatus,
			"await-text": awaitText,
		},
	})
}

func eventually(ts *testscript.TestScript, condition func() bool) {
	ts.Check(wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return condition(), nil }))
}

// makeTenant is "tenant NAMESPACE". It creates the namespace, and sets $TENANT to the flag that
// acts as a user with only the edit role there.
func makeTenant(ts *testscript.TestScript, cluster *testcluster.Cluster, namespace string) {
	ctx, user := context.Background(), "alice-"+namespace
	for _, args := range [][]string{
		{"create", "namespace", namespace},
		{"create", "rolebinding", "edit", "-n", namespace, "--clusterrole=edit", "--user=" + user},
	} {
		_, err := cluster.Kubectl(ctx, "", args...)
		ts.Check(err)
	}
	awaitAccess(ts, cluster, namespace, user)
	ts.Setenv("TENANT", "--as="+user)
}

// awaitAccess is "await-access NAMESPACE USER". It waits until a new binding counts.
func awaitAccess(ts *testscript.TestScript, cluster *testcluster.Cluster, namespace, user string) {
	eventually(ts, func() bool {
		_, err := cluster.Kubectl(context.Background(), "", "auth", "can-i", "patch", "contexts.stagger.dev",
			"-n", namespace, "--as="+user)
		return err == nil
	})
}

// setStatus is "set-status FILE KUBECTL-ARGS...", where the file holds the new status.
func setStatus(ts *testscript.TestScript, _ bool, args []string) {
	const since = "lastTransitionTime: '2027-01-01T00:00:00Z', "
	status := strings.ReplaceAll(ts.ReadFile(args[0]), "{type:", "{"+since+"type:")
	patch := "- {op: replace, path: /status, value: {" + status + "}}"
	ts.Check(ts.Exec("kubectl",
		append([]string{"patch", "--subresource=status", "--type=json", "-p", patch}, args[1:]...)...))
}

// awaitText is "await-text FILE REGEXP".
func awaitText(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	eventually(ts, func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(data)
	})
}
