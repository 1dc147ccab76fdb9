package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/ui/edit"
)

// change holds the flags of every command that writes.
type change struct {
	dryRun, output string
}

func (c *change) addFlags(cmd *cobra.Command) {
	c.dryRun = string(edit.DryRunNone)
	addChoiceFlag(cmd, &c.dryRun, "dry-run", "", "Show the change without making it", string(edit.DryRunNone), string(edit.DryRunClient), string(edit.DryRunServer))
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(edit.DryRunClient)
	addOutputFlag(cmd, &c.output, formatName)
}

func (c *change) editor(s *session) edit.Editor {
	return edit.Editor{Client: s.client, DryRun: edit.DryRun(c.dryRun)}
}

func (c *change) isDryRun() bool { return edit.DryRun(c.dryRun) != edit.DryRunNone }

// each edits every target, going on past those that fail: in an emergency, most paused is better
// than none.
func (c *change) each(s *session, sc *scope, targets []client.Object, done string, do func(client.Object) error) error {
	var changed []client.Object
	var errs []error
	for _, target := range targets {
		if err := do(target); err != nil {
			errs = append(errs, err)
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
	return errors.Join(errs...)
}

// finish prints the one object that a command has changed.
func (c *change) finish(s *session, object client.Object, done string) error {
	return c.each(s, &scope{}, []client.Object{object}, done, func(client.Object) error { return nil })
}

func (c *change) announce(s *session, object client.Object, done string) {
	suffix := map[edit.DryRun]string{edit.DryRunClient: " (dry run)", edit.DryRunServer: " (server dry run)"}[edit.DryRun(c.dryRun)]
	switch c.output {
	case "":
		s.say("%s %s%s", s.nameOf(object), done, suffix)
	case formatName:
		s.say("%s", s.nameOf(object))
	}
}

// warnIfIgnored tells a user who can read the class that an edit of a Context will have no effect.
func (s *session) warnIfIgnored(ctx context.Context, target client.Object, needs v1alpha1.Permission) {
	if _, isContext := target.(*v1alpha1.Context); !isContext {
		return
	}
	if class := s.readableClass(ctx, target.GetName()); class != nil && !policy.TenantMay(class, needs) {
		s.warn("this has no effect on %s: the class's tenantMay does not include %s", placeOf(target), needs)
	}
}
