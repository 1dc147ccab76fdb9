package explain

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Health says which colour something deserves.
type Health string

// From the best to the worst.
const (
	Good    Health = "good"
	Pending Health = "pending"
	// Flawed is for what has gone through, with failures.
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
	// Command ends the wait, where a person can do that.
	Command string `json:"-"`
	// SaidByWave is true where Message only repeats what one of the waves waits for.
	SaidByWave bool `json:"saidByWave"`
	// Retriable is true where a retry of the class would try it again.
	Retriable bool   `json:"retriable"`
	Waves     []Wave `json:"waves,omitempty"`
}

// Wave is a wave's status with a summary.
type Wave struct {
	v1alpha1.WaveStatus
	// Summary is empty for a wave that is done and has nothing to remark.
	Summary string `json:"summary"`
}

// Rollouts words a class's rollouts, and after them the halts that it no longer lists as rollouts.
// It names up to maxNames namespaces in each remark.
func Rollouts(class *v1alpha1.ControllerClass, maxNames int) (all []Rollout) {
	for _, r := range class.Status.Rollouts {
		worded := Rollout{
			Version: r.Version,
			Title:   titleOf(r.Kind, r.Version),
			Channel: r.Channel,
			State:   string(r.State),
			Message: r.Message,
			Command: r.Command,
			Health:  Bad,
		}
		var failed int32
		for _, wave := range r.Waves {
			failed += wave.Failed
			worded.Waves = append(worded.Waves, Wave{
				wave, summarize(wave, r.State == v1alpha1.RolloutHalted, maxNames),
			})
		}
		switch {
		case r.State == v1alpha1.RolloutComplete && failed > 0:
			worded.State, worded.Health = fmt.Sprintf("Complete, %d failed", failed), Flawed
		case r.State == v1alpha1.RolloutComplete:
			worded.Health = Good
		case r.State == v1alpha1.RolloutProgressing:
			worded.Health = Pending
			// A hold has a message of its own. Otherwise a rollout is under way only because a wave waits.
			worded.SaidByWave = !policy.Rollout(class).Hold
		}
		worded.Retriable = worded.Health == Flawed || r.State == v1alpha1.RolloutHalted ||
			r.State == v1alpha1.RolloutFailed
		all = append(all, worded)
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
			})
		}
	}
	return all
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
	if skipped := wave.Skipped - wave.Failed; skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", skipped))
	}
	switch {
	case wave.WaitingFor != "" && len(wave.Namespaces) == 1 && slices.Contains(wave.Canaries, wave.Namespaces[0]):
		parts = append(parts, "waits for "+wave.WaitingFor) // that names the canary already
	case wave.WaitingFor != "":
		parts = append(parts, with("waits for "+wave.WaitingFor, wave.Namespaces))
	case !wave.Reached:
		parts = append(parts, "not reached")
	case halted && len(parts) == 0 && wave.Total > 0:
		parts = append(parts, "halted")
	}
	return strings.Join(parts, ", ")
}

// HaltOf says why a version or an id of settings is halted, or returns "" if it is not.
func HaltOf(class *v1alpha1.ControllerClass, subject string) string {
	for _, r := range Rollouts(class, 0) {
		if r.Version == subject && r.State == string(v1alpha1.RolloutHalted) {
			return cmp.Or(r.Message, "it failed")
		}
	}
	return ""
}

// Problems gives the messages of the conditions of a class or a window that need a person.
func Problems(conditions []metav1.Condition) (messages []string) {
	for _, c := range conditions {
		stalled := c.Type == v1alpha1.ConditionStalled && c.Status == metav1.ConditionTrue
		sourceFails := c.Type == v1alpha1.ConditionSourceReady && c.Status == metav1.ConditionFalse &&
			c.Reason != v1alpha1.ReasonStarting
		if (stalled || sourceFails) && !slices.Contains(messages, c.Message) {
			messages = append(messages, c.Message)
		}
	}
	return messages
}

// Origin says what a class's versions are and where they come from. It is empty for plain packages
// in the operator's own folder.
func Origin(class *v1alpha1.ControllerClass) string {
	source := class.Spec.Source
	// A URL may hold a password or a token.
	from := ""
	if parsed, err := url.Parse(source.URL); err == nil && source.URL != "" {
		from = " from " + parsed.Scheme + "://" + parsed.Host + parsed.Path
	}
	switch {
	case source.Chart != "":
		return "Helm chart " + source.Chart + from
	case class.Spec.Helm != nil:
		return "Helm chart in the package " + policy.Package(class) + from
	case class.Spec.Kustomize != nil:
		return "kustomize base in the package " + policy.Package(class) + from
	case from != "":
		return "manifests" + from
	}
	return ""
}

// Signers says who signed each stored version, with the versions of one signer together.
func Signers(class *v1alpha1.ControllerClass) (lines []string) {
	var signers []string
	versions := map[string][]string{}
	for _, s := range class.Status.Signatures {
		if versions[s.Signer] == nil {
			signers = append(signers, s.Signer)
		}
		versions[s.Signer] = append(versions[s.Signer], s.Version)
	}
	for _, signer := range signers {
		verdict := " by " + signer
		if signer == "" {
			verdict = " not verified"
		}
		lines = append(lines, policy.Some(versions[signer])+verdict)
	}
	return lines
}
