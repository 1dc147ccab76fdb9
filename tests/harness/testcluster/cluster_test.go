package testcluster_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

var (
	cluster *testcluster.Cluster
	admin   kubernetes.Interface
)

func TestMain(m *testing.M) {
	var err error
	cluster, err = testcluster.Start(context.Background(), testcluster.Options{Node: true})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	admin = kubernetes.NewForConfigOrDie(cluster.Config)
	m.Run()
}

func kubectl(t *testing.T, stdin, command string) string {
	t.Helper()
	out, err := cluster.Kubectl(t.Context(), stdin, strings.Fields(command)...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 25*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		nodeLog, _ := os.ReadFile(filepath.Join(cluster.Dir, "pods", "node.log"))
		t.Fatalf("waiting until %s: %v\n%s%s", what, err, kubectl(t, "", "get pods -A"), nodeLog)
	}
}

func install(t *testing.T) string {
	t.Helper()
	kubeconfig, err := cluster.InstallStagger(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

func TestRequestsTellWritesFromDryRuns(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", install(t))
	if err != nil {
		t.Fatal(err)
	}
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "audited"}}
	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		if _, err := configMaps.Create(t.Context(), object, metav1.CreateOptions{DryRun: dryRun}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := configMaps.Get(t.Context(), "audited", metav1.GetOptions{}); err != nil {
		t.Fatal(err)
	}

	var got []string
	eventually(t, "three requests are recorded", func() bool {
		requests, err := cluster.Requests(testcluster.OperatorUser)
		if err != nil {
			t.Fatal(err)
		}
		got = nil
		for _, r := range requests {
			got = append(got,
				fmt.Sprintf("%s %s %s/%s %d write=%t", r.Verb, r.Resource, r.Namespace, r.Name, r.Code, r.IsWrite()))
		}
		return len(got) >= 3
	})
	slices.Sort(got)
	want := []string{
		"create configmaps default/audited 201 write=false",
		"create configmaps default/audited 201 write=true",
		"get configmaps default/audited 200 write=false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := cluster.Requests("admin"); err == nil {
		t.Error("asking for a user who is not recorded gave no error")
	}
}

func TestTenantRoles(t *testing.T) {
	install(t)
	for _, role := range []string{"view", "edit", "admin"} {
		kubectl(t, "", fmt.Sprintf("create rolebinding %[1]s --clusterrole %[1]s --user %[1]s", role))
	}
	canI := func(question string) string {
		// kubectl exits with 1 for "no".
		answer, _ := cluster.Kubectl(t.Context(), "", strings.Fields("auth can-i "+question)...)
		return strings.TrimSpace(answer)
	}
	for _, question := range []string{
		"list contexts.stagger.dev --as view",
		"patch contexts.stagger.dev --as edit",
		"delete contexts.stagger.dev --as admin",
	} {
		eventually(t, "one may "+question, func() bool { return canI(question) == "yes" })
	}
	for _, question := range []string{
		"patch contexts.stagger.dev --as view",
		"patch contexts.stagger.dev --subresource status --as edit",
		"update contexts.stagger.dev --subresource status --as admin",
		"create controllerclasses.stagger.dev --as admin",
	} {
		if answer := canI(question); answer != "no" {
			t.Errorf("can-i %s: got %q, want no", question, answer)
		}
	}
}

func TestOperatorPodsPassRestrictedPodSecurity(t *testing.T) {
	install(t)
	kubectl(t, "", "apply -f "+filepath.Join(testcluster.RepoRoot(), "config", "manager"))
	kubectl(t, "",
		"-n stagger-system wait deployment/stagger-operator --for jsonpath={.status.readyReplicas}=2 --timeout 1m")
}
