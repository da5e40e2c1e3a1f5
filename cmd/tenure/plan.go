package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
)

// exitDifferent answers --exit-code.
const exitDifferent = exitStatus(2)

// planFlags is the flags of the commands that compare files with the store.
type planFlags struct {
	under, prefix           string
	prune, dryRun, exitCode bool
	write                   writeFlags
	secrets                 secretFlags
}

func addPlanFlags(cmd *cobra.Command) *planFlags {
	f, set := new(planFlags), cmd.Flags()
	set.StringVar(&f.under, "under", "", "put the keys below this `PREFIX/`")
	set.StringVar(&f.prefix, "prefix", "", "the `PREFIX/` under which all the keys must lie (default: that of --under)")
	set.BoolVar(&f.prune, "prune", false, "delete the other keys under --prefix, unless they are tied to a lease")
	set.BoolVar(&f.dryRun, "dry-run", false, "show the difference, and change nothing")
	set.BoolVar(&f.exitCode, "exit-code", false, "with --dry-run, exit with status 2 if there is a difference")
	f.write.addMessage(set)
	f.secrets.add(set)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.exitCode && !f.dryRun {
			return usageError(cmd, errors.New("--exit-code needs --dry-run"))
		}
		if f.under == "" {
			if set.Changed("under") {
				return errors.New("--under is empty; is a shell variable unset?")
			}
			return nil
		}
		_, err := api.ParseFolder(f.under)
		return err
	}
	return f
}

func (f *planFlags) compare(ctx context.Context, c *client.Client, p *printer, want []api.Item) (dump.Plan, error) {
	defer p.startProgress("Comparing", -1).end()
	return dump.NewPlan(ctx, c, want, dump.Scope{Prefix: cmp.Or(f.prefix, f.under), Prune: f.prune})
}

// show prints a plan's changes, unless the output is JSON, and returns them as that may have them.
func (f *planFlags) show(ctx context.Context, c *client.Client, p *printer, plan dump.Plan) ([]api.Change, error) {
	mask, err := f.secrets.mask(ctx, c)
	if err != nil {
		return nil, err
	}
	changes := mask.changes(plan.Changes)
	if p.json {
		return changes, nil
	}
	return changes, p.changes(changes)
}

// difference returns what a command that has compared ends with.
func (f *planFlags) difference(plan dump.Plan) error {
	if f.exitCode && len(plan.Changes) > 0 {
		return exitDifferent
	}
	return nil
}
