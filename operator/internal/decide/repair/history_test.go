package repair_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stagger-operator/stagger/operator/internal/decide/repair"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

var (
	start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	ref   = inventory.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "a", Name: "controller"}
)

func repairOf(pointer string) repair.Repair {
	return repair.Repair{Ref: ref, Cause: &inventory.Interference{Manager: "rival", Pointer: pointer}}
}

func TestAFieldThatKeepsComingBackIsAConflict(t *testing.T) {
	var history repair.History
	for range 3 {
		if conflict, _ := history.Delayed(ref.Key(), start); conflict != nil {
			t.Fatalf("an early repair is delayed: %v", conflict)
		}
		history.Note(repairOf("/spec/replicas"), start)
	}
	if conflict, _ := history.Conflict(start); conflict != nil {
		t.Errorf("three repairs that lasted are a conflict: %v", conflict)
	}
	conflict, until := history.Delayed(ref.Key(), start)
	if conflict == nil || !strings.Contains(conflict.Message, `paths: ["/spec/replicas"]`) ||
		until.Sub(start) != 10*time.Second {
		t.Fatalf("the fourth waits until %s for %v", until, conflict)
	}
	history.Note(repairOf("/spec/replicas"), until)
	conflict, calm := history.Conflict(until)
	if later, _ := history.Conflict(calm); conflict == nil || later != nil {
		t.Errorf("the conflict is %v after the repair, and %v once that has lasted", conflict, later)
	}
	history.Note(repairOf("/spec/replicas"), until.Add(time.Hour))
	if conflict, _ := history.Delayed(ref.Key(), until.Add(time.Hour)); conflict != nil {
		t.Errorf("an hour later it is remembered: %v", conflict)
	}
}

func TestNoManagerGetsManyRepairsInTenMinutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var history repair.History
		repairs, fields := 0, rapid.IntRange(0, rapid.IntRange(0, 100).Draw(t, "fields"))
		for now := start; now.Before(start.Add(10 * time.Minute)); now = now.Add(time.Duration(rapid.IntRange(1, 20).
			Draw(t, "seconds")) * time.Second) {
			if conflict, _ := history.Delayed(ref.Key(), now); conflict == nil {
				history.Note(repairOf(fmt.Sprint("/data/", fields.Draw(t, "field"))), now)
				repairs++
			}
		}
		if repairs < 3 || repairs > 18 {
			t.Fatalf("%d repairs", repairs)
		}
	})
}
