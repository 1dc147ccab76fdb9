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
	asks, agreed bool
	// rehearsing is true while edits are only previewed.
	rehearsing bool
	// preview is that of the last edit, until it is printed.
	preview edit.Preview
	// fellShort is true once an edit has had a caveat.
	fellShort bool
	// told has the effects and warnings that were printed, so that a command on many Contexts says each once.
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

func (c *change) mustAsk(s *session) bool {
	return c.asks && !c.agreed && !c.isDryRun() && s.interactive
}

func (c *change) confirm(s *session, p edit.Preview) error {
	c.preview = p
	switch {
	case c.rehearsing:
		return errDeclined
	case len(p.Warnings) == 0 || !c.mustAsk(s):
		return nil
	}
	return c.ask(s, p.Warnings)
}

func (c *change) ask(s *session, warnings []string) error {
	c.warnOnce(s, warnings)
	c.agreed = s.ask("Go ahead all the same?")
	if !c.agreed {
		return errDeclined
	}
	return nil
}

// askForAll previews every edit before the first is made, so that a No leaves all targets as they are.
func (c *change) askForAll(s *session, targets []client.Object, do func(client.Object) error) error {
	var warnings []string
	c.rehearsing = true
	for _, target := range targets {
		copied, _ := target.DeepCopyObject().(client.Object)
		_ = do(copied) // A fault is reported when the edit is made.
		warnings, c.preview = append(warnings, c.preview.Warnings...), edit.Preview{}
	}
	c.rehearsing = false
	if len(warnings) == 0 {
		return nil
	}
	return c.ask(s, warnings)
}

func (c *change) warnOnce(s *session, warnings []string) {
	for _, warning := range warnings {
		if c.isNews(warning) {
			s.warn("%s", warning)
		}
	}
}

// isNews is true only the first time that it is asked about a sentence.
func (c *change) isNews(sentence string) bool {
	told := c.told[sentence]
	c.told[sentence] = true
	return !told
}

func (c *change) isDryRun() bool { return edit.DryRun(c.dryRun) != edit.DryRunNone }

// each edits every target, going on past those that fail: in an emergency, most paused is better
// than none.
func (c *change) each(
	ctx context.Context, s *session, sc *scope, targets []client.Object, done string, do func(client.Object) error,
) error {
	if len(targets) > 1 && c.mustAsk(s) {
		if err := c.askForAll(s, targets, do); err != nil {
			return err
		}
	}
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
	c.warnOnce(s, p.Warnings)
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
		if c.isNews(effect) {
			s.tell("  %s", effect)
		}
	}
}
