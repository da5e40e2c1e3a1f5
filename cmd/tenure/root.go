package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tenure",
		Short: "A replicated config store and entity ownership, with every change on Kafka",
		Long: `A replicated config store and entity ownership, with every change on Kafka.

Every flag has an environment variable: --data-dir is TENURE_DATA_DIR. Data goes
to stdout and all else to stderr. The exit status is 1 after a failure, or 3 if
a write failed in such a way that it may have been applied. It is 4 if a write
was committed, but a gateway refused it or did not confirm it in time.`,
		Example: `  tenure dev
  tenure put /app/greeting hello
  tenure get /app/greeting`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Name() == cobra.ShellCompRequestCmd {
				return nil // Its command line, which outranks the environment, is yet to be parsed.
			}
			return flagsFromEnvironment(cmd.Flags())
		},
	}
	root.SetFlagErrorFunc(usageError)
	flags := addClientFlags(root.PersistentFlags())

	addSection(root, "Cluster:",
		newDevCommand(),
		newServeCommand(),
		newVersionCommand(flags),
		newStatusCommand(flags),
		newMemberCommand(flags),
		newBackupCommand(flags),
		newRestoreCommand(flags),
		newRecoverCommand(flags),
		newSettingsCommand(flags),
		newKeygenCommand(flags),
		newTokenCommand(flags),
		newAuditCommand(flags),
	)

	addSection(root, "Keys:",
		newPutCommand(flags),
		newGetCommand(flags),
		newLsCommand(flags),
		newDelCommand(flags),
		newTxnCommand(flags),
		newWatchCommand(flags),
		newHistoryCommand(flags),
		newDiffCommand(flags),
		newRollbackCommand(flags),
		newRuleCommand(flags),
		newImportCommand(flags),
		newExportCommand(flags),
		newApplyCommand(flags),
	)

	addSection(root, "Ownership:",
		newEntityCommand(flags),
		newWorkerCommand(flags),
		newPolicyCommand(flags),
		newPoolCommand(flags),
		newDrainCommand(flags),
		newUndrainCommand(flags),
		newRebalanceCommand(flags),
		newRunCommand(flags),
		newRunGuardCommand(),
	)

	addSection(root, "Kafka:",
		newTailCommand(flags),
		newMirrorCommand(flags),
		newGatewaysCommand(flags),
		newKafkaCommand(flags),
	)

	root.AddCommand(newCompletionCommand())
	root.InitDefaultHelpCmd()
	help, _, err := root.Find([]string{"help"})
	cobra.CheckErr(err)
	help.Example = "  tenure help entity register"
	addCompletions(root, flags)
	return root
}

// allCommands returns a command and all those below it.
func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, allCommands(sub)...)
	}
	return all
}

// addSection adds commands under a title in the help.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// newParentCommand returns a command that only holds others, and shows their examples.
func newParentCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use:   name,
		Short: short,
		// Left to itself, cobra answers a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for i, cmd := range commands {
		if i > 0 {
			parent.Example += "\n"
		}
		parent.Example += cmd.Example
		parent.AddCommand(cmd)
	}
	return parent
}

// arguments accepts from least to most arguments, and otherwise shows the usage line.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("too few arguments for %q", cmd.Use))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("the argument %q is one too many for %q", args[most], cmd.Use))
		}
		return nil
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
