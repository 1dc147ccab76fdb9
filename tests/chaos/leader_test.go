package chaos_test

import (
	"errors"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

// withTwoReplicas replaces the operator by a leader and a standby for the time of do.
func (s *storm) withTwoReplicas(do func(leader *testcluster.Process, awaitTakeover func())) {
	s.operator.stop()
	defer s.operator.start()
	lease := &coordinationv1.Lease{}
	lease.Namespace, lease.Name = testcluster.OperatorNamespace, "stagger-operator"
	s.Must(client.IgnoreNotFound(s.Client.Delete(s.T.Context(), lease)))
	replica := func(name string) *testcluster.Process {
		process, err := startOperator(s.Case, s.proxy.entrance(name), "--leader-elect")
		s.Must(err)
		return process
	}
	leader := replica("leader")
	defer leader.Kill()
	s.AwaitExists(lease)
	first := *lease.Spec.HolderIdentity
	defer replica("standby").Kill()

	do(leader, func() {
		// Users go on editing, but slowly: nobody answers them until the lease has run out.
		pace := time.NewTicker(time.Second)
		defer pace.Stop()
		s.editUntil("a takeover", func() bool {
			<-pace.C
			return s.Get(lease) == nil && *lease.Spec.HolderIdentity != first
		})
		writes := s.proxy.recordWrites()
		s.editUntil("the new leader's work", func() bool { return len(writes()) >= 20 })
	})
}

func (s *storm) killLeader() {
	s.withTwoReplicas(func(leader *testcluster.Process, awaitTakeover func()) {
		s.spring(request.isWrite, func(_ http.ResponseWriter, deliver func()) {
			deliver()
			leader.Kill()
		})
		awaitTakeover()
	})
}

// freezeLeader halts the leader in the middle of a pass. When it wakes, all that it knows is old.
func (s *storm) freezeLeader() {
	s.withTwoReplicas(func(leader *testcluster.Process, awaitTakeover func()) {
		s.spring(request.isWrite, func(w http.ResponseWriter, deliver func()) {
			if err := leader.Freeze(); err != nil {
				s.T.Error(err)
			}
			internalError(w, deliver)
		})
		awaitTakeover()
		writes := s.proxy.recordWrites()
		s.Must(leader.Thaw())
		s.Eventually(func() error {
			select {
			case <-leader.Done():
				return nil
			default:
				return errors.New("the former leader still runs")
			}
		})
		var late []request
		for _, write := range writes() {
			if write.entrance == "leader" {
				late = append(late, write)
			}
		}
		if len(late) > 0 {
			s.T.Errorf("the former leader made %d writes beside the new one, first %s", len(late), late[0])
		}
	})
}
