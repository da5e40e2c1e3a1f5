package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
)

func newMemberCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("member", "List the cluster's nodes, or take one out",
		newMemberListCommand(flags),
		newMemberLeaveCommand(flags),
		newMemberRemoveCommand(flags),
	)
}

func newMemberListCommand(flags *clientFlags) *cobra.Command {
	var read readFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the members",
		Example: "  tenure member list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			list, err := c.Members(ctx, read.options()...)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, m := range list.Members {
				rows = append(rows, []string{m.Name, string(m.Status), fmt.Sprint(m.Voter), orDash(m.Endpoint), m.Version})
			}
			return reportTable(p, list, "NAME\tSTATUS\tVOTER\tENDPOINT\tVERSION", rows)
		}),
	}
	read.addStale(cmd.Flags())
	return cmd
}

func newMemberLeaveCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "leave NAME",
		Short:   "Have a running member hand over what it owns, leave for good, and exit",
		Example: "  tenure member leave n3",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.Leave(ctx, args[0]); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The member %s has left.", args[0]))
		}),
	}
}

func newMemberRemoveCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a member that is gone for good",
		Long: `Remove a member that is gone for good. It loses its seat in Raft and its
candidacies, and its data directory can never rejoin. A removal that would cost
the quorum is refused.`,
		Example: "  tenure member remove n3",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.RemoveMember(ctx, args[0]); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The member %s is removed.", args[0]))
		}),
	}
}
