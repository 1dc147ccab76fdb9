package notify

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var chat, sink = record.ReceiverID{Secret: "chat", Format: api.FormatSlack}, record.ReceiverID{
	Secret: "sink",
	Format: api.FormatCloudEvents,
}

// world plays the reconciler and the receivers. Its record goes through JSON at every pass, as in a restart.
type world struct {
	Input
	t   *testing.T
	now time.Time
	// answer gives the result of an attempt. If it is nil, all succeed.
	answer   func(Attempt) Result
	attempts []timed
	dropped  []Attempt
	saves    int
}

type timed struct {
	Result
	at time.Time
}

func newWorld(t *testing.T, receivers ...record.ReceiverID) *world {
	w := &world{t: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.Class, w.ClassRecord = &api.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: "db", Generation: 2}},
		&record.Class{}
	for _, id := range receivers {
		w.add(id)
	}
	return w
}

func (w *world) add(id record.ReceiverID, events ...api.NotificationEvent) {
	w.Class.Spec.Notifications = append(w.Class.Spec.Notifications, api.Notification{
		SecretRef: api.SecretRef{Name: id.Secret},
		Format:    id.Format,
		Events:    events,
	})
}

func (w *world) pass() Decision {
	before := inventory.Hash(w.Input)
	decision := Decide(w.Input, w.now)
	if inventory.Hash(w.Input) != before {
		w.t.Fatal("Decide changed its input")
	}
	if inventory.Hash(decision.Record) != inventory.Hash(w.Record) {
		w.saves++
	}
	data, err := json.Marshal(decision.Record)
	w.Record, w.Results, w.dropped = nil, nil, append(w.dropped, decision.Dropped...)
	err = errors.Join(err, json.Unmarshal(data, &w.Record))
	if err != nil {
		w.t.Fatal(err)
	}
	return decision
}

// run lets time pass, with a pass only when the last decision asked for one.
func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); ; {
		decision := w.pass()
		for _, attempt := range decision.Attempts {
			var result Result
			if w.answer != nil {
				result = w.answer(attempt)
			}
			result.Attempt = attempt
			w.Results, w.attempts = append(w.Results, result), append(w.attempts, timed{result, w.now})
		}
		switch {
		case len(w.Results) > 0:
		case decision.Wake.IsZero() || decision.Wake.After(end):
			w.now = end
			return
		default:
			w.now = decision.Wake
		}
	}
}

func (w *world) delivered(to record.ReceiverID) (messages []record.Message) {
	for _, attempt := range w.attempts {
		if attempt.To == to && attempt.Error == "" {
			messages = append(messages, attempt.Message)
		}
	}
	return messages
}

// expect lets an hour pass, in which the chat must get exactly these titles.
func (w *world) expect(titles ...string) []record.Message {
	w.t.Helper()
	w.attempts = nil
	w.run(time.Hour)
	messages := w.delivered(chat)
	if !slices.EqualFunc(messages, titles, func(m record.Message, title string) bool { return m.Title == title }) {
		w.t.Fatalf("got %+v, want %q", messages, titles)
	}
	return messages
}

func (w *world) halt(version string) {
	w.ClassRecord.Halts = map[string]record.Halt{version: {Message: "it failed in dev", At: w.now}}
}

func (w *world) rollout(version string, state api.RolloutState, needsApproval bool) {
	w.Class.Status.Contexts = 3
	w.Class.Status.Rollouts = []api.RolloutStatus{{
		Version: version,
		Channel: "stable",
		State:   state,
		Waves: []api.WaveStatus{
			{Name: "dev", Total: 1, Updated: 1},
			{Name: "it's prod", Total: 2, NeedsApproval: needsApproval, WaitingFor: "approval"},
		},
	}}
}

func (w *world) classIs(state conditions.State) {
	set := conditions.New(nil, 1, w.now)
	set.State(state)
	w.Class.Status.Conditions = set.List()
}

func rolledBack(namespace, why string) Tenant {
	return Tenant{
		Namespace: namespace, Stall: &metav1.Condition{Reason: api.ReasonRolledBack},
		Record: &record.Context{
			Outcomes: record.Outcomes{{
				Change:  record.Change{Kind: record.ChangeVersion, ID: "1.1.0"},
				Reason:  api.ReasonRolledBack,
				Message: why,
			}},
		},
	}
}

func stalled(namespace, reason, why string) Tenant {
	return Tenant{Namespace: namespace, Stall: &metav1.Condition{Reason: reason, Message: why}}
}

