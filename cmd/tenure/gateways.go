package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/rollout"
)

func newGatewaysCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateways",
		Short: "List the named mirrors, and what each has applied",
		Long: `List the named mirrors, and what each has applied. A gateway is current if it has
the last change under its prefixes, and otherwise behind. One that reports an error
has failed. After 90s without a report it is silent, and after 1h it is dropped.

--wait exits with status 4 if a gateway refuses the revision, or does not confirm it in time.`,
		Example: `  tenure gateways
  tenure gateways --prefix /routes/ --wait 42`,
		Args: arguments(0, 0),
	}
	set := cmd.Flags()
	var read readFlags
	read.addStale(set)
	prefix := set.String("prefix", "", "only those that mirror keys under this `PREFIX`")
	revision := set.Uint64("wait", 0, "wait until all that are not silent have applied this `REVISION`")
	patience := set.Duration("wait-timeout", defaultWait, "how long --wait may take")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
		if !set.Changed("wait") {
			if set.Changed("wait-timeout") {
				return usageError(cmd, errors.New("--wait-timeout needs --wait"))
			}
			list, err := rollout.List(ctx, c, api.GatewayFilter{Prefix: *prefix}, read.options()...)
			if err != nil {
				return err
			}
			return p.gateways(list, *prefix)
		}
		if *revision == 0 || *patience <= 0 || read.stale {
			return usageError(cmd, errors.New("--wait takes a revision above 0 and a positive --wait-timeout, and cannot be --stale"))
		}
		audience, err := rollout.ForPrefix(ctx, c, *prefix, *revision)
		if err != nil {
			return err
		}
		result := awaitGateways(ctx, p, audience, *revision, *patience)
		if p.json {
			err = printJSON(p, result)
		}
		return errors.Join(err, unconfirmed(result))
	})
	cmd.AddCommand(newForgetGatewayCommand(flags))
	return cmd
}

func (p *printer) gateways(list api.GatewayList, prefix string) error {
	var rows [][]string
	for _, g := range list.Gateways {
		state := string(g.State)
		if g.Duplicate {
			state += ", duplicate name"
		}
		age := max(time.Since(g.Reported), 0).Round(time.Second)
		rows = append(rows, []string{g.Name, state, fmt.Sprint(g.AppliedRevision), age.String() + " ago", strings.Join(g.Prefixes, " "), g.Error})
	}
	if len(rows) == 0 && prefix != "" {
		p.notef("No gateway that reports mirrors keys under %s.", escapeLine(prefix))
	} else if len(rows) == 0 {
		p.notef("No gateway reports. A mirror does once it has a --name.")
	}
	if list.Incomplete {
		p.notef("Warning: there are more gateways than a node keeps, so some are left out.")
	}
	if list.Malformed > 0 {
		p.notef("Warning: records on the gateways' topic are not reports, and were skipped: %d. The nodes' logs say why.", list.Malformed)
	}
	return reportTable(p, list, "NAME\tSTATE\tAPPLIED\tREPORTED\tPREFIXES\tERROR", rows)
}

func newForgetGatewayCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "forget NAME",
		Short:   "Take a gateway that is gone off the list",
		Example: "  tenure gateways forget edge-7",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			list, err := rollout.List(ctx, c, api.GatewayFilter{})
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(list.Gateways, func(g api.Gateway) bool { return g.Name == args[0] }) {
				return api.ErrNotFound.Errorf("no gateway is named %q; see tenure gateways", args[0])
			}
			if err := c.ForgetGateway(ctx, args[0]); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The gateway %s is forgotten. If it still runs, its next report brings it back.", args[0]))
		}),
	}
}
