package record

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
)

// This file reads format v1. Nothing writes it. Each type has the fields that v2 lacks or names
// differently, and embeds the v2 type for all the others.

type contextV1 struct {
	Context
	Ignore              string        `json:"ignore"`
	Trial               *attemptV1    `json:"trial"`
	Good                *Revision     `json:"good"`
	Proven              Subjects      `json:"proven"`
	PendingBlame        *Cure         `json:"pendingBlame"`
	Uncured             *ObjectStates `json:"uncured"`
	Failures            []failureV1   `json:"failures"`
	GrantDone           int64         `json:"grantDone"`
	Stopped             bool          `json:"stopped"`
	ResumesWithoutClass bool          `json:"resumesWithoutClass"`
	NamespaceChecked    bool          `json:"namespaceChecked"`
}

type attemptV1 struct {
	Attempt
	Cause    string           `json:"cause"`
	Edit     string           `json:"edit"`
	Grant    int64            `json:"grant"`
	Restarts map[string]int32 `json:"restarts"`
	Ready    bool             `json:"ready"`
	Failed   bool             `json:"failed"`
	Waited   Stopwatch        `json:"waited"`
	Soaked   Stopwatch        `json:"soaked"`
}

type failureV1 struct {
	Outcome
	Subject     string `json:"subject"`
	Counts      bool   `json:"counts"`
	Doubtful    bool   `json:"doubtful"`
	NeverPlaced bool   `json:"neverPlaced"`
}

// ContextFromV1 migrates a Context's record.
func ContextFromV1(data []byte) (*Context, error) {
	var old contextV1
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, err
	}
	c := &old.Context
	c.LastKnownGood, c.Soaked, c.SlotReleased = old.Good, old.Proven, old.GrantDone
	c.NamespaceUnchecked = !old.NamespaceChecked
	if old.Stopped {
		c.Stop = &Stop{ResumesWithoutClass: old.ResumesWithoutClass}
	}
	// Only a hash of the ignore rules was kept. A rule without paths ignores nothing and equals none
	// of the class's, so the objects are compared under the class's rules once more.
	if old.Ignore != "" {
		c.Revision.Ignore = IgnoreRules{{}}
		if c.LastKnownGood != nil {
			c.LastKnownGood.Ignore = IgnoreRules{{}}
		}
	}
	c.Outcomes = old.outcomes()
	for _, check := range c.Checks {
		if check.State == v1alpha1.CheckPassing && check.Objects != nil && c.Soaked == c.Revision.Subjects() {
			c.Evidence = &Evidence{Of: []string{c.Soaked.Version, c.Soaked.Settings}, Exercised: *check.Objects > 0}
		}
	}
	if old.Trial != nil {
		c.Attempt = old.attempt()
	}
	return c, nil
}

