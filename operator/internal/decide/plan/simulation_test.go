package plan_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var histories = flag.Int("histories", 2000, "how many random histories the simulation runs")

const deadline = 10 * time.Minute

func TestRandomHistories(t *testing.T) {
	var ran, halts, rollbacks atomic.Int64
	t.Cleanup(func() {
		if ran.Load() >= 100 && (halts.Load() == 0 || rollbacks.Load() == 0) {
			t.Errorf("%d halts and %d rollbacks: the histories are too tame to show anything", halts.Load(), rollbacks.Load())
		}
	})
	for seed := range *histories {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, uint64(seed))
			for range 150 {
				w.randomStep()
			}
			ran.Add(1)
			halts.Add(int64(len(w.record().Halts)))
			for _, tenant := range w.tenants {
				rollbacks.Add(int64(len(tenant.record.Failures)))
			}
			w.settle()
			w.mendEverything()
			w.settle()
			for _, tenant := range w.tenants {
				if tenant.pod == nil || tenant.pod.revision.Subjects() != (record.Subjects{Version: w.versions[len(w.versions)-1], Settings: w.settings}) {
					w.fail("%s never got the last release: %+v", tenant.name(), tenant.context.Status)
				}
			}
		})
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		versions: []string{"1.0.0"}, settings: "cfg-0", flaws: map[string]flaw{}, records: []*record.Class{{}}, board: map[string]rollout.Member{},
	}
	spec := &v1alpha1.Rollout{MaxConcurrent: new(intstr.FromInt(1 + w.random.IntN(2))), MaxFailures: w.random.Int32N(3) / 2}
	for i := range w.random.IntN(3) {
		spec.Waves = append(spec.Waves, v1alpha1.Wave{
			Name: fmt.Sprint("wave", i), Namespaces: []string{fmt.Sprintf("w%d-*", i)}, Soak: pick[v1alpha1.Duration](w, "", "5m", "5m"),
			Approval: pick(w, v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalManual),
		})
	}
	w.class = &v1alpha1.ControllerClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}, Spec: v1alpha1.ControllerClassSpec{Rollout: spec, TenantValues: []string{"MODE"}}}
	var names []string
	for i := range 2 + w.random.IntN(3) {
		names = append(names, fmt.Sprintf("w%d-%d", w.random.IntN(3), i))
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		w.tenants = append(w.tenants, &tenant{
			context: &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "class", Generation: 1}},
			healthy: map[string]time.Duration{}, takes: map[string]int{},
		})
	}
	w.settle()
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) randomStep() {
	t := pick(w, w.tenants...)
	switch n := w.random.IntN(100); {
	case n < 22:
		w.pass(t, pick(w, -1, -1, 0, 1, 2, 3))
	case n < 37:
		w.kubernetes(t)
	case n < 52:
		w.deliver(t)
	case n < 67:
		t.seen += w.random.IntN(len(w.records) - t.seen)
	case n < 82:
		w.decide()
	case n < 88:
		w.elapse(pick(w, time.Minute, 5*time.Minute, deadline))
	case n < 89:
		// Kubernetes goes on while the operator is down.
		for _, t := range w.tenants {
			for range 4 {
				w.kubernetes(t)
			}
		}
		w.advance(pick(w, 0, 0, 3*deadline))
		w.leadingSince = w.now
		w.note("the operator restarts")
		clear(w.board)
		for _, t := range w.tenants {
			t.unsent, t.seen = nil, len(w.records)-1
		}
	case n < 95:
		w.adminEdits()
	default:
		w.tenantEdits(t)
	}
}

// asked notes an edit, after which a revision may be taken again.
func (w *world) asked(format string, args ...any) {
	w.note(format, args...)
	for _, t := range w.tenants {
		clear(t.takes)
	}
}

func (w *world) release(flaw flaw) {
	version := fmt.Sprintf("1.%d.0", len(w.versions))
	w.versions, w.flaws[version] = append(slices.Clip(w.versions), version), flaw
	w.asked("admin releases %s with flaw %d", version, flaw)
}

func (w *world) changeSettings(flaw flaw) {
	w.settings = fmt.Sprint("cfg-", len(w.log))
	w.flaws[w.settings] = flaw
	w.asked("admin sets %s with flaw %d", w.settings, flaw)
}