const (
	halted, needsApproval = "The rollout of db version 1.1.0 has halted", "The rollout of db version " +
		"1.1.0 needs approval"
	classStalled = "The class db is stalled"
)

func TestTurningNotificationsOnReplaysNothing(t *testing.T) {
	w := newWorld(t, chat)
	w.halt("0.9.0")
	w.rollout("1.0.0", api.RolloutComplete, false)
	w.Class.Status.Settings = "abc"
	w.classIs(conditions.Stalled(api.ReasonInvalidClass, "no"))
	w.Class.Annotations = map[string]string{api.TestNotificationAnnotation: "long ago"}
	w.Tenants = []Tenant{rolledBack("a", "it crashed"), stalled("b", api.ReasonConflict, "taken")}
	w.expect()
	w.expect()
	if w.saves != 1 {
		t.Errorf("%d saves, want only the first", w.saves)
	}
	w.halt("1.1.0")
	w.expect(halted)
	w.add(sink)
	w.expect()
	if len(w.attempts) > 0 {
		t.Errorf("a further receiver got %+v", w.attempts)
	}
}

func TestANewClassHasNoHistory(t *testing.T) {
	w := newWorld(t, chat)
	w.Class.Generation, w.Class.CreationTimestamp.Time = 1, w.now
	w.classIs(conditions.Stalled(api.ReasonInvalidClass, "no"))
	w.Class.Status.Rollouts = []api.RolloutStatus{{Version: "1.0.0", Channel: "stable", State: api.RolloutComplete}}
	w.expect(classStalled)
}

func TestARolloutIsToldOnceAtEachStep(t *testing.T) {
	w := newWorld(t, chat, chat)
	w.expect()
	w.rollout("1.1.0", api.RolloutProgressing, true)
	got := w.expect(needsApproval)[0].Command
	if got != `kubectl stagger approve db --wave 'it'\''s prod' --version 1.1.0` {
		t.Error(got)
	}
	// After a restart the wave first waits for every Context to be looked at.
	for _, waits := range []bool{false, true} {
		w.rollout("1.1.0", api.RolloutProgressing, waits)
		w.expect()
	}
	w.halt("1.1.0")
	w.classIs(conditions.Stalled(api.ReasonHalted, "halted"))
	first := w.expect(halted)[0]
	w.halt("1.1.0") // retried and halted again between two passes
	second := w.expect(halted)[0]
	if second.ID == first.ID || second.Command != "kubectl stagger retry --class db --version 1.1.0" {
		t.Errorf("%+v follows %+v", second, first)
	}
	w.ClassRecord.Halts = nil
	w.expect(needsApproval)
	w.rollout("1.1.0", api.RolloutComplete, false)
	w.expect("The rollout of db version 1.1.0 is complete")
	// A Context that was paused catches up.
	for _, state := range []api.RolloutState{api.RolloutProgressing, api.RolloutComplete} {
		w.rollout("1.1.0", state, false)
		w.expect()
	}
}

func TestAVersionIsCompleteOnlyOnceSomebodyRunsIt(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	w.rollout("1.1.0", api.RolloutComplete, false)
	w.Class.Status.Rollouts[0].Waves = []api.WaveStatus{{Name: "rest", Total: 3, Skipped: 3}}
	w.expect()
	w.Class.Status.Rollouts[0].Waves = []api.WaveStatus{{Name: "rest", Total: 3, Updated: 1, Skipped: 2}}
	got := w.expect("The rollout of db version 1.1.0 is complete")[0].Why[0]
	if !strings.HasSuffix(got, "1 of 3 namespaces updated, 0 failed and 2 skipped") {
		t.Error(got)
	}
}

func TestAChangeOfSettingsIsCompleteOnceStatusDropsIt(t *testing.T) {
	w := newWorld(t, chat)
	w.rollout("1.0.0", api.RolloutComplete, false)
	w.Class.Status.Settings, w.ClassRecord.Settings = "old",
		[]record.Release{
			{Change: record.Change{Kind: record.ChangeSettings, ID: "old"}},
			{Change: record.Change{Kind: record.ChangeSettings, ID: "new"}},
		}
	w.expect()
	versions := w.Class.Status.Rollouts
	w.Class.Status.Settings = "new"
	for _, rollouts := range [][]api.RolloutStatus{{{Version: "new", State: api.RolloutProgressing}}, nil} {
		w.Class.Status.Rollouts = rollouts
		w.expect()
	}
	w.Class.Status.Rollouts = versions
	w.expect("The rollout of db settings new is complete")
}

