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
	var (
		req     client.HistoryRequest
		secrets secretFlags
		isKey   bool
	)
	cmd := &cobra.Command{
		Use:   "history KEY|PREFIX/",
		Short: "List the changes of a key or a prefix, newest first",
		Long:  "List the changes of a key or a prefix, newest first, with their authors and messages.\n" + targetHelp,
		Example: `  tenure history /app/greeting
  tenure history /app/ --since 1d
  tenure history /app/ --deleted`,
		Args: arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			if req.Key, req.Prefix, err = parseTarget(args[0], isKey); err != nil {
				return err
			}
			history, err := wholeRevisions(ctx, c, req)
			if err != nil {
				return err
			}
			mask, err := secrets.mask(ctx, c)
			if err != nil {
				return err
			}
			history.Events = mask.events(history.Events)
			header, rows := historyTable(history.Events, req.Key == "")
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
	secrets.add(cmd.Flags())
	cmd.Flags().Var((*moment)(&req.Since), "since", "list the changes after this: "+momentHelp)
	cmd.Flags().BoolVar(&req.Deleted, "deleted", false, "list only the keys that have been deleted, and are still gone")
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "stop after the revision that holds the `N`th change")
	cmd.Flags().Uint64Var(&req.Before, "before", 0, "list the changes before this `REVISION`")
	cmd.Flags().BoolVar(&isKey, "key", false, keyHelp)
	return cmd
}

// wholeRevisions returns a page of a history, and the rest of its last revision if that was too large for one.
func wholeRevisions(ctx context.Context, c *client.Client, req client.HistoryRequest) (api.History, error) {
	whole, err := c.History(ctx, req)
	for err == nil && whole.Partial {
		var next api.History
		last := whole.Events[len(whole.Events)-1]
		req.Before, req.After, req.Limit = last.Revision, last.Key, 1
		next, err = c.History(ctx, req)
		whole.Events, whole.More, whole.Partial = append(whole.Events, next.Events...), next.More, next.Partial
	}
	return whole, err
}

// historyTable leaves out the columns of authors and of messages if they would be empty.
func historyTable(events []api.Event, withKeys bool) (header string, rows [][]string) {
	signed := slices.ContainsFunc(events, func(e api.Event) bool { return e.Author != "" })
	explained := slices.ContainsFunc(events, func(e api.Event) bool { return e.Message != "" })
	row := func(cells ...string) (shown []string) {
		for i, show := range []bool{true, true, signed, explained, true, withKeys, true} {
			if show {
				shown = append(shown, cells[i])
			}
		}
		return shown
	}
	for _, e := range events {
		value := ""
		if e.Type == api.EventPut {
			value = showValue(e.Value)
		}
		rows = append(rows, row(fmt.Sprint(e.Revision), e.Time.Format(timeLayout), orDash(e.Author), orDash(e.Message), string(e.Type), e.Key, value))
	}
	return strings.Join(row("REVISION", "TIME", "AUTHOR", "MESSAGE", "CHANGE", "KEY", "VALUE"), "\t"), rows
}

const (
	targetHelp = "An argument that ends in a slash is a prefix, unless --key is given."
	keyHelp    = "take the argument as one key, even if it ends in a slash"
)

// parseTarget returns the key or the prefix that an argument names.
func parseTarget(arg string, isKey bool) (key, prefix string, err error) {
	key, err = keyArgument(arg)
	if !isKey && strings.HasSuffix(key, "/") {
		return "", key, err
	}
	return key, "", err
}
