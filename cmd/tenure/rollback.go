package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newDiffCommand(flags *clientFlags) *cobra.Command {
	var (
		req      client.DiffRequest
		from, to moment
		secrets  secretFlags
		isKey    bool
	)
	cmd := &cobra.Command{
		Use:   "diff [KEY|PREFIX/] --from WHEN",
		Short: "Show how keys differ between two revisions",
		Long:  "Show how keys differ between two revisions.\n" + targetHelp,
		Example: `  tenure diff /app/ --from 10m
  tenure diff /app/greeting --from 1 --to 2`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if req.Key, req.Prefix, err = parseTarget(argumentOr(args, 0, "/"), isKey); err != nil {
				return err
			}
			if req.From, err = from.revision(ctx, c, req.Key, req.Prefix); err != nil {
				return err
			}
			if req.To, err = to.revision(ctx, c, req.Key, req.Prefix); err != nil {
				return err
			}
			if req.To == 0 && to != "" && to != "0" { // It would stand for the newest.
				return fmt.Errorf("--to %s is before the cluster's first revision; give it as --from", to)
			}
			mask, err := secrets.mask(ctx, c)
			if err != nil {
				return err
			}
			whole, err := wholeDiff(ctx, c, req)
			whole.Changes = mask.changes(whole.Changes)
			switch {
			case err != nil:
				return err
			case p.json:
				return printJSON(p, whole)
			case len(whole.Changes) == 0:
				p.notef("No difference between revisions %d and %d.", whole.From, whole.To)
			}
			return p.changes(whole.Changes)
		}),
	}
	secrets.add(cmd.Flags())
	cmd.Flags().Var(&from, "from", "the earlier state: "+momentHelp)
	cmd.Flags().Var(&to, "to", "the later state (default: the newest)")
	cmd.Flags().BoolVar(&isKey, "key", false, keyHelp)
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	return cmd
}

// wholeDiff joins the pages of a difference into one.
func wholeDiff(ctx context.Context, c *client.Client, req client.DiffRequest) (api.Diff, error) {
	req.Page.Limit = 10_000
	whole, err := c.Diff(ctx, req)
	for req.To = whole.To; err == nil && whole.More; {
		var next api.Diff
		req.Page.After = whole.Changes[len(whole.Changes)-1].Key
		next, err = c.Diff(ctx, req)
		whole.Changes, whole.More = append(whole.Changes, next.Changes...), next.More
	}
	return whole, err
}

func newRollbackCommand(flags *clientFlags) *cobra.Command {
	var (
		rollback      api.Rollback
		to            moment
		write         writeFlags
		secrets       secretFlags
		isKey, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "rollback KEY|PREFIX/ --to WHEN",
		Short: "Make keys as they were at a past revision",
		Long:  "Make keys as they were at a past revision or time, in one new revision for each 100,000.\n" + targetHelp,
		Example: `  tenure rollback /app/ --to 10m --dry-run
  tenure rollback /app/greeting --to 1`,
		Args: arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if rollback.Key, rollback.Prefix, err = parseTarget(args[0], isKey); err != nil {
				return err
			}
			if rollback.Revision, err = to.revision(ctx, c, rollback.Key, rollback.Prefix); err != nil {
				return err
			}
			if dryRun {
				return previewRollback(ctx, c, p, rollback, &secrets)
			}
			result, err := c.Rollback(ctx, rollback, write.options()...)
			if err != nil {
				return err
			}
			return report(p, result, fmt.Sprintf("changed %s at revision %d", countKeys(result.Changed), result.Revision))
		}),
	}
	write.addIdempotencyKey(cmd.Flags())
	write.addMessage(cmd.Flags())
	secrets.add(cmd.Flags())
	cmd.Flags().Var(&to, "to", "the state to go back to: "+momentHelp)
	cmd.Flags().BoolVar(&isKey, "key", false, keyHelp)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func previewRollback(ctx context.Context, c *client.Client, p *printer, rollback api.Rollback, secrets *secretFlags) error {
	result, err := c.PreviewRollback(ctx, rollback)
	if err != nil {
		return err
	}
	mask, err := secrets.mask(ctx, c)
	if err != nil {
		return err
	}
	if result.Changes = mask.changes(result.Changes); p.json {
		return printJSON(p, result)
	}
	if err := p.changes(result.Changes); err != nil {
		return err
	}
	if len(result.Changes) < result.Changed {
		p.notef("Only the first %d are shown.", len(result.Changes))
	}
	p.notef("Dry run: %s would change, back to revision %d.", countKeys(result.Changed), rollback.Revision)
	return nil
}