func (w *world) approve(wave, subject string) {
	w.class.Spec.Rollout.Approved = append(w.class.Spec.Rollout.Approved, v1alpha1.Approval{Wave: wave, Version: subject})
	w.asked("admin approves %s for %s", subject, wave)
}

func (w *world) adminEdits() {
	switch w.random.IntN(8) {
	case 0, 1, 2:
		w.release(pick(w, sound, sound, neverReady, crashes))
	case 3:
		w.changeSettings(pick(w, sound, sound, sound, neverReady))
	case 4, 5:
		w.approve(pick(w, policy.Waves(w.class)...).Name, pick(w, w.versions[len(w.versions)-1], w.settings))
	case 6:
		w.class.Spec.Rollout.Hold = !w.class.Spec.Rollout.Hold && w.random.IntN(2) == 0
		w.asked("admin sets hold to %v", w.class.Spec.Rollout.Hold)
	default:
		w.class.Annotations = map[string]string{v1alpha1.RetryAnnotation: fmt.Sprint(len(w.log))}
		w.asked("admin retries")
	}
}

func (w *world) tenantEdits(t *tenant) {
	t.edit(func(c *v1alpha1.Context) {
		switch w.random.IntN(7) {
		case 0:
			c.Spec.Version = pick(w, "", "", "9.9.9", "~1.0", pick(w, w.versions...), pick(w, w.versions...))
		case 1, 2:
			c.Spec.Paused = !c.Spec.Paused
		case 3:
			// Two tenants whose values fail on one version are evidence against it, so only one has any.
			if t == w.tenants[0] {
				c.Spec.Values = pick(w, nil, map[string]string{"MODE": "poison"}, map[string]string{"MODE": "fine"})
			}
		case 4:
			c.Spec.Windows = pick(w, nil, []v1alpha1.Window{{Kind: "deny", Blocks: "Upgrades", Start: "2020-01-01T00:00:00Z"}})
		case 5:
			t.overQuota = !t.overQuota
			return
		default:
			c.Annotations = map[string]string{v1alpha1.ReconcileAnnotation: fmt.Sprint(len(w.log))}
			return
		}
		c.Generation++
	})
	w.asked("%s edits: %+v, %v, over quota %v", t.name(), t.context.Spec, t.context.Annotations, t.overQuota)
}

// settle runs without faults or edits until nothing is written any more, and checks that every
// Context is then where it belongs or says what it waits for.
func (w *world) settle() {
	for round, quiet := 0, 0; quiet < 3; round++ {
		if round > 100 {
			w.fail("it never settles")
		}
		writes := w.writes
		for _, t := range w.tenants {
			w.deliver(t)
		}
		w.decide()
		for _, t := range w.tenants {
			t.seen = len(w.records) - 1
		}
		if w.elapse(deadline); w.writes == writes {
			quiet++
		} else {
			quiet = 0
		}
	}
	if grants := w.record().Grants; len(grants) > 0 {
		w.fail("slots are held for ever: %v", grants)
	}
	for _, t := range w.tenants {
		status := t.context.Status
		current := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate)
		switch {
		case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling):
			w.fail("%s is on its way for ever: %+v", t.name(), status)
		case current.Status == metav1.ConditionTrue && status.CurrentVersion != status.TargetVersion:
			w.fail("%s says that it is up to date: %+v", t.name(), status)
		case current.Message == "" || current.Reason == v1alpha1.ReasonWaitingForSlot || current.Reason == v1alpha1.ReasonWaitingForClass:
			w.fail("%s does not say what it really waits for: %+v", t.name(), status)
		}
	}
}

// mendEverything is the admin's way out of any history: sound settings, then a sound version.
func (w *world) mendEverything() {
	for _, t := range w.tenants {
		t.overQuota = false
		t.edit(func(c *v1alpha1.Context) { c.Spec, c.Generation = v1alpha1.ContextSpec{}, c.Generation+1 })
	}
	w.class.Spec.Rollout.Hold = false
	w.changeSettings(sound)
	w.release(sound)
	for _, wave := range policy.Waves(w.class) {
		if wave.Approval == v1alpha1.ApprovalManual {
			w.approve(wave.Name, w.settings)
			w.approve(wave.Name, w.versions[len(w.versions)-1])
		}
	}
}
