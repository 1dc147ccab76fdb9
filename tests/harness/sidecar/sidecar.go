// Package sidecar runs the real stagger-proxy as the kubelet would, but as a process on this machine.
package sidecar

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/stagger-operator/stagger/tests/harness/process"
)

// Package is the program, for testcluster.Build.
const Package = "./operator/cmd/stagger-proxy"

// Proxy is a running stagger-proxy.
type Proxy struct {
	*process.Process
	// Address is where it listens.
	Address string
	// StateDir, CAFile and LogFile are kept across restarts.
	StateDir, CAFile, LogFile string

	binary    string
	args, env []string
}

// Start runs binary in front of server, with its files in dir. It returns once the proxy listens.
func Start(ctx context.Context, binary, dir string, server *rest.Config, args ...string) (*Proxy, error) {
	target, err := url.Parse(server.Host)
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Address:  net.JoinHostPort(loopback(), fmt.Sprint(ports[0])),
		StateDir: filepath.Join(dir, "state"), CAFile: filepath.Join(dir, "ca.crt"), LogFile: filepath.Join(dir, "log"),
		binary: binary,
		env:    []string{"KUBERNETES_SERVICE_HOST=" + target.Hostname(), "KUBERNETES_SERVICE_PORT=" + target.Port()},
	}
	p.args = append([]string{"--listen=" + p.Address, "--state-dir=" + p.StateDir, "--ca-file=" + p.CAFile}, args...)
	if err := os.WriteFile(p.CAFile, server.CAData, 0o600); err != nil {
		return nil, err
	}
	return p, p.start(ctx)
}

// loopback prefers an address at which no other test's connection can take the port while the proxy restarts.
// macOS has only 127.0.0.1.
func loopback() string {
	listener, err := net.Listen("tcp4", "127.0.0.77:0")
	if err != nil {
		return "127.0.0.1"
	}
	defer listener.Close()
	return "127.0.0.77"
}

// Restart kills the proxy, and returns once another listens in its place.
func (p *Proxy) Restart(ctx context.Context) error {
	p.Kill()
	return p.start(ctx)
}

// Config is that of a controller beside the proxy. It has no client-side rate limit.
func (p *Proxy) Config(token string) *rest.Config {
	return &rest.Config{
		Host: "https://" + p.Address, BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(p.StateDir, "serviceaccount", "ca.crt")},
	}
}

func (p *Proxy) start(ctx context.Context) (err error) {
	cmd := exec.Command(p.binary, p.args...)
	cmd.Env = append(os.Environ(), p.env...)
	p.Process, err = process.Start(cmd, p.LogFile)
	if err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, p.binary, "wait", "--listen="+p.Address).CombinedOutput(); err != nil {
		p.Kill()
		return fmt.Errorf("waiting for the proxy: %w: %s\n%s", err, out, p.LogTail())
	}
	return nil
}
