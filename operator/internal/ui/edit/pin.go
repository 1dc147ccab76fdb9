package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/ui/explain"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// Pin sets a Context's version to an exact one or a range. It refuses one that the Context cannot have.
func (e Editor) Pin(ctx context.Context, c *v1alpha1.Context, version string) error {
	if strings.TrimSpace(version) == "" {
		return errors.New("the version is empty: give one such as 1.2.3 or ~1.2, or use unpin")
	}
	wanted, err := channel.ParseRange(version)
	if err != nil {
		return err
	}
	if err := e.load(ctx, c); err != nil {
		return err
	}
	var p Preview
	one := e.verdictOn(ctx, c)
	switch why := explain.WhyNotPin(c, one.known.Class, wanted); {
	case why != "" && !e.Force:
		return fmt.Errorf("%s cannot be pinned to %s: %s", explain.NameOf(c), version, why)
	case why != "":
		p.Caveat = "but that has no effect for now"
		p.warn("%s cannot have %s for now: %s", explain.NameOf(c), version, why)
	default:
		p.tellOfPin(one, wanted)
	}
	return e.setVersion(ctx, c, version, p)
}

// Unpin lets a Context follow its channel.
func (e Editor) Unpin(ctx context.Context, c *v1alpha1.Context) error {
	if err := e.load(ctx, c); err != nil {
		return err
	}
	var p Preview
	switch explain.PinOf(c) {
	case explain.Overridden:
		p.tell("An override of the class goes on setting its version.")
	case explain.Pinned, explain.PinIgnored:
		if slices.Contains(c.Status.TenantMayNot, v1alpha1.PermissionPin) {
			p.tell("The class has ignored the pin, so its version stays as it is.")
		} else if !p.warnIfChangeWaits(e.verdictOn(ctx, c), record.Tenant) {
			p.tell("It follows its channel again, and so takes the newest version that has reached its wave.")
		}
	}
	return e.setVersion(ctx, c, "", p)
}

func (e Editor) setVersion(ctx context.Context, c *v1alpha1.Context, version string, p Preview) error {
	switch earlier := c.Spec.Version; {
	case earlier == "" && version == "":
		p.tell("There is no pin to remove from %s.", explain.NameOf(c))
	case earlier != "" && earlier != version:
		ends := fmt.Sprintf("This ends the pin of %s to %q.", explain.NameOf(c), earlier)
		p.Effects = slices.Insert(p.Effects, 0, ends)
	}
	if err := e.confirm(p); err != nil {
		return err
	}
	c.Spec.Version = version
	return e.merge(ctx, c, map[string]any{"spec": map[string]any{"version": orNull(version)}})
}

// tellOfPin is for a version that the Context can have.
func (p *Preview) tellOfPin(one prediction, wanted channel.Range) {
	c := one.context
	current, target := c.Status.CurrentVersion, c.Status.TargetVersion
	isSwapping := target != current && explain.Headline(c).Reason == v1alpha1.ReasonSwapping
	exact, isExact := wanted.Exact()
	hasNewer := slices.ContainsFunc(c.Status.AvailableVersions, func(version string) bool {
		return wanted.Contains(version) && channel.Compare(version, current) > 0
	})
	switch {
	case current == "":
	case isSwapping && wanted.Contains(target):
		p.tell("The swap to %s is under way, and goes on.", target)
	case isSwapping && exact == current:
		p.tell("This ends the swap to %s that is under way, and goes back to %s.", target, current)
	case wanted.Contains(current) && !hasNewer && !isSwapping:
		p.tell("It stays on %s.", current)
	case p.warnIfChangeWaits(one, record.Tenant):
	case !isExact:
		p.tell("It takes the newest version in that range that has reached its wave.")
	case c.Status.Phase == v1alpha1.PhaseSleeping:
		p.tell("It starts on %s when it next wakes.", exact)
	default:
		p.tell("This swaps %s for %s now, unless the package forbids that step.", current, exact)
	}
}

// warnIfChangeWaits says when the gate keeps a Context from another version for now.
func (p *Preview) warnIfChangeWaits(one prediction, by record.Author) (waits bool) {
	why := explain.WhyChangeWaits(one.after, by)
	if why != "" {
		p.Caveat = "but that has to wait"
		p.warn("The version of %s does not change for now: %s", explain.NameOf(one.context), why)
	}
	return why != ""
}
