package clustertools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

func fetchFromConda(ctx context.Context, workDir, version string, programs []string) error {
	args := []string{
		"create", "--quiet", "--yes", "--prefix", workDir, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server=" + version, "kubernetes-client=" + version,
	}
	if slices.Contains(programs, "kubelet") || slices.Contains(programs, "kube-proxy") {
		args = append(args, "kubernetes-node="+version)
	}
	_, err := output(exec.CommandContext(ctx, "micromamba", args...))
	return err
}

func buildEtcd(ctx context.Context, workDir, _ string, _ []string) error {
	const module = "go.etcd.io/etcd/server/v3"
	if err := writeModule(workDir, "require "+module+" "+etcdVersion+"\n"); err != nil {
		return err
	}
	_, err := runGo(ctx, workDir, "build", "-mod=mod", "-o", "bin/etcd", module)
	return err
}

func buildKubernetes(ctx context.Context, workDir, version string, programs []string) error {
	if err := writeKubernetesModule(ctx, workDir, version); err != nil {
		return err
	}
	// Without these the servers take themselves for v0.0.0.
	stamp := fmt.Sprintf("-X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s",
		"k8s.io/component-base/version", version, strings.Split(version, ".")[1])
	args := []string{"build", "-mod=mod", "-ldflags", stamp, "-o", "bin/"}
	for _, program := range programs {
		args = append(args, "k8s.io/kubernetes/cmd/"+program)
	}
	_, err := runGo(ctx, workDir, args...)
	return err
}

// writeKubernetesModule points each of k8s.io/kubernetes's staging modules, which it
// requires at v0.0.0 and replaces with folders, at its published twin.
func writeKubernetesModule(ctx context.Context, workDir, version string) error {
	if err := writeModule(workDir, ""); err != nil {
		return err
	}
	out, err := runGo(ctx, workDir, "list", "-m", "-json", "k8s.io/kubernetes@v"+version)
	if err != nil {
		return err
	}
	var listed struct{ GoMod string }
	if err := json.Unmarshal(out, &listed); err != nil {
		return err
	}
	text, err := os.ReadFile(listed.GoMod)
	if err != nil {
		return err
	}
	upstream, err := modfile.Parse(listed.GoMod, text, nil)
	if err != nil {
		return err
	}
	var body strings.Builder
	fmt.Fprintf(&body, "require k8s.io/kubernetes v%s\n", version)
	for _, replace := range upstream.Replace {
		if strings.HasPrefix(replace.New.Path, "./staging/") {
			fmt.Fprintf(&body, "replace %[1]s => %[1]s v0%[2]s\n", replace.Old.Path, strings.TrimPrefix(version, "1"))
		}
	}
	return writeModule(workDir, body.String())
}

func writeModule(dir, body string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module tools\n\ngo 1.26.0\n\n"+body), 0o600)
}

func runGo(ctx context.Context, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	return output(cmd)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args[:2], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
