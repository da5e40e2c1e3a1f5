package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newHistoryCommand(flags *clientFlags) *cobra.Command {
	var req client.HistoryRequest
	cmd := &cobra.Command{
		Use:     "history KEY",
		Short:   "List a key's changes, newest first",
		Example: "  tenure history /app/greeting",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if req.Key, err = keyArgument(args[0]); err != nil {
				return err
			}
			history, err := c.History(ctx, req)
			if err != nil {
				return err
			}
			// A cluster without tokens has no authors, and then the column is left out.
			header, signed := "REVISION\tTIME\tCHANGE\tVALUE", slices.ContainsFunc(history.Events, func(e api.Event) bool { return e.Author != "" })
			if signed {
				header = "REVISION\tTIME\tAUTHOR\tCHANGE\tVALUE"
			}
			var rows [][]string
			for _, e := range history.Events {
				row := []string{fmt.Sprint(e.Revision), e.Time.Format(timeLayout), string(e.Type), ""}
				if e.Type == api.EventPut {
					row[3] = showValue(e.Value)
				}
				if signed {
					row = slices.Insert(row, 2, orDash(e.Author))
				}
				rows = append(rows, row)
			}
			if err := reportTable(p, history, header, rows); err != nil {
				return err
			}
			switch {
			case history.More:
				p.notef("There is more: add --before %d.", history.Events[len(history.Events)-1].Revision)
			case history.OldestRevision > 0:
				p.notef("Changes before revision %d are no longer all kept.", history.OldestRevision)
			}
			return nil
		}),
	}
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "list at most `N` changes")
	cmd.Flags().Uint64Var(&req.Before, "before", 0, "list the changes before this `REVISION`")
	return cmd
}

const targetHelp = "An argument that ends in a slash is a prefix, unless --key is given."

// parseTarget returns the key or the prefix that an argument names.
func parseTarget(arg string, isKey bool) (key, prefix string, err error) {
	key, err = keyArgument(arg)
	if !isKey && strings.HasSuffix(key, "/") {
		return "", key, err
	}
	return key, "", err
}

func newDiffCommand(flags *clientFlags) *cobra.Command {
	var (
		req   client.DiffRequest
		isKey bool
	)
	cmd := &cobra.Command{
		Use:   "diff [KEY|PREFIX/] --from REVISION",
		Short: "Show how keys differ between two revisions",
		Long:  "Show how keys differ between two revisions.\n" + targetHelp,
		Example: `  tenure diff /app/ --from 1
  tenure diff /app/greeting --from 1 --to 2`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if req.Key, req.Prefix, err = parseTarget(argumentOr(args, 0, "/"), isKey); err != nil {
				return err
			}
			req.Page.Limit = 10_000 // the most: a node works the whole difference out for each page
			whole, err := c.Diff(ctx, req)
			for req.To = whole.To; err == nil && whole.More; {
				var next api.Diff
				req.Page.After = whole.Changes[len(whole.Changes)-1].Key
				next, err = c.Diff(ctx, req)
				whole.Changes, whole.More = append(whole.Changes, next.Changes...), next.More
			}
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
	cmd.Flags().Uint64Var(&req.From, "from", 0, "the earlier `REVISION`")
	cmd.Flags().Uint64Var(&req.To, "to", 0, "the later `REVISION` (default: the newest)")
	cmd.Flags().BoolVar(&isKey, "key", false, "take the argument as one key, even if it ends in a slash")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	return cmd
}

func newRollbackCommand(flags *clientFlags) *cobra.Command {
	var (
		rollback      api.Rollback
		write         writeFlags
		isKey, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "rollback KEY|PREFIX/ --to REVISION",
		Short: "Make keys as they were at a past revision",
		Long:  "Make keys as they were at a past revision, in one new revision.\n" + targetHelp,
		Example: `  tenure rollback /app/ --to 1 --dry-run
  tenure rollback /app/greeting --to 1`,
		Args: arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if rollback.Key, rollback.Prefix, err = parseTarget(args[0], isKey); err != nil {
				return err
			}
			if dryRun {
				return previewRollback(ctx, c, p, rollback)
			}
			result, err := c.Rollback(ctx, rollback, write.options()...)
			if err != nil {
				return err
			}
			return report(p, result, fmt.Sprintf("changed %s at revision %d", countKeys(result.Changed), result.Revision))
		}),
	}
	write.addIdempotencyKey(cmd.Flags())
	cmd.Flags().Uint64Var(&rollback.Revision, "to", 0, "the `REVISION` to go back to")
	cmd.Flags().BoolVar(&isKey, "key", false, "take the argument as one key, even if it ends in a slash")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func previewRollback(ctx context.Context, c *client.Client, p *printer, rollback api.Rollback) error {
	result, err := c.PreviewRollback(ctx, rollback)
	if err != nil {
		return err
	}
	if p.json {
		return printJSON(p, result)
	}
	if err := p.changes(result.Changes); err != nil {
		return err
	}
	if len(result.Changes) < result.Changed {
		p.notef("Only the first %d are shown.", len(result.Changes))
	}
	p.notef("Dry run: %s would change.", countKeys(result.Changed))
	return nil
}
