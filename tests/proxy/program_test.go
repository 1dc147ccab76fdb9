package proxy_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/stagger-operator/stagger/tests/harness/relay"
	"github.com/stagger-operator/stagger/tests/harness/sidecar"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestTheProgramLinksNeitherHelmNorTheOperator(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", sidecar.Package)
	list.Dir = testcluster.RepoRoot()
	out, err := list.Output()
	if err != nil || !bytes.Contains(out, []byte("model/refusal")) {
		t.Fatalf("go list gave %s and the error %v", out, err)
	}
	for _, name := range strings.Fields(string(out)) {
		own, isOwn := strings.CutPrefix(name, "github.com/stagger-operator/stagger/")
		allowed := own == "operator/cmd/stagger-proxy" || own == "operator/internal/buildinfo" ||
			own == "operator/internal/model/refusal" || strings.HasPrefix(own, "operator/internal/proxy")
		if isOwn && !allowed || strings.HasPrefix(name, "helm.sh/") || strings.Contains(name, "controller-runtime") {
			t.Errorf("the proxy links %s", name)
		}
	}
}

func TestTheControllersFilesOutliveARestart(t *testing.T) {
	x := parallel(t)
	folder := filepath.Join(x.proxy.StateDir, "serviceaccount")
	before, err := os.ReadFile(filepath.Join(folder, "ca.crt"))
	x.check(err)
	x.get(http.StatusOK, "/version")
	x.restart()
	after, err := os.ReadFile(filepath.Join(folder, "ca.crt"))
	x.check(err)
	if !bytes.Equal(before, after) || !bytes.HasSuffix(after, cluster.Config.CAData) {
		t.Errorf("ca.crt was\n%s\nand is\n%s", before, after)
	}
	target, err := os.Readlink(filepath.Join(folder, "token"))
	x.check(err)
	x.expect("the token's link", []string{target}, "/var/run/stagger/serviceaccount/token")
	x.get(http.StatusOK, "/version")
	if log := x.log(); bytes.Count(log, []byte("\n")) != 2 {
		t.Errorf("want one line for each start, got:\n%s", log)
	}
}

func TestTheClustersCAMayRotate(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	old := rest.CopyConfig(cluster.Config)
	var err error
	old.CAData, _, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	x.check(err)
	x.start(old)
	x.get(http.StatusServiceUnavailable, configMaps)

	x.check(os.WriteFile(x.proxy.CAFile, cluster.Config.CAData, 0o600))
	x.get(http.StatusOK, configMaps)
	if passedOn, _ := os.ReadFile(x.config.CAFile); !bytes.HasSuffix(passedOn, cluster.Config.CAData) {
		t.Error("the controller's ca.crt lacks the new CA")
	}
}

func TestALostAPIServerIsAnErrorAndNoEmptyAnswer(t *testing.T) {
	t.Parallel()
	x := newTenant(t)
	network, relayed := relay.ToCluster(t, cluster.Config)
	x.start(relayed)
	x.get(http.StatusOK, clusterRoles)
	w := x.watch(watchFrom + x.listVersion())

	network.Set(relay.Reset)
	x.expect("events", w.rest())
	for _, path := range []string{configMaps, clusterRoles, watchFrom, "/version?private-query"} {
		x.expect(path, []string{x.get(http.StatusServiceUnavailable, path).Kind}, "Status")
	}
	network.Set(relay.Forward)
	x.get(http.StatusOK, configMaps)
	if log := x.log(); bytes.Contains(log, []byte("private-query")) {
		t.Errorf("the log has a query:\n%s", log)
	}
}

func TestSIGTERMEndsWatchesAndFinishesWrites(t *testing.T) {
	x := parallel(t)
	watches := []*watcher{x.watch(watchFrom + x.listVersion()), x.watch(clusterRoles + "?watch=true"),
		x.watch("/api/v1/namespaces/" + x.b + "/configmaps?watch=true&labelSelector=" + ours)}

	body, rest := io.Pipe()
	sent := make(chan struct{})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteHeaders: func() { close(sent) }})
	write, err := http.NewRequestWithContext(ctx, http.MethodPost,
		x.config.Host+"/api/v1/namespaces/"+x.a+"/configmaps", body)
	x.check(err)
	status := make(chan string, 1)
	go func() {
		response, err := x.http.Do(write)
		if err != nil {
			status <- err.Error()
			return
		}
		response.Body.Close()
		status <- response.Status
	}()
	<-sent
	// This shares the write's connection, so the proxy has seen the write once it has answered.
	x.get(http.StatusOK, "/version")

	stopped := make(chan error, 1)
	go func() { stopped <- x.proxy.Stop() }()
	for _, w := range watches {
		_, _ = io.Copy(io.Discard, w.body)
	}
	x.eventually("the proxy listens no more", func() bool {
		connection, err := net.Dial("tcp", x.proxy.Address)
		return err != nil || connection.Close() != nil
	})
	_, _ = io.WriteString(rest, `{"metadata": {"name": "last"}}`)
	rest.Close()
	x.expect("the write", []string{<-status}, "201 Created")
	if err := <-stopped; err != nil || x.proxy.ExitCode() != 0 {
		t.Errorf("the proxy ended with the code %d and the error %v", x.proxy.ExitCode(), err)
	}
}
