// Package clustertools finds or installs the pinned etcd and Kubernetes programs.
package clustertools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// VersionVariable names the environment variable that chooses another Kubernetes version.
	VersionVariable = "STAGGER_KUBERNETES_VERSION"

	defaultKubernetesVersion = "1.34.3"
	// Distributions still ship etcd 3.4, which lacks the progress requests that the API
	// server's watches need. So etcd is always built, and never taken from PATH.
	etcdVersion = "v3.6.17"
)

var exactVersion = regexp.MustCompile(`^1\.\d+\.\d+$`)

// Paths maps the name of a program to its file.
type Paths map[string]string

// Find returns etcd, kubectl and the named Kubernetes servers, and installs what is missing
// into the user's cache. Several processes may call it at once.
func Find(ctx context.Context, servers ...string) (Paths, error) {
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(c.dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another installation into %s: %w", c.dir, err)
	}
	defer func() { _ = lock.Unlock() }()

	paths, found := onPath(ctx, c.version, servers)
	if !found {
		programs := append([]string{"kubectl"}, servers...)
		if err := c.installKubernetes(ctx, c.missing(programs)); err != nil {
			return nil, err
		}
		paths = c.paths(programs)
	}
	if len(c.missing([]string{"etcd"})) > 0 {
		if err := c.install(ctx, "building etcd "+etcdVersion, buildEtcd, []string{"etcd"}); err != nil {
			return nil, err
		}
	}
	maps.Copy(paths, c.paths([]string{"etcd"}))
	return paths, nil
}

// onPath succeeds only if every server is there at the right version.
func onPath(ctx context.Context, version string, servers []string) (Paths, bool) {
	paths := Paths{}
	candidates := []string{"kubectl"}
	for _, server := range servers {
		path, err := exec.LookPath(server)
		if err != nil {
			return nil, false
		}
		out, err := exec.CommandContext(ctx, path, "--version").Output()
		if err != nil || !slices.Contains(strings.Fields(string(out)), "v"+version) {
			return nil, false
		}
		paths[server] = path
		// The first kubectl on PATH is often another cluster's; one beside a server matches it.
		candidates = slices.Insert(candidates, 0, filepath.Join(filepath.Dir(path), "kubectl"))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			paths["kubectl"] = path
			return paths, true
		}
	}
	return nil, false
}

type cache struct{ dir, version string }

func openCache() (cache, error) {
	version := strings.TrimPrefix(os.Getenv(VersionVariable), "v")
	if version == "" {
		version = defaultKubernetesVersion
	}
	if !exactVersion.MatchString(version) {
		return cache{}, fmt.Errorf("%s=%q: want a version such as %s",
			VersionVariable, version, defaultKubernetesVersion)
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return cache{}, err
	}
	c := cache{dir: filepath.Join(root, "stagger-k8s-"+version), version: version}
	return c, os.MkdirAll(filepath.Join(c.dir, "bin"), 0o750)
}

func (c cache) paths(programs []string) Paths {
	paths := Paths{}
	for _, program := range programs {
		paths[program] = filepath.Join(c.dir, "bin", program)
	}
	return paths
}

func (c cache) missing(programs []string) []string {
	paths := c.paths(programs)
	return slices.DeleteFunc(slices.Clone(programs), func(program string) bool {
		_, err := os.Stat(paths[program])
		return err == nil
	})
}

func (c cache) installKubernetes(ctx context.Context, programs []string) error {
	if len(programs) == 0 {
		return nil
	}
	condaErr := c.install(ctx, "fetching Kubernetes "+c.version+" from conda-forge", fetchFromConda, programs)
	if condaErr == nil {
		return nil
	}
	buildErr := c.install(ctx, "building Kubernetes "+c.version+" from Go modules", buildKubernetes, programs)
	if buildErr == nil {
		return nil
	}
	return fmt.Errorf("cannot get %s at version %s; put them on PATH or install micromamba:\n%w",
		strings.Join(programs, ", "), c.version, errors.Join(condaErr, buildErr))
}

// An installer leaves the programs in workDir/bin.
type installer func(ctx context.Context, workDir, kubernetesVersion string, programs []string) error

// install moves programs into the cache only when they are whole, so an interrupted run spoils nothing.
func (c cache) install(ctx context.Context, what string, run installer, programs []string) error {
	fmt.Fprintf(os.Stderr, "%s into %s (first run only)\n", what, c.dir)
	workDir := filepath.Join(c.dir, "work")
	if err := os.RemoveAll(workDir); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(workDir) }()
	if err := run(ctx, workDir, c.version, programs); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	for program, path := range c.paths(programs) {
		if err := os.Rename(filepath.Join(workDir, "bin", program), path); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	return nil
}
