package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/textfile"
)

func newPoolCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("pool", "Make members and workers candidates for every entity of a type",
		newPoolJoinCommand(flags),
		newPoolLeaveCommand(flags),
		newPoolGetCommand(flags),
	)
}

func newPoolJoinCommand(flags *clientFlags) *cobra.Command {
	var share api.Share
	cmd := &cobra.Command{
		Use:     "join TYPE NAME",
		Short:   "Put a member or a worker in a type's pool, or change its share",
		Example: "  tenure pool join device n1 --weight 2 --capacity 5000",
		Args:    arguments(2, 2),
	}
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		switch {
		case share.Weight < 1:
			return usageError(cmd, fmt.Errorf("--weight is %d, and must be 1 or more", share.Weight))
		case share.Capacity < 1 && cmd.Flags().Changed("capacity"):
			return usageError(cmd, fmt.Errorf("--capacity is %d, and must be 1 or more", share.Capacity))
		}
		if err := c.JoinPool(ctx, api.PoolCandidacy{Type: args[0], Name: args[1], Share: share}); err != nil {
			return err
		}
		return reportDone(p, fmt.Sprintf("%s is in the pool of %s.", args[1], args[0]))
	})
	cmd.Flags().IntVar(&share.Weight, "weight", 1, "its part of an even load")
	cmd.Flags().IntVar(&share.Capacity, "capacity", 0, "the most entities of the type that it is given (default no limit)")
	return cmd
}

func newPoolLeaveCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "leave TYPE NAME",
		Short:   "Take a member or a worker out of a type's pool; it hands over what the pool gave it",
		Example: "  tenure pool leave device n1",
		Args:    arguments(2, 2),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.LeavePool(ctx, api.PoolCandidacy{Type: args[0], Name: args[1]}); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("%s is not in the pool of %s.", args[1], args[0]))
		}),
	}
}

func newPoolGetCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "get TYPE",
		Short:   "Show a type's pool, with each candidate's load",
		Example: "  tenure pool get device",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			pool, err := c.Pool(ctx, args[0])
			if err != nil {
				return err
			}
			var rows [][]string
			for _, candidate := range pool.Candidates {
				status, capacity := string(candidate.Status), "-"
				if candidate.Drained {
					status += ",drained"
				}
				if candidate.Capacity != 0 {
					capacity = fmt.Sprint(candidate.Capacity)
				}
				rows = append(rows, []string{candidate.Name, status, fmt.Sprint(candidate.Weight), capacity, fmt.Sprint(candidate.Owned)})
			}
			if err := reportTable(p, pool, "NAME\tSTATUS\tWEIGHT\tCAPACITY\tOWNS", rows); err != nil || p.json {
				return err
			}
			return p.linef("\n%s, %d unowned", countEntities(pool.Entities), pool.Unowned)
		}),
	}
}

func newEntityDeclareCommand(flags *clientFlags) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "declare {TYPE/ID... | TYPE --file FILE}",
		Short: "Make entities exist, for their type's pool to own",
		Example: `  tenure entity declare device/a device/b
  seq 100000 | tenure entity declare device --file -`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
		byType := map[string][]string{}
		switch {
		case file == "":
			for _, arg := range args {
				id, err := entityArgument(arg)
				if err != nil {
					return err
				}
				byType[id.Type] = append(byType[id.Type], id.ID)
			}
		case len(args) > 1:
			return usageError(cmd, errors.New("with --file, give only the type"))
		default:
			if byType[args[0]], err = readInput(cmd, p, file, readIDs); err != nil {
				return err
			}
		}
		return declare(ctx, c, p, byType)
	})
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the ids, one a line, from this `FILE`, or - for stdin")
	return cmd
}

func readIDs(r io.Reader) (ids []string, err error) {
	lines := bufio.NewScanner(textfile.Decode(r))
	for lines.Scan() {
		if id := strings.TrimSpace(lines.Text()); id != "" {
			ids = append(ids, id)
		}
	}
	return ids, lines.Err()
}

// declare checks every id before it sends any.
func declare(ctx context.Context, c *client.Client, p *printer, byType map[string][]string) error {
	var done, total int
	for typ, ids := range byType {
		for _, id := range ids {
			if err := names.CheckEntity(api.EntityID{Type: typ, ID: id}); err != nil {
				return err
			}
		}
		total += len(ids)
	}
	progress := p.startCounting("Declaring", total, countEntities)
	for typ, ids := range byType {
		for chunk := range slices.Chunk(ids, api.MaxDeclared) {
			if err := c.Declare(ctx, typ, chunk...); err != nil {
				progress.end()
				return fmt.Errorf("after %d of %s: %w", done, countEntities(total), err)
			}
			done += len(chunk)
			progress.set(done)
		}
	}
	progress.end()
	return reportDone(p, fmt.Sprintf("Declared %s.", countEntities(total)))
}

func countEntities(n int) string {
	if n == 1 {
		return "1 entity"
	}
	return fmt.Sprintf("%d entities", n)
}
