package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
	"github.com/stagger-operator/stagger/operator/internal/ui/inspect"
)

var errDeclined = errors.New("that change was not made")

// change holds the flags of every command that writes.
type change struct {
	dryRun, output string
	// asks is true for a command that asks a person before an edit with a warning. One answer holds for all edits.
	asks, agreed, declined bool
	// preview is that of the last edit, until it is printed.
	preview edit.Preview
	// fellShort is true once an edit has had a caveat.
	fellShort bool
	// told has the effects that were printed, so that a command on many Contexts says each once.
	told map[string]bool
}

func (c *change) addFlags(cmd *cobra.Command) {
	c.dryRun, c.told = string(edit.DryRunNone), map[string]bool{}
	addChoiceFlag(cmd, &c.dryRun, "dry-run", "", "Show the change without making it", string(edit.DryRunNone),
		string(edit.DryRunClient), string(edit.DryRunServer))
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(edit.DryRunClient)
	addOutputFlag(cmd, &c.output, formatName)
}

func (c *change) addYesFlag(cmd *cobra.Command) {
	c.asks = true
	cmd.Flags().BoolVarP(&c.agreed, "yes", "y", false, "On a terminal, do not ask first if there is a warning")
}

// editor warns where the dashboard refuses, because a script may well pin a version just before the
// operator finds it, or add a window before its class.
func (c *change) editor(s *session) edit.Editor {
	return edit.Editor{
		Client: s.client, DryRun: edit.DryRun(c.dryRun), Force: true, Classes: s.classes,
		Confirm: func(p edit.Preview) error { return c.confirm(s, p) },
	}
}

func (c *change) confirm(s *session, p edit.Preview) error {
	c.preview = p
	if len(p.Warnings) == 0 || !c.asks || c.agreed || c.isDryRun() || !s.interactive {
		return nil
	}
	s.warnOfEach(p.Warnings)
	c.preview.Warnings = nil
	if c.declined || !s.ask("Go ahead all the same?") {
		c.declined = true
		return errDeclined
	}
	c.agreed = true
	return nil
}

func (c *change) isDryRun() bool { return edit.DryRun(c.dryRun) != edit.DryRunNone }

// each edits every target, going on past those that fail: in an emergency, most paused is better
// than none.
func (c *change) each(
	ctx context.Context, s *session, sc *scope, targets []client.Object, done string, do func(client.Object) error,
) error {
	var changed []client.Object
	errs := []error{sc.missed}
	for _, target := range targets {
		if err := do(target); err != nil {
			c.preview, errs = edit.Preview{}, append(errs, err)
			continue
		}
		changed = append(changed, target)
		if sc.spansNamespaces(s) && target.GetNamespace() != "" {
			c.announce(s, target, fmt.Sprintf("in namespace %s %s", target.GetNamespace(), done))
		} else {
			c.announce(s, target, done)
		}
	}
	if isStructured(c.output) && len(changed) > 0 {
		errs = append(errs, s.writeObjects(s.Out, c.output, changed, !sc.several(s)))
	}
	if len(changed) > 0 && !c.isDryRun() {
		// The first edit is the one that the operator has had the most time for.
		s.warnOfEach(inspect.Answer(ctx, s.client, changed[0]))
	}
	return errors.Join(errs...)
}

// finish prints the one object that a command has changed.
func (c *change) finish(ctx context.Context, s *session, object client.Object, done string) error {
	return c.each(ctx, s, &scope{}, []client.Object{object}, done, func(client.Object) error { return nil })
}

func (c *change) announce(s *session, object client.Object, done string) {
	p := c.preview
	c.preview, c.fellShort = edit.Preview{}, c.fellShort || p.Caveat != ""
	s.warnOfEach(p.Warnings)
	if p.Caveat != "" {
		done += ", " + p.Caveat
	}
	suffix := map[edit.DryRun]string{
		edit.DryRunClient: " (dry run)",
		edit.DryRunServer: " (server dry run)",
	}[edit.DryRun(c.dryRun)]
	switch c.output {
	case "":
		s.say("%s %s%s", s.nameOf(object), done, suffix)
	case formatName:
		s.say("%s", s.nameOf(object))
	}
	// Standard output keeps to one line for each object, which scripts read.
	for _, effect := range p.Effects {
		if !c.told[effect] {
			s.tell("  %s", effect)
		}
		c.told[effect] = true
	}
}
