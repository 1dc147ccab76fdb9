package cli

import "github.com/spf13/cobra"

func newWindowsCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "windows",
		Aliases: []string{"window"},
		Short:   "List, add, delete and check the windows in which controllers may run or be upgraded",
		// Without these two, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newWindowsListCommand(s), newWindowsAddCommand(s), newWindowsDeleteCommand(s),
		newWindowsCheckCommand(s))
	return cmd
}
