package plan_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

var (
	histories = flag.Int("histories", 256, "how many random histories the simulation runs")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first history")
)

func TestRandomHistories(t *testing.T) {
	var ran, halts, rollbacks, wakeUps atomic.Int64
	t.Cleanup(func() {
		if ran.Load() >= 100 && (halts.Load() == 0 || rollbacks.Load() == 0 || wakeUps.Load() == 0) {
			t.Errorf("%d halts, %d rollbacks and %d wake-ups: the histories are too tame to show anything",
				halts.Load(), rollbacks.Load(), wakeUps.Load())
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			w := randomWorld(t, uint64(seed))
			// Each kind of event excuses something, so half of the histories do without it.
			events := eventKinds{
				accidents: seed&1 > 0, tenants: seed&2 > 0, approvals: seed&4 > 0, exclusions: seed&32 > 0,
				faults: seed&64 > 0, otherChanges: seed&128 > 0,
			}
			for range 150 {
				w.randomStep(events)
			}
			ran.Add(1)
			halts.Add(int64(len(w.record().Halts)))
			for _, tenant := range w.tenants {
				rollbacks.Add(int64(len(cmp.Or(tenant.record, &record.Context{}).Outcomes)))
				if tenant.record != nil && tenant.record.LastWakeUp != nil {
					wakeUps.Add(1)
				}
			}
			w.settle()
			w.mendEverything()
			if w.shape.certificate {
				w.elapse(48 * time.Hour) // A renewal may wait for another attempt, or for its next try.
				w.settle()
			}
			for _, tenant := range w.withContext() {
				if (tenant.pod == nil) != tenant.asleep() ||
					tenant.template.Subjects() !=
						(record.Subjects{Version: w.versions[len(w.versions)-1], Settings: w.settings}) {
					w.fail("%s never got the last release: %+v\n%+v", tenant.name, tenant.context.Status, w.rollouts)
				}
				if w.shape.certificate && tenant.template.Renewal.IsZero() {
					w.fail("%s never got a new certificate: %+v", tenant.name, tenant.context.Status)
				}
				if w.shape.login && tenant.login != w.login {
					w.fail("%s never got the class's Secret", tenant.name)
				}
			}
		})
	}
}

func randomWorld(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 1))
	spec := &v1alpha1.Rollout{MaxConcurrent: new(intstr.FromInt(1 + random.IntN(2))), MaxFailures: random.Int32N(3) / 2}
	for i := range random.IntN(3) {
		spec.Waves = append(spec.Waves, v1alpha1.Wave{
			Name:       fmt.Sprint("wave", i),
			Namespaces: []string{fmt.Sprintf("w%d-*", i)},
			Optional:   random.IntN(2) == 0,
			Soak:       pick[v1alpha1.Duration](random, "", "5m", "5m"),
			Approval:   pick(random, v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalManual),
		})
	}
	spec.Checks = &v1alpha1.Checks{}
	if seed&8 > 0 {
		spec.Checks.Prometheus = noErrors()
	}
	if random.IntN(3) == 0 {
		spec.Checks.Probe = thingProbe()
	}
	if seed&256 > 0 {
		spec.FirstSoak = "5m"
	}
	var names []string
	for i := range 2 + random.IntN(3) {
		names = append(names, fmt.Sprintf("w%d-%d", random.IntN(3), i))
	}
	shape := packageShape{
		statefulSet: random.IntN(4) == 0,
		autoscaler:  random.IntN(4) == 0,
		secret:      random.IntN(2) == 0,
		elects:      random.IntN(2) == 0,
		tried:       seed%3 == 0,
		proxied:     seed%5 < 2,
		login:       seed%7 < 2,
		certificate: seed%11 < 3,
	}
	w := newWorldOf(t, seed, shape, spec, names...)
	if seed&16 > 0 {
		w.letSleep(pick(random, v1alpha1.SleepWhenEmpty, v1alpha1.SleepWhenSettled), "")
		for _, tenant := range w.tenants {
			w.editObject(tenant, random.IntN(3) == 0)
		}
	}
	return w
}

