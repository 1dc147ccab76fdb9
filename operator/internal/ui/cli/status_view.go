package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/command"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

const barWidth = 20

func (s *session) writeClass(w io.Writer, class *v1alpha1.ControllerClass, members []*v1alpha1.Context, wide bool) {
	status := &class.Status
	writeLine(w, "Class %s: %d Contexts, released %s", class.Name, status.Contexts,
		cmp.Or(status.ReleasedVersion, "nothing yet"))
	if origin := explain.Origin(class); origin != "" {
		writeLine(w, "  From: %s", origin)
	}
	for _, signer := range explain.Signers(class) {
		writeLine(w, "  Signed: %s", signer)
	}
	s.writeUnanswered(w, "  ", class, members)
	for _, hold := range explain.Holds(class, s.now()) {
		s.sayIn(w, yellow, "  %s: %s", hold.State, hold.Message)
	}
	for _, c := range status.Conditions {
		switch isTrue := c.Status == metav1.ConditionTrue; {
		case isTrue && c.Type == v1alpha1.ConditionStalled && explain.SaidByRollout(class, c.Message):
			s.sayIn(w, red, "  Stalled: %s, for the reason below", c.Reason)
		case isTrue && c.Type == v1alpha1.ConditionStalled:
			s.sayIn(w, red, "  Stalled: %s", c.Message)
		case !isTrue && c.Type == v1alpha1.ConditionSourceReady:
			s.sayIn(w, red, "  Source: %s", c.Message)
		case isTrue && c.Type == v1alpha1.ConditionReconciling:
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
	if savings := explain.Savings(members); savings != "" {
		writeLine(w, "  Sleep: %s", savings)
	}
	for _, line := range explain.SharedObjects(class, !wide) {
		writeLine(w, "  Shared: %s", line)
	}
	if refused := explain.Refused(members); refused != "" {
		s.sayIn(w, yellow, "  Refused: %s; kubectl stagger explain lists them", refused)
	}
	for _, line := range explain.Checks(class, !wide) {
		writeLine(w, "  Checks: %s", line)
	}
	maxNames := 3
	if wide {
		maxNames = policy.MaxNames
	}
	for _, rollout := range explain.Rollouts(class, maxNames, s.now()) {
		s.writeRollout(w, class.Name, rollout)
	}
}

func (s *session) writeRollout(w io.Writer, class string, r explain.Rollout) {
	title := r.Title
	if r.Channel != "" {
		title += " (" + r.Channel + ")"
	}
	title += ": " + r.State
	if r.Message != "" && !r.SaidByWave {
		title += ": " + r.Message
	}
	writeLine(w, "")
	s.sayIn(w, cmp.Or(map[explain.Health]colour{explain.Good: green, explain.Bad: red}[r.Health], yellow),
		"  %s", title)

	var rows [][]string
	var commands []string
	for _, wave := range r.Waves {
		rows = append(rows, []string{
			wave.Name, bar(wave.WaveStatus), fmt.Sprintf("%d/%d", wave.Updated, wave.Total), wave.Summary,
		})
		if wave.NeedsApproval {
			commands = append(commands, "To go on: "+command.Approve(class, wave.Name, r.Version))
		}
	}
	writeTable(w, "    ", rows)
	switch retry := command.Retry(class, r.Version); {
	case r.Earlier:
		commands = []string{"To lift the halt: " + retry}
	case r.Retriable && r.Health == explain.Bad:
		commands = []string{"To try again: " + retry}
	case r.Retriable:
		commands = append(commands, "To try again where it failed: "+retry)
	case len(commands) == 0 && r.Command != "":
		commands = []string{"To go on: " + r.Command}
	}
	for _, line := range slices.Concat(r.Failures, commands) {
		writeLine(w, "    %s", line)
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

func (s *session) writeContexts(w io.Writer, contexts []*v1alpha1.Context, wide bool) {
	if len(contexts) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "CURRENT", "TARGET", "PHASE", "REASON", "NEXT TRANSITION"}}
	if wide {
		rows[0] = append(rows[0], "WAVE", "MESSAGE")
	}
	for _, c := range contexts {
		why := explain.Headline(c)
		row := []string{
			c.Namespace, c.Name, c.Status.CurrentVersion, c.Status.TargetVersion, string(c.Status.Phase), why.Reason,
			stampOf(explain.NextTransition(c)),
		}
		if wide {
			row = append(row, c.Status.Wave, why.Message)
		}
		rows = append(rows, filled(row))
	}
	writeTable(w, "", rows)
	s.writeUnanswered(w, "", nil, contexts)
	writeRemarks(w, contexts)
	writeChecks(w, "", contexts, wide, v1alpha1.CheckPassing)
	writeSleep(w, contexts)
}

// writeRemarks says what the table would otherwise hide: a setting that has no effect, and a refused request.
func writeRemarks(w io.Writer, contexts []*v1alpha1.Context) {
	for _, c := range contexts {
		for _, why := range explain.Ignored(c.Status.Ignored) {
			writeLine(w, "%s: %s", explain.NameOf(c), why)
		}
	}
	if refused := explain.Refused(contexts); refused != "" {
		writeLine(w, "%s; kubectl stagger explain lists them.", refused)
	}
}

// writeUnanswered names what has been edited since its status was written. The class may be nil.
func (s *session) writeUnanswered(
	w io.Writer, indent string, class *v1alpha1.ControllerClass, contexts []*v1alpha1.Context,
) {
	var names []string
	if class != nil && explain.Unanswered(class, s.now()) {
		names = append(names, explain.NameOf(class))
	}
	for _, c := range contexts {
		if explain.Unanswered(c, s.now()) || class != nil && explain.MissesPauseOf(c, class, s.now()) {
			names = append(names, explain.NameOf(c))
		}
	}
	if len(names) > 0 {
		s.sayIn(w, yellow, "%s%s", indent, explain.NotActedOn(names, s.operator.Presence()))
	}
}

// writeChecks lists the results of checks. Unless wide is set, it leaves out those in some states.
func writeChecks(w io.Writer, indent string, contexts []*v1alpha1.Context, wide bool, hidden ...v1alpha1.CheckState) {
	var rows [][]string
	for _, c := range contexts {
		for _, check := range c.Status.Checks {
			if wide || !slices.Contains(hidden, check.State) {
				rows = append(rows, []string{c.Namespace, c.Name, check.Name, string(check.State), check.Message})
			}
		}
	}
	if len(rows) > 0 {
		writeLine(w, "")
		writeTable(w, indent, append([][]string{{"NAMESPACE", "NAME", "CHECK", "STATE", "RESULT"}}, rows...))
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
