package plan_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// The files in testdata/v1 are what the planner stored in format v1, at one moment of a story. Each
// test here tells the same story, swaps the records for those files at that moment, and goes on.

func (w *world) upgradeFromV1(name string) {
	w.t.Helper()
	var golden struct {
		Now      time.Time
		Class    json.RawMessage
		Contexts map[string]json.RawMessage
	}
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name+".json"))
	err = errors.Join(err, json.Unmarshal(data, &golden))
	class, classErr := record.ClassFromV1(golden.Class)
	if err := errors.Join(err, classErr); err != nil {
		w.t.Fatal(err)
	}
	w.now, w.records = golden.Now, append(w.records, stored(w, class))
	before := map[*tenant]*pod{}
	for _, t := range w.tenants {
		migrated, err := record.ContextFromV1(golden.Contexts[t.name])
		if err != nil {
			w.t.Fatal(err)
		}
		t.record, before[t] = stored(w, migrated), t.pod
		// The cluster's own names and marks are those of the earlier run.
		if fingerprint := migrated.Objects[0].Fingerprint; fingerprint != "" {
			t.workload.Fingerprint = fingerprint
		}
		if migrated.Attempt.InSoak() {
			for uid := range migrated.Attempt.Pods {
				t.pod.UID = types.UID(uid)
			}
		}
		t.relist()
	}
	w.restart(0)
	w.catchUp()
	for _, t := range w.tenants {
		if t.pod != before[t] {
			w.fail("the upgrade has restarted %s", t.name)
		}
	}
}

func TestASwapGoesOnAfterTheMigration(t *testing.T) {
	w, canary, _ := canaryAndProd(t)
	canary.stuck = true
	w.release(sound)
	w.catchUp()
	w.upgradeFromV1("mid-swap")
	if attempt := canary.record.Attempt; attempt.Slot == 0 || attempt.Slot != w.record().Slots["canary"] {
		w.fail("the swap has lost its slot: %+v", attempt)
	}
	w.settle()
	w.expectVersions("1.1.0", "1.1.0")
}

func TestASoakKeepsItsTimeThroughTheMigration(t *testing.T) {
	w, _, _ := canaryAndProd(t)
	w.release(sound)
	w.wait(4 * time.Minute)
	w.upgradeFromV1("mid-soak")
	w.wait(59 * time.Second)
	w.expectVersions("1.1.0", "1.0.0")
	w.wait(time.Second)
	w.expectVersions("1.1.0", "1.1.0")
}

func TestASleeperSleepsThroughTheMigration(t *testing.T) {
	w, canary, prod := sleepingWorld(t)
	w.upgradeFromV1("asleep")
	w.editObject(prod, true)
	w.catchUp()
	w.expectWoken(prod, v1alpha1.WakeObjectChanged)
	w.expectAsleep(canary, "1.0.0")
}

func TestABlameIsSettledAfterTheMigration(t *testing.T) {
	for _, cured := range []bool{false, true} {
		w := checkedWorld(t)
		w.release(sound)
		w.catchUp()
		w.sabotage(w.tenants[0], true)
		w.wait(3 * time.Minute)
		w.upgradeFromV1("blame-pending")
		w.sabotage(w.tenants[0], !cured)
		w.settle()
		if cured {
			w.expectHalts("1.1.0")
			w.expectVersions("1.0.0", "1.1.0", "1.0.0")
		} else {
			w.expectVersions("1.0.0", "1.1.0", "1.1.0")
		}
	}
}

func TestAHaltOutlastsTheMigrationUntilItIsRetried(t *testing.T) {
	w, canary, _ := canaryAndProd(t)
	w.release(neverReady)
	w.settle()
	w.upgradeFromV1("halted")
	w.expectHalts("1.1.0")
	w.expectCondition(canary, v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonRolledBack,
		"halted for the whole class")
	w.flaws["1.1.0"] = sound
	w.retry("")
	w.settle()
	w.expectVersions("1.1.0", "1.1.0")
}
