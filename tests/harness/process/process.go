// Package process runs child programs that never outlive their parent.
package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const defaultGracePeriod = 30 * time.Second

// Process is a started program. Its methods may be called from any goroutine, and again.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
	err     error
}

// Start runs cmd in a process group of its own, and appends its output to logPath.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	// The guard leads the group and comes first, so the child is never unguarded.
	guard, err := startGuard("kill -KILL 0")
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.cmd.Process.Pid}
	if err := cmd.Start(); err != nil {
		guard.fire()
		return nil, fmt.Errorf("starting %s: %w", filepath.Base(cmd.Path), err)
	}
	p := &Process{cmd: cmd, logPath: logPath, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		guard.fire()
		close(p.done)
	}()
	return p, nil
}

// Pid is the program's own process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode waits for the end and reports it as a shell does: 128 plus the number of a fatal signal.
func (p *Process) ExitCode() int {
	<-p.done
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop is StopWithin with the grace period that a pod has by default.
func (p *Process) Stop() error { return p.StopWithin(defaultGracePeriod) }

// StopWithin sends SIGTERM, waits for the end, and kills the program after grace.
// It returns an error unless the program exited with 0 or by that SIGTERM.
func (p *Process) StopWithin(grace time.Duration) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Fails only if it has ended already.
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
		return fmt.Errorf("%s did not end within %s of SIGTERM", filepath.Base(p.cmd.Path), grace)
	}
	if p.err != nil && p.ExitCode() != 128+int(syscall.SIGTERM) {
		return fmt.Errorf("%s: %w", filepath.Base(p.cmd.Path), p.err)
	}
	return nil
}

// Freeze halts the program until Thaw, as a paused virtual machine would be.
func (p *Process) Freeze() error { return p.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen program go on.
func (p *Process) Thaw() error { return p.cmd.Process.Signal(syscall.SIGCONT) }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if it has ended already.
	<-p.done
}

// LogTail returns the last few kilobytes of the program's output, for error messages.
func (p *Process) LogTail() string {
	log, err := os.Open(p.logPath)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = log.Close() }()
	_, _ = log.Seek(-4096, io.SeekEnd) // A shorter log is read from its start.
	tail, err := io.ReadAll(log)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(tail))
}
