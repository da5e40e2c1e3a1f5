package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
)

func newImportCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Write the keys of a dump from Tenure, etcd or Consul",
		Long: `Write the keys of a dump made by "tenure export", "etcdctl get -w json" or
"consul kv export", or by the HTTP API of etcd or Consul. The whole file is checked
first. The keys that differ are then written, in transactions of up to 1,000.

With --dry-run and --prune it compares two stores.`,
		Example: `  tenure import all.json
  consul kv export gw/ | tenure import - --under /from-consul/
  etcdctl get /gw/ --prefix -w json | tenure import - --prefix /gw/ --prune --dry-run --exit-code`,
		Args: arguments(1, 1),
	}
	options := addPlanFlags(cmd)
	emptyValues := cmd.Flags().Bool("empty-values", false, "accept a dump that gives no key a value")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		file, err := readInput(cmd, p, args[0], func(r io.Reader) (dump.Dump, error) { return dump.Read(r, options.under) })
		if err != nil {
			return err
		}
		if file.KeysOnly && !*emptyValues {
			return errors.New("no key in the dump has a value, as if it was made with --keys-only; dump again, or add --empty-values if they are all empty")
		}
		for _, warning := range file.Warnings {
			p.notef("Warning: %s.", warning)
		}
		plan, err := options.compare(ctx, c, p, file.Items)
		if err != nil {
			return err
		}
		if err := importPlan(ctx, c, p, plan, options); err != nil {
			return err
		}
		return options.difference(plan)
	})
	return cmd
}

func importPlan(ctx context.Context, c *client.Client, p *printer, plan dump.Plan, options *planFlags) (err error) {
	var result struct {
		Keys      int          `json:"keys"`
		Written   int          `json:"written"`
		Unchanged int          `json:"unchanged"`
		Deleted   int          `json:"deleted"`
		Changes   []api.Change `json:"changes,omitzero"`
		Revision  uint64       `json:"revision,omitempty"`
	}
	result.Deleted, result.Unchanged = plan.Deleted(), len(plan.Unchanged)
	result.Written = len(plan.Changes) - result.Deleted
	result.Keys = result.Written + result.Unchanged
	if options.dryRun || options.prune {
		if result.Changes, err = options.show(ctx, c, p, plan); err != nil {
			return err
		}
	}
	if options.dryRun {
		progress := p.startProgress("Checking", -1)
		err := dump.CheckImport(ctx, c, plan, options.write.options()...)
		progress.end()
		if err != nil {
			return err
		}
		return report(p, result, fmt.Sprintf("would import %s: %d to write, %d unchanged, %d to delete", countKeys(result.Keys), result.Written, result.Unchanged, result.Deleted))
	}
	progress := p.startProgress("Importing", len(plan.Changes))
	plan, err = dump.Import(ctx, c, plan, progress.set, options.write.options()...)
	progress.end()
	if err != nil {
		return err
	}
	result.Revision = plan.Revision
	return report(p, result, fmt.Sprintf("imported %s: %d written, %d unchanged, %d deleted", countKeys(result.Keys), result.Written, result.Unchanged, result.Deleted))
}
