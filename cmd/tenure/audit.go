package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
)

func newAuditCommand(flags *clientFlags) *cobra.Command {
	var req client.AuditRequest
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List the changes to tokens, routes, rules, settings and members, newest first",
		Example: "  tenure audit --since 1d",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			audit, err := c.Audit(ctx, req)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, r := range audit.Records {
				rows = append(rows, []string{
					fmt.Sprint(r.Number), r.Time.Format(timeLayout), orDash(r.Author), string(r.Action), orDash(r.Subject), orDash(r.Message), r.Detail,
				})
			}
			if err := reportTable(p, audit, "NUMBER\tTIME\tAUTHOR\tACTION\tSUBJECT\tMESSAGE\tDETAIL", rows); err != nil {
				return err
			}
			if audit.More {
				p.notef("There is more: add --before %d.", audit.Records[len(audit.Records)-1].Number)
			}
			return nil
		}),
	}
	cmd.Flags().Var((*moment)(&req.Since), "since", "list the changes after this: "+momentHelp)
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "list at most `N` changes")
	cmd.Flags().Uint64Var(&req.Before, "before", 0, "list the changes before the one with this `NUMBER`")
	return cmd
}
