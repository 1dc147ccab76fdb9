package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

func newExplainCommand(s *session) *cobra.Command {
	var sc scope
	var output string
	cmd := &cobra.Command{
		Use:               "explain [CONTEXT]",
		Short:             "Tell why a controller is stopped or on its version, and what happens next",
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
			if len(contexts) == 0 {
				return errors.Join(fmt.Errorf("no Context found in %s", sc.where(s)), sc.missed)
			}
			var all []explain.Explanation
			for _, c := range contexts {
				e := explain.Context(c, s.now())
				// The history costs a request for each Context, and the rest stands without it.
				if !sc.several(s) {
					e.History, _ = inspect.History(cmd.Context(), s.client, client.ObjectKeyFromObject(c))
				}
				all = append(all, e)
			}
			switch {
			case isStructured(output) && sc.name != "" && !sc.several(s):
				return writeStructured(s.Out, output, all[0])
			case isStructured(output):
				return errors.Join(writeStructured(s.Out, output, map[string]any{"items": all}), sc.missed)
			}
			for i, e := range all {
				if i > 0 {
					s.say("")
				}
				s.writeExplanation(e, contexts[i].Status.Phase)
			}
			return sc.missed
		},
	}
	sc.addListFlags(cmd)
	addOutputFlag(cmd, &output)
	return cmd
}

func (s *session) writeExplanation(e explain.Explanation, phase v1alpha1.Phase) {
	shade := yellow
	switch phase {
	case v1alpha1.PhaseRunning, v1alpha1.PhaseSleeping:
		shade = green
	case v1alpha1.PhaseStalled:
		shade = red
	default:
	}
	s.sayIn(s.Out, shade, "%s in namespace %s is %s.", e.Name, e.Namespace, e.State)
	lines := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				s.say("  %-9s%s", label, text)
			}
		}
	}
	lines("Why:", e.Why...)
	lines("Version:", e.Version)
	lines("Check:", e.Checks...)
	lines("Refused:", e.Refusals...)
	lines("Sleep:", e.Sleep...)
	lines("Next:", e.Next)
	lines("Note:", e.Notes...)
	for _, event := range e.History {
		lines("Recent:", stamp(event.At)+" "+event.Message)
	}
	for _, action := range e.Actions {
		lines("Run:", action.Command+"   # "+action.Effect)
	}
}
