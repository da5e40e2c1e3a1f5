package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// moveFlags is the flags that drain and rebalance share.
type moveFlags struct {
	dryRun, wait, status bool
	maxMoves             int
}

func addMoveFlags(cmd *cobra.Command) *moveFlags {
	f := new(moveFlags)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "list the moves, and make none")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "show the progress until the last move has ended")
	cmd.Flags().BoolVar(&f.status, "status", false, "show the progress, and begin nothing")
	cmd.Flags().IntVar(&f.maxMoves, "max-moves", 100, "how many handovers may be under way at once")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "status")
	return f
}

// pollInterval is how often --wait asks. A drain's answer costs a look at all that is left.
const pollInterval = 250 * time.Millisecond

// poll reads until the result is final. The cluster does the work, so giving up stops nothing.
func poll[T any](ctx context.Context, read func() (T, error), final func(T) bool) (T, error) {
	for {
		v, err := read()
		if err != nil || final(v) {
			return v, err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return v, fmt.Errorf("no longer waiting, but the moves go on: %w", context.Cause(ctx))
		}
	}
}

func newEntityTransferCommand(flags *clientFlags) *cobra.Command {
	var wait, dryRun bool
	cmd := &cobra.Command{
		Use:     "transfer TYPE/ID NAME",
		Short:   "Have an entity handed over to one of its candidates",
		Example: "  tenure entity transfer netconf/dev1 n2 --wait",
		Args:    arguments(2, 2),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			id, err := entityArgument(args[0])
			if err != nil {
				return err
			}
			if dryRun {
				plan, err := c.PlanTransfer(ctx, id, args[1])
				return reportPlan(p, plan, err)
			}
			entity, err := c.Transfer(ctx, id, args[1])
			if asked := entity; err == nil && wait && asked.State == api.Releasing {
				entity, err = poll(ctx,
					func() (api.Entity, error) { return c.Entity(ctx, id) },
					func(e api.Entity) bool { return e.FencingToken != asked.FencingToken })
				if err == nil && entity.Owner != args[1] {
					err = fmt.Errorf("%s did not go to %s. %s", id, args[1], entity.Why)
				}
			}
			if err != nil {
				return err
			}
			return reportEntities(p, entity, entity)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return once the handover has ended")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check that the move can be made, and do not make it")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	return cmd
}

func newDrainCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain {NAME | --status [NAME]}",
		Short: "Move everything off a member or a worker, and give it nothing more",
		Long: `Move everything off a member or a worker, and give it nothing more. The drain
lasts, across restarts, until "tenure undrain". An entity that no other candidate
can take stays until one can, and makes --wait fail.`,
		Example: `  tenure drain w1 --dry-run
  tenure drain w1 --wait
  tenure drain --status`,
		Args: arguments(0, 1),
	}
	move := addMoveFlags(cmd)
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		if len(args) == 0 {
			if !move.status || move.wait {
				return arguments(1, 1)(cmd, args)
			}
			list, err := c.Drains(ctx)
			if err != nil {
				return err
			}
			return reportDrains(p, list, list.Drains...)
		}
		name, request := args[0], api.DrainRequest{MaxMoves: move.maxMoves}
		if move.dryRun {
			plan, err := c.PlanDrain(ctx, name, request)
			return reportPlan(p, plan, err)
		}
		if !move.status {
			if err := c.Drain(ctx, name, request); err != nil {
				return err
			}
		}
		return followDrain(ctx, c, p, name, move.wait)
	})
	return cmd
}

func followDrain(ctx context.Context, c *client.Client, p *printer, name string, wait bool) error {
	read := func() (api.Drain, error) { return c.DrainStatus(ctx, name) }
	d, err := read()
	if total := d.Moved + d.Remaining; err == nil && wait {
		progress := p.startCounting("Draining "+name, total, countEntities)
		d, err = poll(ctx, read, func(d api.Drain) bool {
			progress.set(max(total-d.Remaining, 0))
			return d.State != api.Draining
		})
		progress.end()
	}
	if err != nil {
		return err
	}
	if err := reportDrains(p, d, d); err != nil || !wait || d.State == api.Drained {
		return err
	}
	return fmt.Errorf("%s keeps %s that no other candidate can take; add candidates or capacity, and the drain will go on", name, countEntities(d.StuckCount))
}

