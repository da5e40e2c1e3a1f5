package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
)

func newApplyCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Make the store match config files or directories",
		Long: `Make the store match config files or directories. It shows the difference and
commits it as one revision, unless someone else has changed one of the keys meanwhile.

A file is YAML, JSON, .properties or .env, as its name or --format says, and - is
stdin. Nested keys are joined by slashes. A value is stored as it was typed: 010,
no and 1.10 stay 010, no and 1.10. In a directory each file is one key.`,
		Example: `  tenure apply app.yaml --dry-run --exit-code
  tenure apply app.yaml db.env --under /app/ --prune --message 'release 7'
  tenure apply certificates/ --under /tls/
  tenure apply routes.yaml --under /canary/ --wait --revert`,
		Args: arguments(1, math.MaxInt),
	}
	options, wait := addPlanFlags(cmd), addWaitFlags(cmd)
	var read dump.ConfigOptions
	cmd.Flags().StringVar(&read.Format, "format", "", "read the files in this `FORMAT`: yaml, json, properties or env (default: by their names)")
	cmd.Flags().IntVar(&read.Document, "document", 0, "read only document `N` of a YAML file, counting from 1")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, paths []string) error {
		if cmd.Flags().Changed("document") && (read.Document < 1 || len(paths) > 1) {
			return usageError(cmd, errors.New("--document counts from 1, and takes one file"))
		}
		if err := wait.check(cmd, paths); err != nil {
			return err
		}
		read.Under = options.under
		want, err := readConfig(cmd, p, paths, read)
		if err != nil {
			return err
		}
		plan, err := options.compare(ctx, c, p, want)
		if err != nil {
			return err
		}
		if plan, err = applyPlan(ctx, c, p, plan, options, wait); err != nil {
			return err
		}
		return options.difference(plan)
	})
	return cmd
}

func readConfig(cmd *cobra.Command, p *printer, paths []string, options dump.ConfigOptions) ([]api.Item, error) {
	config, err := dump.NewConfig(options)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			if err := config.ReadDirectory(path); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			continue
		}
		read := func(r io.Reader) (*dump.Config, error) { return config, config.ReadFile(r, inputName(path)) }
		if _, err := readInput(cmd, p, path, read); err != nil {
			return nil, err
		}
	}
	return config.Items()
}

// applyPlan shows a plan, and returns it with the revision that committed it, if any did.
func applyPlan(ctx context.Context, c *client.Client, p *printer, plan dump.Plan, options *planFlags, wait *waitFlags) (_ dump.Plan, err error) {
	var result struct {
		Changes  []api.Change `json:"changes"`
		Revision uint64       `json:"revision,omitempty"`
		Gateways *rolledOut   `json:"gateways,omitempty"`
	}
	audience, err := wait.audience(ctx, c, plan)
	if err != nil {
		return plan, err
	}
	if result.Changes, err = options.show(ctx, c, p, plan); err != nil {
		return plan, err
	}
	changed := countKeys(len(plan.Changes))
	switch {
	case len(plan.Changes) == 0:
		p.notef("The store already matches the file.")
	case options.dryRun:
		if err := dump.CheckApply(ctx, c, plan, options.write.options()...); err != nil {
			return plan, err
		}
		p.notef("Dry run: %s would change.", changed)
	default:
		progress := p.startProgress("Applying", -1)
		plan, err = dump.Apply(ctx, c, plan, options.write.options()...)
		progress.end()
		if err != nil {
			return plan, err
		}
		result.Revision = plan.Revision
		if !p.json {
			err = p.linef("changed %s at revision %d", changed, plan.Revision)
		}
	}
	if audience != nil && !options.dryRun {
		result.Gateways = wait.follow(ctx, c, p, audience, plan)
		err = cmp.Or(unconfirmed(result.Gateways.Result), err)
	}
	if p.json {
		err = cmp.Or(err, printJSON(p, result))
	}
	return plan, err
}
