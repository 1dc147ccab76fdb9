package cli

import (
	"cmp"
	"io"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
)

// writeSleep lists the Contexts that may sleep.
func writeSleep(w io.Writer, contexts []*v1alpha1.Context) {
	var rows [][]string
	for _, c := range contexts {
		status := c.Status.Sleep
		if status == nil {
			continue
		}
		woken := ""
		if last := status.LastWakeUp; last != nil {
			woken = string(last.Cause) + " at " + stamp(last.Time.Time)
		}
		why := cmp.Or(explain.WhyAsleep(c), explain.KeptAwakeBy(c))
		rows = append(rows, filled([]string{c.Namespace, c.Name, stampOf(status.Since), woken, why}))
	}
	if len(rows) > 0 {
		writeLine(w, "")
		header := []string{"NAMESPACE", "NAME", "ASLEEP SINCE", "LAST WOKEN BY", "ASLEEP OR AWAKE BECAUSE"}
		writeTable(w, "", append([][]string{header}, rows...))
		writeLine(w, "%s.", explain.Savings(contexts))
	}
}
