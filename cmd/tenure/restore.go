package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/node"
)

func addRestoreFlags(set *pflag.FlagSet) *node.RestoreConfig {
	config := new(node.RestoreConfig)
	set.StringVar(&config.DataDir, "data-dir", "", "the node's data `directory`")
	set.Uint64Var(&config.MinRevision, "min-revision", 0, "the least `REVISION` to start at (default: the Unix time in microseconds)")
	set.BoolVar(&config.HoldersStopped, "holders-stopped", false, "grant at once, because every member and worker of the old cluster has stopped")
	return config
}

func newRestoreCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE|- --data-dir DIR",
		Short: "Make a new one-node cluster from a backup",
		Long: `Write the data directory of a new one-node cluster from a backup. "tenure serve"
starts it under any name, and other nodes then join it with empty directories.
Nothing is touched if the backup is damaged, or the directory has data.`,
		Example: `  tenure restore tenure.backup --data-dir n1
  tenure restore tenure.backup --dry-run`,
		Args: arguments(1, 1),
	}
	config := addRestoreFlags(cmd.Flags())
	cmd.Flags().BoolVar(&config.DryRun, "dry-run", false, "check the backup and say what it holds; write nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if config.DataDir == "" && !config.DryRun {
			return usageError(cmd, errors.New("--data-dir is missing"))
		}
		p := flags.printer(cmd)
		backup, err := openInput(cmd, p, args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		progress := p.startProgress("restoring", -1)
		r, err := node.Restore(backup, *config)
		progress.end()
		if err != nil {
			return err
		}
		return report(p, r, describeRestoration(r, *config))
	}
	return cmd
}

func newRecoverCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover --data-dir DIR",
		Short: "Make a new one-node cluster from a survivor, when the quorum is lost for good",
		Long: `Make a new one-node cluster from the data of a stopped node, when the quorum is
lost for good. Without --confirm it only shows what it would do.

The result may lack the last writes that were acknowledged, and hold some that
never were. Of several survivors, take the one whose log ends in the highest
term, and then at the highest index. Empty the others' directories.`,
		Example: `  tenure recover --data-dir n1
  tenure recover --data-dir n1 --confirm`,
		Args: arguments(0, 0),
	}
	config := addRestoreFlags(cmd.Flags())
	confirmed := cmd.Flags().Bool("confirm", false, "do it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.DryRun = !*confirmed
		p := flags.printer(cmd)
		progress := p.startProgress("reading the log", -1)
		r, err := node.Recover(*config)
		progress.end()
		if err != nil {
			return err
		}
		if config.DryRun {
			defer p.notef("To do this, run the command again with --confirm.")
		}
		return report(p, r, describeRestoration(r, *config))
	}
	return cmd
}

func describeRestoration(r node.Restoration, config node.RestoreConfig) string {
	lines := []string{"From: " + describeContents(r.Old)}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if r.Index > 0 {
		say("Log:  ends in term %d, at index %d", r.Term, r.Index)
	}
	say("To:   revision %d of a new cluster; keys: %d, entities: %d", r.New.Revision, r.New.Keys, r.New.Entities)
	say("Dropped: the history, every lease with its keys and grants, and the members %s with their candidacies.", strings.Join(r.Members, ", "))
	if r.Moratorium > 0 {
		say("Nothing is granted for the first %v, in which the old cluster's leases run out.", r.Moratorium)
	}
	if r.Topic != "" {
		say("The topics of %s are left alone until: tenure kafka takeover", r.Topic)
	}
	if config.DryRun {
		say("Nothing has been changed.")
	} else {
		say("Start it with: tenure serve --data-dir %s", config.DataDir)
	}
	return strings.Join(lines, "\n")
}
