package chaos_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// storm is one run of random edits and faults. Its seed decides which, and in what order; how they
// interleave with the operator's work is up to the machine.
type storm struct {
	*rig
	// Edits have a source of their own, since how many it takes to spring a trap varies.
	editDice, faultDice *rand.Rand
	tenants             []string
	released            []string

	edits    int
	traps    []*trap
	injected map[string]int
	// lasting holds the cure of each fault that is still in force, by a name for it.
	lasting map[string]cure
}

type cure struct {
	// dueAt is a number of edits.
	dueAt int
	apply func()
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

func TestRandomEditsUnderFaults(t *testing.T) {
	seed, tenants, rounds := uint64(1), 6, 1
	if long {
		seed, tenants, rounds = rand.Uint64(), 16, 2
	}
	if text := os.Getenv("STAGGER_CHAOS_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("STAGGER_CHAOS_SEED=%d", seed)
	s := &storm{
		rig: newRig(t, "storm"), editDice: rand.New(rand.NewPCG(seed, 1)), faultDice: rand.New(rand.NewPCG(seed, 2)),
		injected: map[string]int{}, lasting: map[string]cure{},
	}
	t.Cleanup(func() { s.Must(operatorClock.set(0)) })
	s.populate(tenants)
	defer s.summarize()

	for round := range rounds {
		for i, fault := range s.deal() {
			fault.inject(s)
			s.injected[fault.name]++
			if i%100 == 99 {
				t.Logf("round %d: %d faults", round+1, i+1)
			}
		}
		s.calm()
		if broken := s.observer.violations(); len(broken) > 0 {
			t.FailNow() // the rig prints them
		}
		t.Logf("round %d converged after %d edits", round+1, s.edits)
	}
	s.expectQuiet()
}

func (s *storm) newest() string { return s.released[len(s.released)-1] }

func (s *storm) populate(tenants int) {
	s.publish(brokenVersion, Broken)
	s.publish(forbiddenVersion, Workload{})
	s.release()
	s.setClass(false)
	s.Apply(`{apiVersion: stagger.dev/v1alpha1, kind: ClusterReconcileWindow, metadata: {name: CLASS},
  spec: {windows: [{kind: deny, start: "2020-01-01T00:00:00Z"}], appliesTo: {namespaces: [CLASS-closed]}}}`)
	for n := range tenants {
		namespace := s.Tenant(fmt.Sprintf("t%02d", n), "")
		s.tenants = append(s.tenants, namespace)
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: CLASS, namespace: " + namespace + ", labels: {" +
			usersLabel + ": x, stagger.dev/context: CLASS, stagger.dev/namespace: " + namespace + "}}}")
	}
	bystander := s.Tenant("bystander", "version: "+firstVersion)
	// Nobody edits this one either, so only the operator's own look at the clock can stop and start it.
	s.Tenant("timed", `windows: [{kind: deny, start: "`+tonight+`"}]`)
	s.Tenant(contested, "version: "+firstVersion)
	s.converge(firstVersion)
	s.release()
	s.converge(s.newest())

	s.observer.with(func() {
		s.observer.tenant(bystander).untouched = true
		s.observer.tenant("storm-closed").closed = true
	})
	s.tenants = append(s.tenants, s.Tenant("closed", ""))
}

// deal gives one round's faults in random order.
func (s *storm) deal() (hand []fault) {
	for _, f := range faults {
		count := f.short
		if long {
			count = f.long
		}
		hand = append(hand, slices.Repeat([]fault{f}, count)...)
	}
	s.faultDice.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	return hand
}

// editUntil keeps users at work until the condition holds.
func (s *storm) editUntil(what string, done func() bool) {
	s.T.Helper()
	s.Eventually(func() error {
		s.edit()
		if !done() {
			return fmt.Errorf("not yet: %s", what)
		}
		return nil
	})
}

// last cures a fault after some more edits, or at the round's end.
func (s *storm) last(name string, apply func()) {
	s.lasting[name] = cure{s.edits + 3 + s.faultDice.IntN(20), apply}
}

func (s *storm) cure(name string) {
	if c, lasts := s.lasting[name]; lasts {
		delete(s.lasting, name)
		c.apply()
	}
}

func (s *storm) cureWhatIsDue(edits int) {
	for _, name := range slices.Sorted(maps.Keys(s.lasting)) {
		if s.lasting[name].dueAt <= edits {
			s.cure(name)
		}
	}
}

// calm ends every fault and waits for convergence: for the stops first, with the source gone.
func (s *storm) calm() {
	s.awaitTraps(0)
	s.cureWhatIsDue(math.MaxInt)
	s.loseSource()
	s.converge(s.newest(), 3)
	s.cureWhatIsDue(math.MaxInt)
	s.Eventually(func() error {
		s.retryWhatThePolicyRefused()
		s.releaseStrandedLedgers()
		return s.unconverged(s.newest())
	})
	// The class reports a conflict for a while after it has ended.
	s.AwaitClass(Is(api.ConditionStalled, false, ""))
}

// retryWhatThePolicyRefused does as status asks: a swap that was rolled back waits for a person.
func (s *storm) retryWhatThePolicyRefused() {
	var contexts api.ContextList
	s.Must(s.Client.List(s.T.Context(), &contexts, client.MatchingFields{"metadata.name": s.Name}))
	for _, c := range contexts.Items {
		rolledBack := Stalled(api.ReasonRolledBack, policyRefusal)(State{Conditions: c.Status.Conditions})
		if rolledBack && c.Status.LastHandledReconcile == c.Annotations[api.ReconcileAnnotation] {
			s.Patch(&c, fmt.Sprintf("metadata: {annotations: {%s: %q}}", api.ReconcileAnnotation, c.ResourceVersion))
		}
	}
}

// expectQuiet restarts the operator, and wants no write about the class until it has been through everything.
func (s *storm) expectQuiet() {
	// The last release's webhooks are tested for two more minutes, whose end is written to the record.
	s.Must(operatorClock.set(operatorClock.ahead() + 3*time.Minute))
	// A class's status may follow its Contexts' by five seconds, and says nothing of being final.
	writes, since := s.proxy.recordWrites(), time.Now()
	s.Eventually(func() error {
		if len(writes()) > 0 {
			writes, since = s.proxy.recordWrites(), time.Now()
		}
		if time.Since(since) < 10*time.Second {
			return errors.New("the operator does not come to rest")
		}
		return nil
	})
	s.observer.with(func() { s.observer.quiet = true })
	s.operator.restart()
	marker := newCase(s.T, "marker")
	marker.Release(firstVersion)
	marker.SetClass("")
	marker.Await(marker.Tenant("a", ""), Runs(firstVersion))
	// The observer cannot see a write that changes nothing.
	for _, write := range writes() {
		if write.mentions(s.Name) {
			s.T.Errorf("promise 8: %s", write)
		}
	}
}

func (s *storm) summarize() {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(s.injected)) {
		s.T.Logf("%5d %s", s.injected[name], name)
		total += s.injected[name]
	}
	s.T.Logf("%d faults, %d edits, %d releases", total, s.edits, len(s.released))
}
