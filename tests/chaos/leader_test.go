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
func (r *rig) withTwoReplicas(do func(leader *testcluster.Process, takenOver func() bool)) {
	r.operator.stop()
	defer r.operator.start()
	lease := &coordinationv1.Lease{}
	lease.Namespace, lease.Name = testcluster.OperatorNamespace, "stagger-operator"
	r.Must(client.IgnoreNotFound(r.Client.Delete(r.T.Context(), lease)))
	replica := func(name string) *testcluster.Process {
		process, err := startOperator(r.Case, r.proxy.entrance(name), "--leader-elect")
		r.Must(err)
		return process
	}
	leader := replica("leader")
	defer leader.Kill()
	r.AwaitExists(lease)
	first := *lease.Spec.HolderIdentity
	defer replica("standby").Kill()
	do(leader, func() bool { return r.Get(lease) == nil && *lease.Spec.HolderIdentity != first })
}

func (s *storm) awaitTakeover(takenOver func() bool) {
	// Users go on editing, but slowly: nobody answers them until the lease has run out.
	pace := time.NewTicker(time.Second)
	defer pace.Stop()
	s.editUntil("a takeover", func() bool {
		<-pace.C
		return takenOver()
	})
	writes := s.proxy.recordWrites()
	s.editUntil("the new leader's work", func() bool { return len(writes()) >= 20 })
}

func (s *storm) killLeader() {
	s.withTwoReplicas(func(leader *testcluster.Process, takenOver func() bool) {
		s.spring(request.isWrite, func(_ http.ResponseWriter, deliver func()) {
			deliver()
			leader.Kill()
		})
		s.awaitTakeover(takenOver)
	})
}

// freezeLeader halts the leader in the middle of a pass. When it wakes, all that it knows is old.
func (s *storm) freezeLeader() {
	s.withTwoReplicas(func(leader *testcluster.Process, takenOver func() bool) {
		s.spring(request.isWrite, func(w http.ResponseWriter, deliver func()) {
			if err := leader.Freeze(); err != nil {
				s.T.Error(err)
			}
			internalError(w, deliver)
		})
		s.awaitTakeover(takenOver)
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
