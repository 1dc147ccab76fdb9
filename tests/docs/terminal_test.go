package docs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stagger-operator/stagger/tests/harness/process"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// These are long enough for a busy machine, and the second for one that has still to build the programs.
const (
	patience      = 2 * time.Minute
	startPatience = 15 * time.Minute
)

// A terminal runs commands as a reader's shell would.
type terminal struct {
	dir string
	env []string
	// pasted is the export line, which comes before every command.
	pasted string
}

// newTerminal opens one in the root of the checkout. It knows no cluster until a line is pasted, so
// that a faulty line cannot send a page's commands to the developer's own.
func newTerminal(t *testing.T, env ...string) terminal {
	t.Helper()
	// Two makes at once must find the program built, or one would replace it while the other starts it.
	if _, err := testcluster.Build(t.Context(), "./tests/demo"); err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	return terminal{dir: testcluster.RepoRoot(), env: slices.Concat(os.Environ(), env, []string{
		"KUBECONFIG=" + filepath.Join(home, "absent"), "KUBECACHEDIR=" + home, "KUBERC=off",
		"KUBERNETES_SERVICE_HOST=",
	})}
}

func (term terminal) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", term.pasted+"\n"+script)
	cmd.Dir, cmd.Env = term.dir, term.env
	return cmd
}

func (term terminal) run(t *testing.T, script string) (string, error) {
	out, err := term.command(t.Context(), script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s\nfailed: %w\n%s", script, err, out)
	}
	return string(out), err
}

func (term terminal) mustRun(t *testing.T, script string) string {
	t.Helper()
	out, err := term.run(t, script)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// A job is a command that keeps its terminal busy.
type job struct {
	*process.Process
	log string
}

func (term terminal) start(t *testing.T, command string) job {
	t.Helper()
	log := filepath.Join(t.TempDir(), "output")
	started, err := process.Start(term.command(t.Context(), "exec "+command), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Kill)
	return job{Process: started, log: log}
}

// await gives the first match of a pattern in what the job prints.
func (j job) await(t *testing.T, pattern string) (found string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, startPatience, true,
		func(context.Context) (bool, error) {
			ended := j.ended()
			out, err := os.ReadFile(j.log)
			found = wanted.FindString(string(out))
			return found != "" || ended, err
		})
	if found == "" {
		t.Fatalf("nothing matches %q (%v) in:\n%s", pattern, err, j.LogTail())
	}
	return strings.TrimSpace(found)
}

func (j job) ended() bool {
	select {
	case <-j.Done():
		return true
	default:
		return false
	}
}

// pressCtrlC signals the job's whole process group, as a terminal does, and waits for its end.
func (j job) pressCtrlC(t *testing.T) {
	t.Helper()
	group, err := syscall.Getpgid(j.Pid())
	if err == nil {
		err = syscall.Kill(-group, syscall.SIGINT)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, j.LogTail())
	}
	select {
	case <-j.Done():
	case <-time.After(patience):
		t.Fatalf("it goes on after Ctrl-C:\n%s", j.LogTail())
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 500*time.Millisecond, patience, true,
		func(context.Context) (bool, error) {
			last = check()
			return last == nil, nil
		})
	if err != nil {
		t.Fatalf("waited in vain: %v", last)
	}
}
