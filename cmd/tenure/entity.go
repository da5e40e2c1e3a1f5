package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newEntityCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("entity", "See who owns what, and change who is a candidate",
		newEntityListCommand(flags),
		newEntityGetCommand(flags),
		newEntityRegisterCommand(flags),
		newEntityWithdrawCommand(flags),
		newEntityDeclareCommand(flags),
		newEntityTransferCommand(flags),
		newEntityDeleteCommand(flags),
	)
}

func newEntityListCommand(flags *clientFlags) *cobra.Command {
	var (
		read   readFlags
		filter client.EntityFilter
	)
	cmd := &cobra.Command{
		Use:   "list [TYPE]",
		Short: "List entities with their owners and queues",
		Example: `  tenure entity list
  tenure entity list netconf --owner n1`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			filter.Type = argumentOr(args, 0, "")
			whole, err := c.Entities(ctx, filter, client.Page{}, read.options()...)
			for err == nil && whole.More {
				var next api.EntityList
				last := whole.Entities[len(whole.Entities)-1].EntityID
				next, err = c.Entities(ctx, filter, client.Page{After: last.String()}, read.options()...)
				whole.Entities, whole.More = append(whole.Entities, next.Entities...), next.More
			}
			if err != nil {
				return err
			}
			return reportEntities(p, whole, whole.Entities...)
		}),
	}
	read.addStale(cmd.Flags())
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "list only what the member or worker of this `NAME` owns")
	cmd.Flags().BoolVar(&filter.Unowned, "unowned", false, "list only what nobody owns")
	return cmd
}

func newEntityGetCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "get TYPE/ID",
		Short:   "Show one entity, and why it has the owner that it has",
		Example: "  tenure entity get netconf/dev1",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			id, err := entityArgument(args[0])
			if err != nil {
				return err
			}
			entity, err := c.Entity(ctx, id)
			if err != nil {
				return err
			}
			if err := reportEntities(p, entity, entity); err != nil || p.json {
				return err
			}
			return p.linef("\n%s", escapeLine(entity.Why))
		}),
	}
}

func newEntityRegisterCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "register TYPE/ID NAME",
		Short:   "Make a member or a worker a candidate, until it is withdrawn or removed",
		Example: "  tenure entity register netconf/dev1 n1",
		Args:    arguments(2, 2),
		RunE:    flags.run(changeCandidacy((*client.Client).AddCandidate)),
	}
}

func newEntityWithdrawCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "withdraw TYPE/ID NAME",
		Short: "Withdraw a candidate; if it is the owner, it hands the entity over",
		Long: `Withdraw a candidate; if it is the owner, it hands the entity over. An owner from
the type's pool stays in the pool, and gets the entity back only if no other
candidate can take it.`,
		Example: "  tenure entity withdraw netconf/dev1 n1",
		Args:    arguments(2, 2),
		RunE:    flags.run(changeCandidacy((*client.Client).RemoveCandidate)),
	}
}

func changeCandidacy(change func(*client.Client, context.Context, api.Candidacy) (api.Entity, error)) action {
	return func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		id, err := entityArgument(args[0])
		if err != nil {
			return err
		}
		entity, err := change(c, ctx, api.Candidacy{Entity: id, Name: args[1]})
		if err != nil {
			return err
		}
		return reportEntities(p, entity, entity)
	}
}

func newEntityDeleteCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "delete TYPE/ID",
		Short:   "Delete an entity with its candidacies",
		Example: "  tenure entity delete netconf/dev1",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			id, err := entityArgument(args[0])
			if err != nil {
				return err
			}
			if err := c.DeleteEntity(ctx, id); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The entity %s is deleted.", id))
		}),
	}
}

func entityArgument(arg string) (api.EntityID, error) {
	entityType, id, _ := strings.Cut(arg, "/")
	if entityType == "" || id == "" {
		return api.EntityID{}, fmt.Errorf("%q does not name an entity; give TYPE/ID, as in netconf/dev1", arg)
	}
	return api.EntityID{Type: entityType, ID: id}, nil
}

// maxPoolShown is the largest pool whose names are worth a column.
const maxPoolShown = 8

func reportEntities[T any](p *printer, value T, entities ...api.Entity) error {
	var rows [][]string
	for _, e := range entities {
		var token string
		if e.FencingToken != 0 {
			token = fmt.Sprint(e.FencingToken)
		}
		var queue []string
		for i, candidate := range e.Candidates {
			if candidate.Pool && len(e.Candidates)-i > maxPoolShown {
				queue = append(queue, fmt.Sprintf("(a pool of %d)", len(e.Candidates)-i))
				break
			}
			if candidate.Status != api.Alive {
				candidate.Name += "(" + string(candidate.Status) + ")"
			}
			queue = append(queue, candidate.Name)
		}
		rows = append(rows, []string{
			e.String(), string(e.State), orDash(e.Owner), orDash(token), orDash(string(e.Reason)), orDash(strings.Join(queue, " ")),
		})
	}
	return reportTable(p, value, "ENTITY\tSTATE\tOWNER\tTOKEN\tREASON\tCANDIDATES", rows)
}