func TestAStalledClassIsToldAgainOnlyForSomethingNew(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	refused := conditions.Stalled(api.ReasonCRDChangeRefused, "a field goes")
	w.rollout("1.1.0", api.RolloutRefused, false)
	w.classIs(refused)
	w.expect(classStalled)
	for _, state := range []conditions.State{conditions.Working(api.ReasonRetrying, "a timeout"), refused} {
		w.classIs(state)
		w.expect()
	}
	w.rollout("1.2.0", api.RolloutRefused, false)
	w.expect(classStalled)
	w.classIs(conditions.Ready(api.ReasonReady, ""))
	w.expect()
	w.classIs(refused)
	w.expect(classStalled)
}

func TestARollbackIsToldOnceForEachTry(t *testing.T) {
	const title = "The controller db was rolled back in 1 namespace"
	w := newWorld(t, chat)
	w.expect()
	w.Tenants = []Tenant{rolledBack("a", "it crashed")}
	got := w.expect(title)[0]
	if got.Where != "a" || got.Why[0] != "in a, it crashed" || got.Command != "kubectl stagger explain db -n a" {
		t.Errorf("%+v", got)
	}
	w.Tenants[0].Stall = nil // paused
	w.expect()
	w.Tenants[0].Record.ReconcileToken = "again"
	w.pass()
	w.Tenants = nil // gone before its message is due
	w.expect(title)
}

func TestAThousandRollbacksMakeAHandfulOfMessages(t *testing.T) {
	for _, spread := range []struct {
		steps int
		every time.Duration
		most  int
	}{{1, 0, 1}, {100, time.Second, 3}, {10, 10 * time.Minute, 6}, {200, 30 * time.Second, 7}} {
		w := newWorld(t, chat)
		w.expect()
		for range spread.steps {
			for range 1000 / spread.steps {
				w.Tenants = append(w.Tenants, rolledBack(fmt.Sprintf("team-%03d", len(w.Tenants)), "it crashed"))
			}
			w.run(spread.every)
		}
		w.run(time.Hour)
		messages, sum := w.delivered(chat), 0
		for _, message := range messages {
			sum += message.Count
		}
		t.Logf("%+v: %d messages", spread, len(messages))
		if len(messages) > spread.most || sum != 1000 {
			t.Errorf("%+v: %d messages about %d namespaces", spread, len(messages), sum)
		}
		first := messages[0]
		if spread.steps == 1 && (!strings.HasSuffix(first.Where, "team-009 and 990 more") || len(first.Why) != 1) {
			t.Errorf("%+v", first)
		}
	}
}

func TestAReceiverGetsOnlyItsEvents(t *testing.T) {
	w := newWorld(t, chat)
	w.add(sink, api.NotifyStalled)
	w.expect()
	w.halt("1.1.0")
	w.Tenants = []Tenant{
		stalled("a", api.ReasonConflict, "taken"),
		stalled("b", api.ReasonConflict, "taken"),
		stalled("c", api.ReasonInvalidWindow, "no"),
	}
	w.expect(halted, "The controller db is stalled in 3 namespaces")
	got := w.delivered(sink)
	if len(got) != 1 || !slices.Equal(got[0].Why, []string{"in a, Conflict: taken", "in c, InvalidWindow: no"}) {
		t.Errorf("%+v", got)
	}
}

func TestAFailingReceiverIsTriedLessAndLessAndThenGivenUp(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	w.halt("1.1.0")
	w.answer = func(Attempt) Result { return Result{Error: "down"} }
	w.run(GiveUpAfter - time.Second)
	for i, want := range []time.Duration{2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		a, b := w.attempts[i], w.attempts[i+1]
		if b.at.Sub(a.at).Seconds() != float64(want) || a.Message.ID != b.Message.ID {
			t.Errorf("attempt %d is %+v, and the next %+v", i, a, b)
		}
	}
	status := Status(w.Record)[0]
	if status.Error != "down" || status.Waiting != 1 || status.Note != "" ||
		!status.FailingSince.Time.Equal(w.attempts[0].at) {
		t.Errorf("%+v", status)
	}
	w.run(time.Second)
	if status := Status(w.Record)[0]; status.Waiting != 0 || !strings.Contains(status.Note, "gave up on 1 message") ||
		len(w.dropped) != 1 {
		t.Errorf("%+v", status)
	}
	w.answer, w.Class.Annotations = nil, map[string]string{api.TestNotificationAnnotation: "1"}
	w.expect("This is a test of the notifications of db")
	if status := Status(w.Record)[0]; status !=
		(api.ReceiverStatus{Secret: "chat", Format: api.FormatSlack, LastHandledTest: "1"}) {
		t.Errorf("%+v", status)
	}
}

