package testcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/stagger-operator/stagger/tests/harness/process"
)

// Process is a program that ends, at the latest, when its parent does.
type Process = process.Process

// StartProcess runs binary and appends its output to logPath.
func StartProcess(logPath, binary string, args ...string) (*Process, error) {
	return process.Start(exec.Command(binary, args...), logPath)
}

// RepoRoot is the checkout that holds the working directory. It panics outside of one.
func RepoRoot() string { return repoRoot() }

var repoRoot = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("testcluster: run this from within the Stagger checkout")
})

// BuildOperator builds the operator and the program beside it that renders charts, and returns the operator's path.
func BuildOperator(ctx context.Context) (string, error) {
	if _, err := Build(ctx, "./operator/cmd/stagger-renderer"); err != nil {
		return "", err
	}
	return Build(ctx, "./operator/cmd/stagger-operator")
}

// Build compiles a main package, such as "./operator/cmd/stagger-operator", into the
// checkout's bin/ and returns the program's path. Several processes may call it at once.
func Build(ctx context.Context, pkg string) (string, error) {
	dir, name := filepath.Join(RepoRoot(), "bin"), filepath.Base(pkg)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "."+name+".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("waiting for another build of %s: %w", name, err)
	}
	defer func() { _ = lock.Unlock() }()

	binary := filepath.Join(dir, name)
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, pkg)
	cmd.Dir = RepoRoot()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}
