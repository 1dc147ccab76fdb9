package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
)

const barWidth = 20

func (s *session) writeClass(w io.Writer, class *v1alpha1.ControllerClass, wide bool) {
	status := &class.Status
	writeLine(w, "Class %s: %d Contexts, released %s", class.Name, status.Contexts, cmp.Or(status.ReleasedVersion, "nothing yet"))
	if status.ObservedGeneration < class.Generation {
		s.sayIn(w, yellow, "  The operator has not yet seen the last edit.")
	}
	if stop := gate.Evaluate(gate.Input{Context: &v1alpha1.Context{ObjectMeta: metav1.ObjectMeta{Name: class.Name}}, Class: class}, s.now()).Stop; stop != nil {
		s.sayIn(w, yellow, "  Paused: %s", stop.Message)
	}
	for _, c := range status.Conditions {
		switch isTrue := c.Status == metav1.ConditionTrue; {
		case isTrue && c.Type == v1alpha1.ConditionStalled:
			s.sayIn(w, red, "  Stalled: %s", c.Message)
		case !isTrue && c.Type == v1alpha1.ConditionSourceReady:
			s.sayIn(w, red, "  Source: %s", c.Message)
		case isTrue && (c.Type == v1alpha1.ConditionSuspended || c.Type == v1alpha1.ConditionReconciling):
			s.sayIn(w, yellow, "  %s: %s", c.Type, c.Message)
		}
	}
	for _, warning := range status.Warnings {
		s.sayIn(w, yellow, "  Warning: %s", warning)
	}
	s.writeReceivers(w, class)
	var counts []string
	for _, v := range status.Versions {
		counts = append(counts, fmt.Sprintf("%d on %s", v.Contexts, v.Version))
	}
	writeLine(w, "  Versions: %s", cmp.Or(strings.Join(counts, ", "), none))
	for _, rollout := range status.Rollouts {
		s.writeRollout(w, class.Name, rollout, wide)
	}
}

func (s *session) writeRollout(w io.Writer, class string, r v1alpha1.RolloutStatus, wide bool) {
	title := "Settings " + r.Version
	if r.Channel != "" {
		title = fmt.Sprintf("Version %s (%s)", r.Version, r.Channel)
	}
	title += ": " + string(r.State)
	if r.Message != "" {
		title += ": " + r.Message
	}
	writeLine(w, "")
	colours := map[v1alpha1.RolloutState]colour{
		v1alpha1.RolloutComplete: green, v1alpha1.RolloutHalted: red, v1alpha1.RolloutFailed: red, v1alpha1.RolloutRefused: red,
	}
	s.sayIn(w, cmp.Or(colours[r.State], yellow), "  %s", title)

	var rows [][]string
	var commands []string
	for _, wave := range r.Waves {
		rows = append(rows, []string{wave.Name, bar(wave), fmt.Sprintf("%d/%d", wave.Updated, wave.Total), remarks(wave, wide)})
		if wave.NeedsApproval {
			commands = append(commands, command.Approve(class, wave.Name, r.Version))
		}
	}
	writeTable(w, "    ", rows)
	if r.State == v1alpha1.RolloutHalted || r.State == v1alpha1.RolloutFailed {
		commands = []string{command.Retry(class, r.Version)}
	}
	for _, line := range commands {
		writeLine(w, "    To go on: %s", line)
	}
}

// bar shows a wave's updated (#), failed (x), otherwise skipped (-) and remaining (.) Contexts.
func bar(wave v1alpha1.WaveStatus) string {
	cells := []byte(strings.Repeat(".", barWidth))
	filled, counted := 0, 0
	for i, count := range []int32{wave.Updated, wave.Failed, wave.Skipped - wave.Failed} {
		if count <= 0 || wave.Total <= 0 {
			continue
		}
		counted += int(count)
		// Even one failure in a thousand gets a cell.
		for end := min(max(counted*barWidth/int(wave.Total), filled+1), barWidth); filled < end; filled++ {
			cells[filled] = "#x-"[i]
		}
	}
	return "[" + string(cells) + "]"
}

func remarks(wave v1alpha1.WaveStatus, wide bool) string {
	var parts []string
	if wave.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", wave.Failed))
	}
	if skipped := wave.Skipped - wave.Failed; skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", skipped))
	}
	if wave.WaitingFor != "" {
		parts = append(parts, "waits for "+wave.WaitingFor)
	} else if !wave.Reached {
		parts = append(parts, "not reached")
	}
	text, names := strings.Join(parts, ", "), wave.Namespaces
	if len(names) > 3 && !wide {
		names = append(names[:3:3], "...")
	}
	if len(names) > 0 {
		text += " (" + strings.Join(names, ", ") + ")"
	}
	return strings.TrimSpace(text)
}

func writeContexts(w io.Writer, contexts []*v1alpha1.Context, wide bool) {
	if len(contexts) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "CURRENT", "TARGET", "PHASE", "REASON", "NEXT TRANSITION"}}
	if wide {
		rows[0] = append(rows[0], "WAVE", "MESSAGE")
	}
	for _, c := range contexts {
		// For a running Context, the reason why its upgrade waits is more useful than "Running".
		why := cmp.Or(meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
		if c.Status.Phase == v1alpha1.PhaseRunning && meta.IsStatusConditionFalse(c.Status.Conditions, v1alpha1.ConditionUpToDate) {
			why = meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionUpToDate)
		}
		row := []string{c.Namespace, c.Name, c.Status.CurrentVersion, c.Status.TargetVersion, string(c.Status.Phase), why.Reason, stampOf(c.Status.NextTransition)}
		if wide {
			row = append(row, c.Status.Wave, why.Message)
		}
		rows = append(rows, filled(row))
	}
	writeTable(w, "", rows)
	writeChecks(w, contexts, wide)
}

// writeChecks lists the checks that hold a soak up or have failed, and with wide all others too.
func writeChecks(w io.Writer, contexts []*v1alpha1.Context, wide bool) {
	var rows [][]string
	for _, c := range contexts {
		for _, check := range c.Status.Checks {
			if wide || check.State != v1alpha1.CheckPassing {
				rows = append(rows, []string{c.Namespace, c.Name, check.Name, string(check.State), check.Message})
			}
		}
	}
	if len(rows) > 0 {
		writeLine(w, "")
		writeTable(w, "", append([][]string{{"NAMESPACE", "NAME", "CHECK", "STATE", "RESULT"}}, rows...))
	}
}

func stampOf(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return stamp(t.Time)
}

// filled marks empty cells, so that a script can split a row at spaces.
func filled(row []string) []string {
	for i := range row {
		row[i] = cmp.Or(row[i], none)
	}
	return row
}
