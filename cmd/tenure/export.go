package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
)

func newExportCommand(flags *clientFlags) *cobra.Command {
	var (
		req client.SnapshotRequest
		at  moment
	)
	cmd := &cobra.Command{
		Use:   "export [PREFIX]",
		Short: "Print the keys under a prefix as a file for import",
		Long: `Print the keys under a prefix, as they were at one revision, as a file for import.
It holds keys and values only: no history, leases or ownership.`,
		Example: `  tenure export > all.json
  tenure export /app/ > app.json
  tenure export /app/ --revision 1h > before.json`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
			req.Prefix = argumentOr(args, 0, "/")
			var opts []client.ReadOption
			if req.Stale {
				opts = append(opts, client.Stale())
			}
			if req.Revision, err = at.revision(ctx, c, "", req.Prefix, opts...); err != nil {
				return err
			}
			// A time before the first write is revision 0, which to a snapshot means the newest.
			req.NoItems = req.Revision == 0 && at != "" && at != "0"
			progress := p.startProgress("Fetching the keys", -1)
			snapshot, err := c.Snapshot(ctx, req)
			if req.NoItems {
				snapshot.Revision = 0
			}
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
	cmd.Flags().Var(&at, "revision", "export the store as it was then: "+momentHelp)
	cmd.Flags().BoolVar(&req.Stale, "stale", false, "export one node's own state, which may lag but needs no leader")
	return cmd
}
