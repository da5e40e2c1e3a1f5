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

func newExportCommand(flags *clientFlags) *cobra.Command {
	var req client.SnapshotRequest
	cmd := &cobra.Command{
		Use:   "export [PREFIX]",
		Short: "Print the keys under a prefix as a file for import",
		Long: `Print the keys under a prefix, as they were at one revision, as a file for import.
It holds keys and values only: no history, leases or ownership.`,
		Example: `  tenure export > all.json
  tenure export /app/ > app.json`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			req.Prefix = argumentOr(args, 0, "/")
			progress := p.startProgress("Fetching the keys", -1)
			snapshot, err := c.Snapshot(ctx, req)
			progress.end()
			if err != nil {
				return err
			}
			if err := dump.Write(p.stdout, snapshot.Items); err != nil {
				return err
			}
			p.notef("Exported %s at revision %d.", countKeys(len(snapshot.Items)), snapshot.Revision)
			return nil
		}),
	}
	cmd.Flags().Uint64Var(&req.Revision, "revision", 0, "export the store as it was at this `REVISION` (default: the newest)")
	cmd.Flags().BoolVar(&req.Stale, "stale", false, "export one node's own state, which may lag but needs no leader")
	return cmd
}

func newImportCommand(flags *clientFlags) *cobra.Command {
	var dryRun, emptyValues bool
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Write the keys of a dump from Tenure, etcd or Consul",
		Long: `Write the keys of a dump made by "tenure export", "etcdctl get -w json" or
"consul kv export". The whole file is checked before anything is written. It is
then written in transactions of up to 1,000 keys, over any keys that exist.`,
		Example: `  tenure import all.json
  etcdctl get /gw/ --prefix -w json | tenure import -
  consul kv export gw/ | tenure import - --dry-run`,
		Args: arguments(1, 1),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the file, and write nothing")
	cmd.Flags().BoolVar(&emptyValues, "empty-values", false, "accept a dump from etcd in which every value is empty")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		file, err := readInput(cmd, p, args[0], dump.Read)
		if err != nil {
			return err
		}
		if file.KeysOnly && !emptyValues {
			return errors.New("no key in the dump has a value, as if it was made with --keys-only; dump again, or add --empty-values if they are all empty")
		}
		for _, warning := range file.Warnings {
			p.notef("Warning: %s.", warning)
		}
		result := struct {
			Keys     int    `json:"keys"`
			Revision uint64 `json:"revision,omitempty"`
		}{Keys: len(file.Items)}
		if dryRun {
			return report(p, result, "would import "+countKeys(result.Keys))
		}
		progress := p.startProgress("Importing", result.Keys)
		result.Revision, err = dump.Import(ctx, c, file.Items, progress.set)
		progress.end()
		if err != nil {
			return err
		}
		return report(p, result, "imported "+countKeys(result.Keys))
	})
	return cmd
}

func newApplyCommand(flags *clientFlags) *cobra.Command {
	var (
		scope  dump.Scope
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "apply FILE|-",
		Short: "Make the store match a JSON or YAML map of keys to values",
		Long: `Make the store match a JSON or YAML map of keys to values. It shows the
difference and commits it as one transaction, which fails if someone else has
changed one of the keys meanwhile. A value is stored as it was typed: 010, no
and 1.10 stay 010, no and 1.10.`,
		Example: `  tenure apply app.yaml --dry-run
  tenure apply app.yaml --prefix /app/ --prune`,
		Args: arguments(1, 1),
	}
	cmd.Flags().StringVar(&scope.Prefix, "prefix", "", "the `PREFIX/` under which all the file's keys must lie")
	cmd.Flags().BoolVar(&scope.Prune, "prune", false, "delete the keys under --prefix that the file does not have")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		want, err := readInput(cmd, p, args[0], func(r io.Reader) ([]api.Item, error) { return dump.ReadMap(r, args[0]) })
		if err != nil {
			return err
		}
		progress := p.startProgress("Comparing", -1)
		plan, err := dump.NewPlan(ctx, c, want, scope)
		progress.end()
		if err != nil {
			return err
		}
		return applyPlan(ctx, c, p, plan, dryRun)
	})
	return cmd
}

func applyPlan(ctx context.Context, c *client.Client, p *printer, plan dump.Plan, dryRun bool) (err error) {
	if !p.json {
		if err := p.changes(plan.Changes); err != nil {
			return err
		}
	}
	if err := plan.Check(); err != nil {
		return err
	}
	result := struct {
		Changes  []api.Change `json:"changes"`
		Revision uint64       `json:"revision,omitempty"`
	}{Changes: plan.Changes}
	changed := countKeys(len(plan.Changes))
	switch {
	case len(plan.Changes) == 0:
		p.notef("The store already matches the file.")
	case dryRun:
		p.notef("Dry run: %s would change.", changed)
	default:
		if result.Revision, err = plan.Commit(ctx, c); err != nil {
			return err
		}
		return report(p, result, fmt.Sprintf("changed %s at revision %d", changed, result.Revision))
	}
	if p.json {
		return printJSON(p, result)
	}
	return nil
}
