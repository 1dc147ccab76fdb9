package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A guard is a shell that runs a script once its input closes. The kernel closes that
// input however this process ends, and unlike a parent-death signal this works on macOS too.
type guard struct {
	cmd   *exec.Cmd
	input io.Closer
}

func startGuard(script string, args ...string) (*guard, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", "read -r _; " + script, "guard"}, args...)...)
	// In a group of its own, Ctrl-C in the terminal does not reach it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a guard: %w", err)
	}
	return &guard{cmd: cmd, input: input}, nil
}

// fire runs the script now and waits for it.
func (g *guard) fire() {
	_ = g.input.Close()
	_ = g.cmd.Wait()
}

// TempDir creates a folder that goes when remove is called, or else when this process ends.
func TempDir(pattern string) (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp("", pattern)
	if err != nil {
		return "", nil, err
	}
	// The second try is for programs that were still writing there as they were killed.
	g, err := startGuard(`rm -rf "$1" || { sleep 1; rm -rf "$1"; }`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return dir, g.fire, nil
}
