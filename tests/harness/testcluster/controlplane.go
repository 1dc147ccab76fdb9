package testcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/stagger-operator/stagger/tests/harness/clustertools"
	"github.com/stagger-operator/stagger/tests/harness/kubeconfig"
	"github.com/stagger-operator/stagger/tests/harness/process"
)

// startTimeout is generous because test packages start their clusters while others compile.
const startTimeout = 3 * time.Minute

var errPortTaken = errors.New("another program took the port")

func (c *Cluster) startControlPlane(ctx context.Context, tools clustertools.Paths) error {
	ports, err := process.FreePorts(3)
	if err != nil {
		return err
	}
	etcdURL := fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	peerURL := fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	if err := c.writeCredentials(ports[2]); err != nil {
		return err
	}

	etcd, err := c.run(tools, "etcd",
		"--data-dir", c.path("etcd"), "--unsafe-no-fsync", "--log-level=warn", "--quota-backend-bytes=8000000000",
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
		"--initial-cluster", "default="+peerURL)
	if err != nil {
		return err
	}
	c.EtcdURL = etcdURL
	authorization, controllers := "RBAC", "*"
	if c.lean {
		// RBAC is never asked, but its default roles exist only where it is named.
		authorization = "AlwaysAllow,RBAC"
		controllers = "deployment,replicaset,statefulset,serviceaccount,clusterrole-aggregation"
	}
	c.runAPIServer = func() (*Process, error) {
		return c.run(tools, "kube-apiserver",
			"--etcd-servers", etcdURL,
			"--bind-address=127.0.0.1", "--secure-port", strconv.Itoa(ports[2]),
			// A loopback address may not be published as an endpoint.
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
			"--tls-cert-file", c.path("tls.crt"), "--tls-private-key-file", c.path("tls.key"),
			"--token-auth-file", c.path("tokens.csv"), "--authorization-mode", authorization,
			"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
			"--service-account-key-file", c.path("sa.key"), "--service-account-signing-key-file", c.path("sa.key"),
			"--service-account-issuer=https://kubernetes.default.svc",
			"--audit-policy-file", c.path("audit-policy.json"), "--audit-log-path", c.path(auditLog),
			"--audit-log-mode=blocking", "--audit-log-maxsize=100000")
	}
	if err := c.startAPIServer(ctx, etcd); err != nil {
		return err
	}

	manager, err := c.run(tools, "kube-controller-manager",
		"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--controllers", controllers,
		"--kube-api-qps=1000", "--kube-api-burst=2000",
		// A busy machine must not make the stand-in node look lost.
		"--node-monitor-grace-period=10m",
		// The default is a system folder, which the controller manager tries to create.
		"--flex-volume-plugin-dir", c.path("volume-plugins"),
		"--service-account-private-key-file", c.path("sa.key"), "--root-ca-file", c.path("tls.crt"))
	if err != nil {
		return err
	}
	return awaitServing(ctx, "the controller manager", []*Process{manager}, func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startAPIServer(ctx context.Context, needed ...*Process) (err error) {
	c.apiServer, err = c.runAPIServer()
	if err != nil {
		return err
	}
	return awaitServing(ctx, "the API server", append(needed, c.apiServer), func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server, and returns once another serves the same data at the same address.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

func (c *Cluster) writeCredentials(port int) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		"tls.crt":           certificate,
		"tls.key":           key,
		"sa.key":            signingKey,
		"tokens.csv":        []byte(token + ",admin,admin,system:masters\n"),
		"audit-policy.json": []byte(auditPolicy),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host:            fmt.Sprintf("https://127.0.0.1:%d", port),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
	}
	c.client, err = kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	c.Kubeconfig = c.path("admin.kubeconfig")
	return kubeconfig.Write(c.Kubeconfig, c.Config, token, "default")
}

// leanMemory bounds the garbage that each program of a lean cluster may keep.
var leanMemory = map[string]string{"etcd": "2GiB", "kube-apiserver": "10GiB", "kube-controller-manager": "3GiB"}

func (c *Cluster) run(tools clustertools.Paths, program string, args ...string) (*Process, error) {
	cmd := exec.Command(tools[program], args...)
	cmd.Env = append(os.Environ(), c.confineToLoopback()...)
	if c.lean {
		cmd.Env = append(cmd.Env, "GOGC=400", "GOMEMLIMIT="+leanMemory[program])
	}
	p, err := process.Start(cmd, c.path(program+".log"))
	if err != nil {
		return nil, err
	}
	// The data is thrown away, and a graceful API server would wait for its watches.
	c.cleanups = append(c.cleanups, p.Kill)
	return p, nil
}

// awaitServing polls check, and gives up at once if one of the processes ends.
func awaitServing(ctx context.Context, what string, processes []*Process, check func(context.Context) error) error {
	var lastErr error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true,
		func(ctx context.Context) (bool, error) {
			for _, p := range processes {
				select {
				case <-p.Done():
					if strings.Contains(p.LogTail(), "address already in use") {
						return false, errPortTaken
					}
					return false, fmt.Errorf("a process exited with code %d", p.ExitCode())
				default:
				}
			}
			lastErr = check(ctx)
			return lastErr == nil, nil
		})
	if err == nil {
		return nil
	}
	var logs strings.Builder
	for _, p := range processes {
		logs.WriteString("\n\n" + p.LogTail())
	}
	return fmt.Errorf("%s did not come up: %w%s", what, errors.Join(err, lastErr), logs.String())
}
