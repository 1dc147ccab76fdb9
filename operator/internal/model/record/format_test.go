package record_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// The files in testdata/v1 are records as Stagger has written them, and all but checks.json and
// sleep.json as the first release did. They must never change: every later release has to read
// them whole, and write them back the same.

func readGolden[T any](t *testing.T, name string) (value T) {
	t.Helper()
	golden, err := os.ReadFile(filepath.Join("testdata", "v1", name+".json"))
	if err = errors.Join(err, json.Unmarshal(golden, &value)); err != nil {
		t.Fatal(err)
	}
	written, err := json.Marshal(value)
	var want, got any
	if err = errors.Join(err, json.Unmarshal(golden, &want), json.Unmarshal(written, &got)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is written back as\n%s", name, written)
	}
	return value
}

func TestAReleasedContextRecordIsReadWhole(t *testing.T) {
	c := readGolden[record.Context](t, "context")
	if c.RunState != record.Stopped || c.LastKnownGood.Version != "1.0.0" || c.Soaked.Version != "1.0.0" || c.SlotReleased != 6 || c.Attempt.Slot != 7 {
		t.Errorf("read %+v", c)
	}
	// Refusals and failures are stored under the id, so it is part of the format.
	if id := c.Revision.ID(); c.Refusals[id] == nil {
		t.Errorf("the revision's id has become %s", id)
	}
}

func TestEachReleasedFormOfAnAttemptHasItsState(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 1, 0, 0, time.UTC)
	attempts := readGolden[map[string]record.Attempt](t, "attempts")
	for name, want := range map[string]struct {
		state         record.AttemptState
		timer, soaked time.Duration
	}{
		"starting":         {record.Starting, time.Minute, 0},
		"starting, paused": {record.Starting, time.Second, 0},
		"soaking":          {record.Soaking, 61 * time.Second, 61 * time.Second},
		"soaking, paused":  {record.Soaking, time.Second, time.Second},
		"unready":          {record.Unready, time.Minute, time.Second},
		"failed":           {record.Failed, 0, 0},
		"crashed":          {record.Crashed, 0, 0},
	} {
		if got := attempts[name]; got.State != want.state || got.Timer.Elapsed(now) != want.timer || got.SoakTime(now) != want.soaked {
			t.Errorf("%s is read as %+v", name, got)
		}
	}
}

// A hash does not fit a float64, so this file's largest one shows that no bit is lost.
func TestTheStoredFormOfChecksIsReadWhole(t *testing.T) {
	records := readGolden[map[string]record.Context](t, "checks")
	attempt, rolledBack := records["swapping"].Attempt, records["rolled back"]
	if want := (record.Baseline{
		ObjectStates: record.ObjectStates{Ready: []uint64{1, math.MaxUint64}, Unobserved: []uint64{2}}, SampleUpTo: 3, Problem: "denied",
	}); !reflect.DeepEqual(*attempt.Baseline, want) || attempt.PullFailingSince.Year() != 2030 {
		t.Errorf("read %+v with the baseline %+v", attempt, attempt.Baseline)
	}
	if want := (record.PendingBlame{
		Broken: record.ObjectStates{Ready: []uint64{1}, Unobserved: []uint64{2}}, Tolerated: 1, Query: "errors", Timer: record.Stopwatch{Banked: time.Second},
	}); !reflect.DeepEqual(*rolledBack.PendingBlame, want) || *rolledBack.Checks[0].Objects != 4 {
		t.Errorf("read %+v with the blame %+v", rolledBack, rolledBack.PendingBlame)
	}
}

func TestTheStoredFormOfSleepIsReadWhole(t *testing.T) {
	c := readGolden[record.Context](t, "sleep")
	if c.RunState != record.Sleeping || c.Sleep.Fingerprint != math.MaxUint64 || c.Sleep.Due == nil || c.LastWakeUp.Interruptions != 1 {
		t.Errorf("read %+v with the sleep %+v", c, c.Sleep)
	}
}

func TestAReleasedClassRecordIsReadWhole(t *testing.T) {
	c := readGolden[record.Class](t, "class")
	if !c.Halted("1.2.0") || !slices.Equal(c.ReleasedVersions(), []string{"1.1.0", "1.0.0"}) || c.Slots["team-a"] != 7 || !c.SlotsFull ||
		c.RetryTokenFor("1.2.0") != "again" || c.Describe("cfg-0123456789") != "settings cfg-0123456789" {
		t.Errorf("read %+v", c)
	}
}

func TestAReleasedMarkersRecordIsReadWhole(t *testing.T) {
	m := readGolden[record.Markers](t, "markers")
	if marked, problem := m.Of("example"); !marked || problem != "cannot set the marker" {
		t.Errorf("read %+v", m)
	}
}

func TestARecordThatCouldNotStopItsControllerIsRefused(t *testing.T) {
	for _, damaged := range []string{
		`{}`,
		`{"revision": {"version": "1.0.0"}}`,
		`{"revision": {"version": "1.0.0"}, "objects": [{"apiVersion": "v1", "kind": "Service", "name": "a"}]}`,
		`{"revision": {"version": "1.0.0"}, "objects": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}]}`,
		`{"objects": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "a", "workload": {}}]}`,
	} {
		if err := json.Unmarshal([]byte(damaged), &record.Context{}); err == nil {
			t.Errorf("%s is read as a record", damaged)
		}
	}
}
