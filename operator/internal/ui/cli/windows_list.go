package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/decide/gate"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/window"
)

type listedWindow struct {
	Namespace string `json:"namespace"`
	Context   string `json:"context"`
	v1alpha1.AppliedWindow
}

func newWindowsListCommand(s *session) *cobra.Command {
	var sc scope
	var output string
	cmd := &cobra.Command{
		Use:               "list [CONTEXT]",
		Aliases:           []string{"ls"},
		Short:             "Show which windows apply, where they come from and when each next changes",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := sc.open(s, cmd, args); err != nil {
				return err
			}
			contexts, err := sc.contexts(cmd.Context(), s)
			if err != nil {
				return err
			}
			listed := []listedWindow{}
			for _, c := range contexts {
				if c.Status.ObservedGeneration < c.Generation {
					s.warn("the operator has not yet seen the last edit of %s", explain.NameOf(c))
				}
				if why := explain.WhyWindowsAreMissing(c); why != "" {
					s.warn("the list is not complete for %s: %s", explain.NameOf(c), why)
				}
				for _, w := range c.Status.Windows {
					listed = append(listed, listedWindow{c.Namespace, c.Name, w})
				}
			}
			switch {
			case isStructured(output):
				return errors.Join(writeStructured(s.Out, output, map[string]any{"items": listed}), sc.missed)
			case len(listed) == 0:
				s.tell("No windows apply to a Context in %s.", sc.where(s))
			default:
				writeTable(s.Out, "", windowRows(listed, sc.spansNamespaces(s), output == formatWide))
			}
			warned := map[v1alpha1.WindowOrigin]bool{}
			for _, w := range listed {
				if w.ClusterUnknown && !warned[w.Origin] {
					warned[w.Origin] = true
					s.warn("%s %s %s", w.Origin.Kind, w.Origin.Name, gate.MissingClusterName)
				}
				if w.Error != "" {
					s.warn("a window of %s %s is unreadable: %s", w.Origin.Kind, w.Origin.Name, w.Error)
				}
			}
			return sc.missed
		},
	}
	sc.addListFlags(cmd)
	addOutputFlag(cmd, &output, formatWide)
	return cmd
}

func windowRows(listed []listedWindow, withNamespace, wide bool) [][]string {
	rows := [][]string{{
		"NAMESPACE", "CONTEXT", "FROM", "KIND", "WHEN", "BLOCKS", "ACTIVE", "NEXT CHANGE", "MANUAL SYNC", "DESCRIPTION",
	}}
	for _, w := range listed {
		from, active := w.Origin.Kind+"/"+w.Origin.Name, strconv.FormatBool(w.Active)
		if w.Imposed {
			from += " (imposed)"
		}
		if w.Error != "" {
			active = "unreadable"
		}
		rows = append(rows, filled([]string{
			w.Namespace, w.Context, from, strings.ToLower(w.Kind), when(w.Window), blocked(w.AppliedWindow),
			active, stampOf(w.NextChange), strconv.FormatBool(w.ManualSync), w.Description,
		}))
	}
	for i, row := range rows {
		if !wide {
			row = row[:len(row)-2]
		}
		if !withNamespace {
			row = row[1:]
		}
		rows[i] = row
	}
	return rows
}

func when(w v1alpha1.Window) string {
	switch {
	case w.Schedule != "":
		return w.Schedule + " for " + w.Duration + " (" + cmp.Or(w.TimeZone, "UTC") + ")"
	case w.End == "":
		return "from " + w.Start
	case w.Start == "":
		return "until " + w.End
	}
	return w.Start + " to " + w.End
}

func blocked(w v1alpha1.AppliedWindow) string {
	var objects []string
	for _, o := range w.Objects {
		text := o.Kind + "/" + cmp.Or(strings.Join(o.Names, ","), "*")
		if o.Selector != nil {
			text += " (by label)"
		}
		objects = append(objects, text)
	}
	return cmp.Or(strings.Join(objects, " "), w.Blocks, window.Running)
}