func TestRetryAfterHoldsBackEvenATest(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	w.halt("1.1.0")
	w.answer = func(Attempt) Result { return Result{Error: "429", RetryAfter: 20 * time.Minute} }
	w.run(time.Minute)
	w.answer, w.Class.Annotations = nil, map[string]string{api.TestNotificationAnnotation: "1"}
	w.run(time.Hour)
	if len(w.attempts) != 2 || w.attempts[1].at.Sub(w.attempts[0].at) != 20*time.Minute ||
		!strings.Contains(Status(w.Record)[0].TestError, "no request before") {
		t.Errorf("%+v\n%+v", w.attempts, Status(w.Record))
	}
}

func TestWhatWaitedWhileTheOperatorWasDownIsStillSent(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	w.halt("1.1.0")
	cutOff := w.pass().Attempts[0]
	w.now = w.now.Add(2 * GiveUpAfter)
	if got := w.expect(halted)[0]; got.ID != cutOff.Message.ID {
		t.Errorf("the id went from %s to %s", cutOff.Message.ID, got.ID)
	}
}

func TestTheRecordIsBounded(t *testing.T) {
	w := newWorld(t, chat)
	w.expect()
	for i := range maxMilestones + 20 {
		w.rollout(fmt.Sprint("1.0.", i), api.RolloutComplete, false)
		w.pass()
	}
	for i := range maxStanding + 1 {
		w.Tenants = append(w.Tenants, stalled(fmt.Sprint("team-", i), api.ReasonConflict, "taken"))
	}
	w.pass()
	r := w.Record
	if len(r.Outbox) != maxOutbox || len(r.Milestones) != maxMilestones || len(r.Standing) != maxStanding ||
		len(w.dropped) != maxMilestones+20-maxOutbox {
		t.Errorf("%d messages, %d milestones, %d standing, %d dropped",
			len(r.Outbox), len(r.Milestones), len(r.Standing), len(w.dropped))
	}
	// The store compresses a record that would not fit otherwise.
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	err := errors.Join(json.NewEncoder(compressor).Encode(w.Record), compressor.Close())
	if err != nil || stored.Len() > 900<<10 {
		t.Errorf("its %d bytes do not fit a ConfigMap: %v", stored.Len(), err)
	}
}

// Whatever fails and whenever the operator restarts, each receiver hears of everything in order, an
// id always stands for the same message, and in the end nothing more is written.
func TestEverythingArrivesUnderRandomFaults(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, chat, sink)
		w.expect()
		w.answer = func(Attempt) Result {
			return []Result{{}, {}, {Error: "down"}, {Error: "429", RetryAfter: time.Minute}}[random.IntN(4)]
		}
		halts := 0
		for step := range 30 {
			if random.IntN(2) == 0 {
				halts++
				w.halt(fmt.Sprint("1.0.", step))
			} else {
				w.Tenants = append(w.Tenants, rolledBack(fmt.Sprint("team-", step), "it crashed"))
			}
			// The receiver takes these, but the operator ends before it can note that.
			for _, attempt := range w.pass().Attempts {
				w.attempts = append(w.attempts, timed{Result: Result{Attempt: attempt}})
			}
			w.run(time.Duration(random.IntN(120)) * time.Second)
		}
		w.run(2 * time.Hour)
		for _, to := range []record.ReceiverID{chat, sink} {
			counts := map[api.NotificationEvent]int{}
			for _, message := range slices.CompactFunc(w.delivered(to),
				func(a, b record.Message) bool { return inventory.Hash(a) == inventory.Hash(b) }) {
				counts[message.Event] += max(1, message.Count)
			}
			if counts[api.NotifyHalted] != halts || counts[api.NotifyRolledBack] != len(w.Tenants) {
				t.Fatalf("seed %d: %s got %v, want %d halts and %d rollbacks", seed, to, counts, halts, len(w.Tenants))
			}
		}
		saves := w.saves
		w.expect()
		if w.saves != saves || !w.pass().Wake.IsZero() {
			t.Fatalf("seed %d: it does not come to rest", seed)
		}
	}
}
