package record_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// The files in testdata/v1 are records as Stagger has written them, and must never change. Those in
// testdata/v2 are what they migrate to. Every later release has to read both whole.

var update = flag.Bool("update", false, "write the files in testdata/v2")

func readFile(t *testing.T, format, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", format, name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func migrate[T any](t *testing.T, name string, fromV1 func([]byte) (*T, error)) *T {
	t.Helper()
	value, err := fromV1(readFile(t, "v1", name))
	if err != nil {
		t.Fatal(err)
	}
	compareWithV2(t, name, value)
	return value
}

// compareWithV2 also reads the file back.
func compareWithV2[T any](t *testing.T, name string, value T) {
	t.Helper()
	written, err := json.MarshalIndent(value, "", "  ")
	if *update {
		err = errors.Join(err,
			os.WriteFile(filepath.Join("testdata", "v2", name+".json"), append(written, '\n'), 0o644))
	}
	golden := readFile(t, "v2", name)
	var read T
	err = errors.Join(err, json.Unmarshal(golden, &read))
	again, _ := json.MarshalIndent(read, "", "  ")
	if want := strings.TrimSpace(string(golden)); err != nil || string(written) != want || string(again) != want {
		t.Errorf("%v: %s migrates to\n%s\nand is written back as\n%s", err, name, written, again)
	}
}

// migrateEach is for a file with several Contexts' records, or with parts that wrap makes into one.
func migrateEach(t *testing.T, name, wrap string) map[string]*record.Context {
	t.Helper()
	var parts map[string]json.RawMessage
	err := json.Unmarshal(readFile(t, "v1", name), &parts)
	records := map[string]*record.Context{}
	for key, part := range parts {
		migrated, partErr := record.ContextFromV1(fmt.Appendf(nil, wrap, part))
		records[key], err = migrated, errors.Join(err, partErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	compareWithV2(t, name, records)
	return records
}

func TestEachFormOfAFailureHasItsBlame(t *testing.T) {
	type blame struct {
		now, then          record.Blame
		evidence, awaiting bool
	}
	records := migrateEach(t, "failures", "%s")
	for name, want := range map[string]blame{
		"counts":               {now: record.BlameChange, evidence: true},
		"doubtful":             {now: record.BlamePending, evidence: true},
		"not cured":            {now: record.BlameNamespace},
		"never placed":         {now: record.BlamePending, then: record.BlamePending},
		"never placed, counts": {now: record.BlamePending, evidence: true},
		"blame pending":        {now: record.BlamePending, then: record.BlameChange, awaiting: true},
		"edit":                 {now: record.BlameChange},
	} {
		outcome := records[name].Outcomes[0]
		got := blame{
			outcome.Blame, cmp.Or(outcome.Cure, &record.Cure{}).Then, outcome.IsEvidence(), outcome.AwaitsCheck(),
		}
		if got != want || !outcome.Blocks(outcome.ID, "cfg-0123456789") {
			t.Errorf("%s has %+v, want %+v", name, got, want)
		}
	}
	if c := records["stays"]; c.Outcomes.Of(c.Attempt.Change.ID) == nil {
		t.Errorf("the attempt %+v does not find its outcome", c.Attempt)
	}
	outcome := records["uncured"].Outcomes[0]
	if !outcome.Retried || !slices.Equal(outcome.Cure.Broken.Ready, []uint64{1}) {
		t.Errorf("what a retry left uncured is read as %+v", outcome)
	}
}

func TestAReleasedContextRecordIsReadWhole(t *testing.T) {
	c := migrate(t, "context", record.ContextFromV1)
	if c.Stop == nil || c.LastKnownGood.Version != "1.0.0" || c.Soaked.Version != "1.0.0" ||
		c.SlotReleased != 6 || c.Attempt.Slot != 7 {
		t.Errorf("read %+v", c)
	}
	// Refusals and failures are stored under the id, so it is part of the format.
	if id := c.Revision.ID(); c.Refusals[id] == nil {
		t.Errorf("the revision's id has become %s", id)
	}
}

func TestEachReleasedFormOfAnAttemptHasItsState(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 1, 0, 0, time.UTC)
	attempts := migrateEach(t, "attempts", `{"revision": {"version": "1.1.0"}, "trial": %s}`)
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
		got := attempts[name].Attempt
		if got.State != want.state || got.Timer.Elapsed(now) != want.timer || got.SoakTime(now) != want.soaked {
			t.Errorf("%s is read as %+v", name, got)
		}
	}
}

// A hash does not fit a float64, so this file's largest one shows that no bit is lost.
func TestTheStoredFormOfChecksIsReadWhole(t *testing.T) {
	records := migrateEach(t, "checks", "%s")
	attempt, rolledBack := records["swapping"].Attempt, records["rolled back"]
	want := (record.Baseline{
		ObjectStates: record.ObjectStates{Ready: []uint64{1, math.MaxUint64}, Unobserved: []uint64{2}},
		SampleUpTo:   3,
		Problem:      "denied",
	})
	if !reflect.DeepEqual(*attempt.Baseline, want) || attempt.PullFailingSince.Year() != 2030 {
		t.Errorf("read %+v with the baseline %+v", attempt, attempt.Baseline)
	}
	cure := migrateEach(t, "failures", "%s")["blame pending"].Outcomes[0].Cure
	if want := (record.Cure{
		Broken:    record.ObjectStates{Ready: []uint64{1}, Unobserved: []uint64{2}},
		Tolerated: 1,
		Query:     "errors",
		Timer:     record.Stopwatch{Banked: time.Second},
		Then:      record.BlameChange,
		Else:      record.BlameNamespace,
	}); !reflect.DeepEqual(*cure, want) || *rolledBack.Checks[0].Objects != 4 {
		t.Errorf("read %+v, and the cure %+v", rolledBack, cure)
	}
}

func TestTheStoredFormOfSleepIsReadWhole(t *testing.T) {
	c := migrate(t, "sleep", record.ContextFromV1)
	if c.Stop != nil || c.Sleep.Fingerprint != math.MaxUint64 || c.Sleep.Due == nil || c.LastWakeUp.Interruptions != 1 {
		t.Errorf("read %+v with the sleep %+v", c, c.Sleep)
	}
}

func TestAReleasedClassRecordIsReadWhole(t *testing.T) {
	c := migrate(t, "class", record.ClassFromV1)
	if !c.Halted("1.2.0") || !slices.Equal(c.ReleasedVersions(), []string{"1.1.0", "1.0.0"}) ||
		c.Slots["team-a"] != 7 || !c.SlotsFull ||
		c.RetryTokenFor("1.2.0") != "again" || c.Describe("cfg-0123456789") != "settings cfg-0123456789" {
		t.Errorf("read %+v", c)
	}
}

func TestAReleasedMarkersRecordIsReadWhole(t *testing.T) {
	m := migrate(t, "markers", record.Unchanged[record.Markers])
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
		if read, err := record.ContextFromV1([]byte(damaged)); err != nil || read.Validate() == nil {
			t.Errorf("%s is read as a record", damaged)
		}
	}
}