func noErrors() *v1alpha1.PrometheusCheck {
	return &v1alpha1.PrometheusCheck{
		URL:     "http://prometheus.test",
		Queries: []v1alpha1.Query{{Name: "errors", Query: "errors", Max: new(intstr.FromInt32(0))}},
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

type eventKinds struct{ accidents, tenants, approvals, exclusions, faults, otherChanges bool }

func (w *world) randomStep(events eventKinds) {
	t := pick(w.random, w.tenants...)
	if w.class.Spec.Sleep != nil && w.random.IntN(8) == 0 {
		w.sleepEvent(t)
	}
	if events.faults && w.random.IntN(8) == 0 {
		w.fault(t)
	}
	if events.otherChanges && w.random.IntN(12) == 0 {
		w.otherChange(t, events.approvals)
	}
	if w.shape.login && w.random.IntN(16) == 0 {
		w.setLogin(w.random.IntN(3) > 0)
	}
	switch n := w.random.IntN(100); {
	case n < 20:
		w.pass(t, pick(w.random, -1, -1, 0, 1, 2, 3))
	case n < 33:
		w.kubernetes(t)
	case n < 46:
		w.deliver(t)
	case n < 59:
		t.seen += w.random.IntN(len(w.records) - t.seen)
	case n < 72:
		w.decide()
	case n < 78:
		w.elapse(pick(w.random, time.Minute, 5*time.Minute, deadline))
	case n < 83:
		for range 1 + w.random.IntN(6) {
			w.step(pick(w.random, 0, time.Minute, 5*time.Minute))
		}
	case n < 84:
		w.restart(pick(w.random, 0, 0, 3*deadline))
	case n < 86 && events.exclusions:
		w.allow(pick(w.random, "", "!="+pick(w.random, w.versions...), "!="+pick(w.random, w.versions...),
			">="+pick(w.random, w.versions...)))
	case n < 91:
		w.adminEdits(events.approvals)
	case n < 97 && events.tenants:
		w.tenantEdits(t)
	case n >= 97 && events.accidents:
		w.accident(t)
	}
}

func (w *world) adminEdits(approves bool) {
	switch newest := w.versions[len(w.versions)-1]; w.random.IntN(11) {
	case 0, 1, 2:
		w.release(pick(w.random, sound, sound, sound, needsPatch, needsPatch, neverReady, crashes, isEvicted,
			breaksObjects, failsQuery, failsNewWork, neverLeads))
	case 3, 4:
		w.changeSettings(pick(w.random, sound, sound, sound, sound, neverReady, unschedulable), w.random.IntN(3) > 0)
	case 5, 6:
		w.useSettings(pick(w.random, w.stored...))
	case 7, 8:
		if approves {
			w.approve(pick(w.random, w.waves()...).Name, pick(w.random, newest, w.settings))
		}
	case 9:
		w.setHold(!w.class.Spec.Rollout.Hold && w.random.IntN(2) == 0)
	default:
		w.retry(pick(w.random, "", "", newest, w.settings))
	}
}

// otherChange is what an admin changes besides versions and settings.
func (w *world) otherChange(t *tenant, approves bool) {
	switch w.random.IntN(8) {
	case 0, 1:
		w.setSize(t, pick(w.random, "", "big", "big", "invalid", "poison"))
	case 2:
		size := pick(w.random, "", "big", "poison")
		for _, t := range w.tenants {
			w.setSize(t, size)
		}
	case 3, 4:
		w.setIgnoreRule(len(w.class.Spec.Ignore) == 0)
	case 5:
		w.allowValues(pick(w.random, nil, []string{"MODE"})...)
	case 6:
		w.class.Spec.NamespaceLabels = map[string]string{"edit": fmt.Sprint(len(w.log))}
		w.editClass("admin labels the copies' namespaces")
	default:
		if approves && len(w.rollouts) > 0 {
			w.approve(pick(w.random, w.waves()...).Name, pick(w.random, w.rollouts...).Version)
		}
	}
}

// fault is something that goes wrong in the cluster for a while, and that no version is to blame for.
func (w *world) fault(t *tenant) {
	switch w.random.IntN(14) {
	case 0, 1, 2:
		w.evict(t)
	case 3:
		w.killNode(t)
	case 4:
		t.ghost = nil
		w.note("%s: no dead node is left", t.name)
	case 5:
		w.rebootNode(t)
	case 6, 7:
		t.renders = pick(w.random, noFault, slow, noRoom)
		w.note("%s: renders have the fault %d", t.name, t.renders)
	case 8:
		w.renders = pick(w.random, noFault, noFault, slow, noRoom)
		w.note("class: renders have the fault %d", w.renders)
	case 9:
		w.missing = pick(w.random, "", "", pick(w.random, w.versions...))
		w.note("the package %q is missing", w.missing)
	case 10:
		t.refusesLabels = !t.refusesLabels
		w.note("%s: labels are refused: %t", t.name, t.refusesLabels)
	default:
		w.checkPresentWork()
	}
}

func (w *world) tenantEdits(t *tenant) {
	if t.context == nil || t.orphan {
		w.createContext(t)
		return
	}
	switch w.random.IntN(18) {
	case 12, 13:
		w.rotateSecret(t)
	case 14:
		w.breakWindows(t, len(t.context.Spec.WindowRefs) == 0)
	case 15:
		w.orphanContext(t)
	case 16, 17:
		// Even a pod that is ending can add one.
		t.object.finalizer = t.pod != nil && (t.object.finalizer || t.record != nil)
		w.note("%s: the object has a finalizer: %t", t.name, t.object.finalizer)
	case 9, 10, 11:
		w.sabotage(t, !t.object.sabotaged)
	case 0:
		w.editSpec(t, func(spec *v1alpha1.ContextSpec) {
			spec.Version = pick(w.random, "", "", "9.9.9", "~1.0", pick(w.random, w.versions...),
				pick(w.random, w.versions...))
		})
	case 1, 2:
		w.editSpec(t, func(spec *v1alpha1.ContextSpec) { spec.Paused = !spec.Paused })
	case 3:
		// Two tenants whose values fail on one version are evidence against it, so only one has any.
		w.editSpec(w.withContext()[0], func(spec *v1alpha1.ContextSpec) {
			if w.withContext()[0] == w.tenants[0] {
				spec.Values = pick(w.random, nil, map[string]string{"MODE": "poison"},
					map[string]string{"MODE": "fine"})
			}
		})
	case 4:
		w.editSpec(t, func(spec *v1alpha1.ContextSpec) {
			spec.Windows = pick(w.random, nil,
				[]v1alpha1.Window{{Kind: "deny", Blocks: "Upgrades", Start: "2020-01-01T00:00:00Z"}})
		})
	case 5:
		t.overQuota, w.troubled[t.name] = !t.overQuota, true
		t.quotaUnseen = w.now.Second()%2 == 0
		w.asked("%s is over quota: %t, unseen: %t", t.name, t.overQuota, t.quotaUnseen)
	case 6:
		w.tenantRetries(t)
	default:
		if t.context.DeletionTimestamp == nil {
			w.deleteContext(t)
		}
	}
}

func (w *world) accident(t *tenant) {
	switch 3 + w.random.IntN(4) {
	case 3:
		t.stuck = !t.stuck
		w.asked("the pods of %s get stuck: %t", t.name, t.stuck)
	case 4:
		w.loseRecord(t)
	case 5:
		w.loseClassRecord()
	default:
		for _, t := range w.tenants {
			w.loseRecord(t)
		}
		w.loseClassRecord()
	}
}

// mendEverything is the admin's way out of any history: sound settings and a sound version.
func (w *world) mendEverything() {
	for _, t := range w.tenants {
		t.overQuota, t.stuck, t.watch.problem = false, false, ""
		if t.context == nil || t.orphan {
			w.createContext(t)
		}
		w.setSize(t, "")
		w.sabotage(t, false)
		w.editSpec(t, func(spec *v1alpha1.ContextSpec) { *spec = v1alpha1.ContextSpec{} })
	}
	if w.shape.login {
		w.setLogin(true)
	}
	w.class.Spec.Rollout.Hold, w.class.Spec.AllowedVersions = false, ""
	settings, version := w.changeSettings(sound, true), w.release(sound)
	for i, wave := range w.waves() {
		// After a loss, nobody knows that the wave before was always empty.
		emptyBefore := i > 0 && !slices.ContainsFunc(w.tenants, func(t *tenant) bool { return w.waveOf(t) == i-1 })
		if wave.Approval == v1alpha1.ApprovalManual || (emptyBefore && (w.lostRecords || w.waves()[i-1].Soak != "")) {
			w.approve(wave.Name, settings)
			w.approve(wave.Name, version)
		}
	}
	w.settle()
	// The new settings wait for the namespaces' change, which they would otherwise bring with them.
	// And a soak proves nothing if an attempt from before the mending could not read its baseline.
	inconclusive := func(t *tenant) bool {
		return t.record != nil && slices.ContainsFunc(t.record.Checks, func(check v1alpha1.CheckStatus) bool {
			return check.State == v1alpha1.CheckInconclusive
		})
	}
	for range 2 * len(w.waves()) {
		for _, rollout := range w.rollouts {
			// A flawed version may have halted a namespace's change, which no later release replaces.
			stopped := rollout.State == v1alpha1.RolloutHalted || rollout.State == v1alpha1.RolloutFailed
			if record.ChangeKind(rollout.Kind).IsScoped() && stopped {
				w.retry(rollout.Version)
			}
			for _, wave := range rollout.Waves {
				excused := record.ChangeKind(rollout.Kind).IsScoped() || slices.ContainsFunc(w.tenants, inconclusive)
				excused = excused || strings.Contains(wave.WaitingFor, "had a ready managed object") ||
					strings.Contains(wave.WaitingFor, "could not be read before the swap")
				if wave.NeedsApproval && excused {
					w.approve(wave.Name, rollout.Version)
				}
			}
		}
		w.settle()
	}
	for _, t := range w.tenants {
		if w.troubled[t.name] {
			w.tenantRetries(t) // the very same edit may have failed for want of quota, or for the namespace's value
		}
	}
	w.settle()
}