func (old *contextV1) outcomes() (outcomes Outcomes) {
	if old.Uncured != nil {
		cure := &Cure{Broken: *old.Uncured, Then: BlameNamespace, Else: BlameNamespace}
		outcomes = append(outcomes, Outcome{Blame: BlamePending, Cure: cure, Retried: true})
	}
	for i, failure := range old.Failures {
		outcome, counted := failure.Outcome, BlameChange
		if failure.Doubtful || failure.NeverPlaced {
			counted = BlamePending
		}
		outcome.Change, outcome.Blame = Change{Kind: KindOfID(failure.Subject), ID: failure.Subject}, BlameNamespace
		// Whatever was still open was about the last failure.
		isLast := i == len(old.Failures)-1
		goingBack := old.Trial != nil && old.Trial.Cause == "Rollback"
		switch {
		case failure.Counts || (outcome.By() != Admin && counted == BlameChange):
			outcome.Blame = counted
		case isLast && old.PendingBlame != nil:
			outcome.Blame, outcome.Cure = BlamePending, old.PendingBlame
			outcome.Cure.Then, outcome.Cure.Else = counted, BlameNamespace
		case isLast && goingBack && failure.NeverPlaced:
			outcome.Blame, outcome.Cure = BlamePending, &Cure{Then: BlamePending, Else: BlameCluster}
		}
		outcome.Migrated = outcome.Cure == nil
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (old *contextV1) attempt() *Attempt {
	trial := old.Trial
	a := &trial.Attempt
	a.Change, a.Slot, a.Pods = old.change(), trial.Grant, trial.Restarts
	switch {
	case trial.Failed && trial.Ready:
		a.State = Crashed
	case trial.Failed:
		a.State = Failed
	case !trial.Ready:
		a.State, a.Timer = Starting, trial.Waited
	case trial.Waited != Stopwatch{}:
		a.State, a.Timer, a.SoakedBefore = Unready, trial.Waited, trial.Soaked.Banked
	default:
		a.State, a.Timer = Soaking, trial.Soaked
	}
	// The failure of an attempt that stayed was the last one.
	if last := len(old.Outcomes) - 1; trial.Failed && last >= 0 {
		a.Change.ID = old.Outcomes[last].ID
	}
	return a
}

func (old *contextV1) change() Change {
	revision, good := old.Revision, cmp.Or(old.Good, &Revision{})
	switch trial := old.Trial; {
	case trial.Cause == "Rollback":
		return Change{Kind: ChangeRollback, ID: revision.ID()}
	case trial.Cause == "Tenant" && trial.Edit != "":
		return Change{Kind: ChangeEdit, ID: trial.Edit}
	case trial.Cause == "Tenant":
		return Change{Kind: ChangeSecret, ID: revision.ID()}
	case trial.Cause != "Class":
		return Change{Kind: ChangeFirstStart, ID: revision.ID()}
	case revision.Version != good.Version:
		return Change{Kind: ChangeVersion, ID: revision.Version}
	case revision.Settings != good.Settings:
		return Change{Kind: ChangeSettings, ID: revision.Settings}
	}
	// The admin's other changes had no id, and were remembered under the revision's.
	return Change{Kind: ChangeNamespace, ID: revision.ID()}
}

// KindOfID is for an id that was stored without its kind.
func KindOfID(id string) ChangeKind {
	switch prefix, _, _ := strings.Cut(id, "-"); prefix {
	case "cfg":
		return ChangeSettings
	case "edit":
		return ChangeEdit
	case "rev":
		return ChangeFirstStart
	}
	return ChangeVersion
}

type classV1 struct {
	Class
	Versions    []releaseV1       `json:"versions"`
	Settings    []releaseV1       `json:"settings"`
	Halts       map[string]string `json:"halts"`
	HaltDetails map[string]Halt   `json:"haltDetails"`
	Grants      map[string]int64  `json:"grants"`
	LastGrant   int64             `json:"lastGrant"`
	Full        bool              `json:"full"`
}

type releaseV1 struct {
	Release
	Subject string `json:"subject"`
}

// ClassFromV1 migrates a class's record.
func ClassFromV1(data []byte) (*Class, error) {
	var old classV1
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, err
	}
	c := &old.Class
	c.Versions, c.Settings = releasesFromV1(old.Versions, ChangeVersion), releasesFromV1(old.Settings, ChangeSettings)
	c.Slots, c.LastSlot, c.SlotsFull = old.Grants, old.LastGrant, old.Full
	c.Halts = map[string]Halt{}
	for id, halt := range old.HaltDetails {
		halt.Kind, halt.Lifted = KindOfID(id), old.Halts[id] == ""
		c.Halts[id] = halt
	}
	// An early record has only the message, and halts a version for the class's present settings.
	for id, message := range old.Halts {
		if _, detailed := c.Halts[id]; detailed {
			continue
		}
		halt := Halt{Kind: KindOfID(id), Message: message}
		for _, release := range slices.Backward(c.Settings) {
			if halt.Kind == ChangeVersion && old.Halts[release.ID] == "" && c.Obstacle(release.ID) == nil {
				halt.Settings = []string{release.ID}
				break
			}
		}
		c.Halts[id] = halt
	}
	return c, nil
}

func releasesFromV1(old []releaseV1, kind ChangeKind) (releases []Release) {
	for _, release := range old {
		release.Change = Change{Kind: kind, ID: release.Subject}
		releases = append(releases, release.Release)
	}
	return releases
}

// Unchanged reads a record that needs no migration.
func Unchanged[T any](data []byte) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(data, value)
}
