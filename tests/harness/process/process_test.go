package process

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func start(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := Start(cmd, filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestStop(t *testing.T) {
	for name, test := range map[string]struct {
		trap     string
		grace    time.Duration
		wantCode int
	}{
		"graceful":        {`trap "exit 0" TERM`, time.Minute, 0},
		"failing":         {`trap "exit 3" TERM`, time.Minute, 3},
		"deaf to SIGTERM": {`trap "" TERM`, 50 * time.Millisecond, 137},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, exec.Command("sh", "-c", test.trap+"; echo up; sleep 600 & wait"))
			eventually(t, "the trap is set", func() bool { return p.LogTail() == "up" })
			err := p.StopWithin(test.grace)
			if code := p.ExitCode(); code != test.wantCode || (err == nil) != (code == 0) {
				t.Errorf("exit code %d and error %v, want exit code %d", code, err, test.wantCode)
			}
		})
	}
}

// The test binary plays the parent and the child too. The child shows that it lives by listening.
func TestMain(m *testing.M) {
	switch os.Getenv("PROCESS_TEST_ROLE") {
	case "parent":
		dir, _, err := TempDir("process-test-")
		if err != nil {
			panic(err)
		}
		child := exec.Command(os.Args[0])
		child.Env = []string{"PROCESS_TEST_ROLE=child"}
		p, err := Start(child, filepath.Join(dir, "log"))
		if err != nil {
			panic(err)
		}
		fmt.Println(dir)
		<-p.Done()
	case "child":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		fmt.Println(listener.Addr())
		for {
			if conn, err := listener.Accept(); err == nil {
				_ = conn.Close()
			}
		}
	default:
		os.Exit(m.Run())
	}
}

func TestKilledParentLeavesNothing(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "PROCESS_TEST_ROLE=parent")
	parent := start(t, cmd)
	var dir string
	childListens := func(address string) bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil
	}
	var address string
	eventually(t, "the child listens", func() bool {
		dir = parent.LogTail()
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		address = strings.TrimSpace(string(log))
		return address != "" && childListens(address)
	})

	parent.Kill()

	eventually(t, "the child is gone", func() bool { return !childListens(address) })
	eventually(t, "the folder is gone", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
}