func reportDrains[T any](p *printer, value T, drains ...api.Drain) error {
	var rows [][]string
	for _, d := range drains {
		rows = append(rows, []string{d.Name, string(d.State), fmt.Sprint(d.Moved), fmt.Sprint(d.Remaining), fmt.Sprint(d.StuckCount)})
	}
	err := reportTable(p, value, "NAME\tSTATE\tMOVED\tREMAINING\tSTUCK", rows)
	for _, d := range drains {
		noteStranded(p, d.Stranded)
	}
	return err
}

func noteStranded(p *printer, s api.Stranded) {
	const shown = 10
	if p.json {
		return
	}
	for _, id := range s.Stuck[:min(len(s.Stuck), shown)] {
		p.notef("%s has nowhere to go.", id)
	}
	if s.StuckCount > shown {
		p.notef("Nor have %d more.", s.StuckCount-shown)
	}
}

func reportPlan(p *printer, plan api.Plan, err error) error {
	if err != nil {
		return err
	}
	var rows [][]string
	for _, m := range plan.Moves {
		rows = append(rows, []string{m.String(), orDash(m.From), m.To})
	}
	if err := reportTable(p, plan, "ENTITY\tFROM\tTO", rows); err != nil || p.json {
		return err
	}
	p.notef("%s would move.", countEntities(plan.MoveCount))
	noteStranded(p, plan.Stranded)
	return nil
}

func newUndrainCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "undrain NAME",
		Short:   "End a drain; what has moved stays where it is, until a rebalance",
		Example: "  tenure undrain w1",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.Undrain(ctx, args[0]); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("%s can be given entities.", args[0]))
		}),
	}
}

func newRebalanceCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance TYPE",
		Short: "Even out a type's load, with the fewest moves",
		Example: `  tenure rebalance device --dry-run
  tenure rebalance device --wait --max-moves 500`,
		Args: arguments(1, 1),
	}
	move := addMoveFlags(cmd)
	stop := cmd.Flags().Bool("stop", false, "have the rebalance that is running begin no more moves")
	cmd.MarkFlagsMutuallyExclusive("stop", "dry-run", "status")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
		request := api.RebalanceRequest{Type: args[0], MaxMoves: move.maxMoves}
		var total int
		if move.wait {
			if total, err = movesInAll(ctx, c, request); err != nil {
				return err
			}
		}
		switch {
		case move.dryRun:
			plan, err := c.PlanRebalance(ctx, request)
			return reportPlan(p, plan, err)
		case *stop:
			err = c.StopRebalance(ctx, request.Type)
		case !move.status:
			err = c.Rebalance(ctx, request)
		}
		if err != nil {
			return err
		}
		return followRebalance(ctx, c, p, request.Type, move.wait, total)
	})
	return cmd
}

// movesInAll returns how many moves the rebalance that is running, or else a new
// one, will have made. A new one is counted before it begins, while the figure stands still.
func movesInAll(ctx context.Context, c *client.Client, request api.RebalanceRequest) (int, error) {
	r, err := c.RebalanceStatus(ctx, request.Type)
	if err != nil {
		return 0, err
	}
	rest, err := c.PlanRebalance(ctx, request)
	if r.Running {
		return r.Moved + r.Moving + rest.MoveCount, err
	}
	return rest.MoveCount, err
}

func followRebalance(ctx context.Context, c *client.Client, p *printer, entityType string, wait bool, total int) error {
	read := func() (api.Rebalance, error) { return c.RebalanceStatus(ctx, entityType) }
	r, err := read()
	ended := func(r api.Rebalance) bool { return !r.Running && r.Moving == 0 }
	if err == nil && wait && !ended(r) {
		progress := p.startCounting("Rebalancing "+entityType, total, countEntities)
		r, err = poll(ctx, read, func(r api.Rebalance) bool {
			progress.set(min(r.Moved, total))
			return ended(r)
		})
		progress.end()
	}
	if err != nil {
		return err
	}
	state := "ended"
	if r.Running {
		state = "running"
	} else if !ended(r) {
		state = "stopping"
	}
	if r.Moving > 0 && !p.json {
		defer p.notef("Still being handed over: %s.", countEntities(r.Moving))
	}
	return reportTable(p, r, "TYPE\tSTATE\tMOVED", [][]string{{r.Type, state, fmt.Sprint(r.Moved)}})
}
