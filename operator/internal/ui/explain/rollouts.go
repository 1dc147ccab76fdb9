package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/rollout"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Health says which colour something deserves.
type Health string

// From the best to the worst.
const (
	Good    Health = "good"
	Pending Health = "pending"
	// Flawed is for what is held up by a person, or has gone through without some of its Contexts.
	Flawed Health = "flawed"
	Bad    Health = "bad"
)

// Rollout is a rollout in words.
type Rollout struct {
	Version string `json:"version"`
	// Title names the change, as in "Version 1.2.0".
	Title   string `json:"title"`
	Channel string `json:"channel"`
	State   string `json:"state"`
	Health  Health `json:"health"`
	Message string `json:"message"`
	// Failures give the causes of failures that Message does not.
	Failures []string `json:"failures,omitempty"`
	// Command ends the wait, where a person can do that.
	Command string `json:"-"`
	// SaidByWave is true where Message only repeats what one of the waves waits for.
	SaidByWave bool `json:"saidByWave"`
	// Retriable is true where a retry of the class would lift a halt or make Contexts forget a failure.
	Retriable bool `json:"retriable"`
	// Earlier is true for a halt that is all that is left of a rollout.
	Earlier bool   `json:"earlier,omitempty"`
	Waves   []Wave `json:"waves,omitempty"`
}

// Wave is a wave's status with a summary.
type Wave struct {
	v1alpha1.WaveStatus
	// Summary is empty for a wave that is done and has nothing to remark.
	Summary string `json:"summary"`
}

// Rollouts words a class's rollouts, and after them the halts that it no longer lists as rollouts.
// It names up to maxNames namespaces in each remark.
func Rollouts(class *v1alpha1.ControllerClass, maxNames int, now time.Time) (all []Rollout) {
	holds := Holds(class, now)
	for _, r := range class.Status.Rollouts {
		all = append(all, wordRollout(r, holds, maxNames))
	}
	for _, halt := range class.Status.Halts {
		if !slices.ContainsFunc(all, func(r Rollout) bool { return r.Version == halt.Version }) {
			all = append(all, Rollout{
				Version:   halt.Version,
				Title:     "Earlier release " + halt.Version,
				State:     string(v1alpha1.RolloutHalted),
				Message:   halt.Message,
				Health:    Bad,
				Retriable: true,
				Earlier:   true,
			})
		}
	}
	return all
}

func wordRollout(r v1alpha1.RolloutStatus, holds []Hold, maxNames int) Rollout {
	worded := Rollout{
		Version: r.Version, Title: titleOf(r.Kind, r.Version), Channel: r.Channel,
		State: string(r.State), Message: r.Message, Command: r.Command, Health: Bad,
	}
	givenUp := r.State == v1alpha1.RolloutHalted || r.State == v1alpha1.RolloutFailed
	toCome := r.State == v1alpha1.RolloutProgressing
	var failed int32
	for _, wave := range r.Waves {
		failed += wave.Failed
		worded.Waves = append(worded.Waves, Wave{wave, summarize(wave, r.State == v1alpha1.RolloutHalted, maxNames)})
		worded.SaidByWave = worded.SaidByWave || wave.WaitingFor != "" && (wave.Total > 0 || wave.NeedsApproval) &&
			strings.HasSuffix(r.Message, wave.WaitingFor)
		toCome = toCome || slices.ContainsFunc(wave.SkippedBecause, func(s v1alpha1.SkipCount) bool { return s.Later })
		if wave.Failure != "" && !givenUp {
			worded.Failures = append(worded.Failures, "It failed "+wave.Failure)
		}
	}
	// A failure whose blame is still open has a cause, and is not counted yet.
	worded.Retriable = givenUp || failed > 0 || len(worded.Failures) > 0
	worded.SaidByWave = worded.SaidByWave && !givenUp
	switch {
	case givenUp || r.State == v1alpha1.RolloutRefused:
	case toCome && len(holds) > 0:
		worded.State, worded.Health = holds[0].State, Flawed
	case r.State == v1alpha1.RolloutComplete:
		worded.State, worded.Health = completion(r, failed)
	default:
		worded.Health = Pending
	}
	return worded
}

// completion says how many Contexts a complete rollout has not brought along.
func completion(r v1alpha1.RolloutStatus, failed int32) (state string, _ Health) {
	var behind, total int32
	for _, wave := range r.Waves {
		behind, total = behind+wave.Skipped-wave.Failed, total+wave.Total
		for _, skipped := range wave.SkippedBecause {
			if skipped.Reason == rollout.OtherChannel {
				behind, total = behind-skipped.Contexts, total-skipped.Contexts
			}
		}
	}
	state = string(r.State)
	if failed > 0 {
		state += fmt.Sprintf(", %d failed", failed)
	}
	if behind > 0 {
		state += fmt.Sprintf(", %d of %d left behind", behind, total)
	}
	if failed+behind > 0 {
		return state, Flawed
	}
	return state, Good
}

func titleOf(kind, id string) string {
	change := record.Change{Kind: cmp.Or(record.ChangeKind(kind), record.KindOfID(id)), ID: id}
	text := strings.TrimPrefix(change.String(), "the ")
	return strings.ToUpper(text[:1]) + text[1:]
}

func summarize(wave v1alpha1.WaveStatus, halted bool, maxNames int) string {
	with := func(text string, names []string) string {
		if len(names) > maxNames {
			names = append(names[:maxNames:maxNames], "...")
		}
		if len(names) == 0 {
			return text
		}
		return text + " (" + strings.Join(names, ", ") + ")"
	}
	var parts []string
	if wave.Failed > 0 {
		parts = append(parts, with(fmt.Sprintf("%d failed", wave.Failed), wave.FailedNamespaces))
	}
	unexplained := wave.Skipped - wave.Failed
	for _, skipped := range wave.SkippedBecause {
		parts = append(parts, fmt.Sprintf("%d %s", skipped.Contexts, skipped.Reason))
		unexplained -= skipped.Contexts
	}
	if unexplained > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", unexplained))
	}
	switch {
	case wave.NeedsApproval && wave.Total == 0:
		parts = append(parts, "empty, but the rollout passes it only with "+wave.WaitingFor)
	case wave.Total == 0:
		parts = append(parts, "empty")
	case wave.WaitingFor != "" && len(wave.Namespaces) == 1 && slices.Contains(wave.Canaries, wave.Namespaces[0]):
		parts = append(parts, "waits for "+wave.WaitingFor) // that names the canary already
	case wave.WaitingFor != "":
		parts = append(parts, with("waits for "+wave.WaitingFor, wave.Namespaces))
	case !wave.Reached:
		parts = append(parts, "not reached")
	case halted && len(parts) == 0:
		parts = append(parts, "halted")
	}
	return strings.Join(parts, ", ")
}

// HaltOf says why a version or an id of settings is halted, or returns "" if it is not.
func HaltOf(class *v1alpha1.ControllerClass, subject string) string {
	for _, r := range class.Status.Rollouts {
		if r.Version == subject && r.State == v1alpha1.RolloutHalted {
			return cmp.Or(r.Message, "it failed")
		}
	}
	for _, halt := range class.Status.Halts {
		if halt.Version == subject {
			return cmp.Or(halt.Message, "it failed")
		}
	}
	return ""
}
