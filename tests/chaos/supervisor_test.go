package chaos_test

import (
	"net/http"
	"sync"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func startOperator(c *scenario.Case, kubeconfig string, flags ...string) (*testcluster.Process, error) {
	return testcluster.StartProcess(c.OperatorLog(), operatorBinary, append([]string{
		"--kubeconfig", kubeconfig, "--channels", c.Channels, "--metrics-bind-address", "0",
		"--health-probe-bind-address", "0", "--leader-elect=false", "--metrics-secure=false",
	}, flags...)...)
}

// supervisor keeps one operator without a lease, so that another can follow a kill at once.
type supervisor struct {
	c          *scenario.Case
	kubeconfig string

	mu      sync.Mutex
	process *testcluster.Process
}

func supervise(c *scenario.Case, kubeconfig string) *supervisor {
	s := &supervisor{c: c, kubeconfig: kubeconfig}
	s.start()
	c.T.Cleanup(s.stop)
	return s
}

func (s *supervisor) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startLocked()
}

func (s *supervisor) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.killLocked()
}

// restart sends SIGKILL and starts another. It leaves a stopped operator stopped.
func (s *supervisor) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.killLocked()
		s.startLocked()
	}
}

func (s *supervisor) startLocked() {
	metricsFlag, err := s.c.MetricsFlag()
	if err == nil {
		s.process, err = startOperator(s.c, s.kubeconfig, metricsFlag)
	}
	if err != nil {
		s.c.T.Error(err)
	}
}

func (s *supervisor) killLocked() {
	if s.process == nil {
		return
	}
	select {
	case <-s.process.Done():
		s.c.T.Errorf("the operator ended by itself:\n%s", s.process.LogTail())
	default:
		s.process.Kill()
	}
	s.process = nil
}

func (s *supervisor) killBefore(http.ResponseWriter, func()) { s.restart() }

func (s *supervisor) killAfter(_ http.ResponseWriter, deliver func()) {
	deliver()
	s.restart()
}
