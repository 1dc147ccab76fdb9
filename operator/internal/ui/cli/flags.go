package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stagger-operator/stagger/pkg/window"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(text string) error {
	i := slices.IndexFunc(c.allowed, func(word string) bool { return strings.EqualFold(word, text) })
	if i < 0 {
		return fmt.Errorf("use one of: %s", strings.Join(c.allowed, ", "))
	}
	*c.value = c.allowed[i]
	return nil
}

func addChoiceFlag(cmd *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	cmd.Flags().VarP(choice{value, allowed}, name, shorthand, usage+". One of: "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// days is a duration flag that also takes the unit d.
type days time.Duration

func (d *days) Type() string { return "duration" }

func (d *days) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *days) Set(text string) error {
	parsed, err := window.ParseDuration(text)
	*d = days(parsed)
	return err
}

// after returns the time that long after now, or zero for no duration.
func (d *days) after(now time.Time) time.Time {
	if *d == 0 {
		return time.Time{}
	}
	return now.Add(time.Duration(*d))
}

// refuseEmpty keeps an unset shell variable from turning a flag into its default, which may be wider.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flags().Lookup(name); f != nil && f.Changed && strings.Trim(f.Value.String(), `[]" `) == "" {
			return fmt.Errorf("--%s is empty; give it a value or leave it out", name)
		}
	}
	return nil
}
