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

// change holds the flags of every command that writes.
type change struct {
	dryRun, output string
	force          bool
	// preview is that of the last edit, until it is printed.
	preview edit.Preview
	// fellShort is true once an edit has had a caveat.
	fellShort bool
}

func (c *change) addFlags(cmd *cobra.Command) {
	c.dryRun = string(edit.DryRunNone)
	addChoiceFlag(cmd, &c.dryRun, "dry-run", "", "Show the change without making it", string(edit.DryRunNone), string(edit.DryRunClient), string(edit.DryRunServer))
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(edit.DryRunClient)
	addOutputFlag(cmd, &c.output, formatName)
}

func (c *change) editor(s *session) edit.Editor {
	return edit.Editor{
		Client: s.client, DryRun: edit.DryRun(c.dryRun), Force: c.force, Classes: s.classes,
		Confirm: func(p edit.Preview) error {
			c.preview = p
			return nil
		},
	}
}

func (c *change) isDryRun() bool { return edit.DryRun(c.dryRun) != edit.DryRunNone }

// each edits every target, going on past those that fail: in an emergency, most paused is better
// than none.
func (c *change) each(ctx context.Context, s *session, sc *scope, targets []client.Object, done string, do func(client.Object) error) error {
	var changed []client.Object
	var errs []error
	for _, target := range targets {
		if err := do(target); err != nil {
			c.preview, errs = edit.Preview{}, append(errs, withForceHint(err))
			continue
		}
		changed = append(changed, target)
		if sc.allNamespaces && target.GetNamespace() != "" {
			c.announce(s, target, fmt.Sprintf("in namespace %s %s", target.GetNamespace(), done))
		} else {
			c.announce(s, target, done)
		}
	}
	if isStructured(c.output) && len(changed) > 0 {
		errs = append(errs, s.writeObjects(s.Out, c.output, changed, !sc.several()))
	}
	if len(changed) > 0 && !c.isDryRun() {
		// The first edit is the one that the operator has had the most time for.
		s.warnOfEach(inspect.Answer(ctx, s.client, changed[0]))
	}
	return errors.Join(errs...)
}

func withForceHint(err error) error {
	if _, forceable := errors.AsType[*edit.NoEffectError](err); forceable {
		return fmt.Errorf("%w\nTo go ahead all the same, add --force", err)
	}
	return err
}

// finish prints the one object that a command has changed.
func (c *change) finish(ctx context.Context, s *session, object client.Object, done string) error {
	return c.each(ctx, s, &scope{}, []client.Object{object}, done, func(client.Object) error { return nil })
}

func (c *change) announce(s *session, object client.Object, done string) {
	p := c.preview
	c.preview, c.fellShort = edit.Preview{}, c.fellShort || p.Caveat != ""
	if s.warnOfEach(p.Warnings); p.Caveat != "" {
		done += ", " + p.Caveat
	}
	suffix := map[edit.DryRun]string{edit.DryRunClient: " (dry run)", edit.DryRunServer: " (server dry run)"}[edit.DryRun(c.dryRun)]
	switch c.output {
	case "":
		s.say("%s %s%s", s.nameOf(object), done, suffix)
		for _, effect := range p.Effects {
			s.say("  %s", effect)
		}
	case formatName:
		s.say("%s", s.nameOf(object))
	}
}
