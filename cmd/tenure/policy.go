package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newPolicyCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("policy", "Show or set how each type's owners are chosen",
		newPolicyListCommand(flags),
		newPolicyGetCommand(flags),
		newPolicySetCommand(flags),
	)
}

func newPolicyListCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the policies that have been set",
		Example: "  tenure policy list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			list, err := c.Policies(ctx)
			if err != nil {
				return err
			}
			return reportPolicies(p, list, list.Policies...)
		}),
	}
}

func newPolicyGetCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "get TYPE",
		Short:   "Show the policy that holds for a type",
		Example: "  tenure policy get netconf",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			policy, err := c.Policy(ctx, args[0])
			if err != nil {
				return err
			}
			return reportPolicies(p, policy, policy)
		}),
	}
}

func newPolicySetCommand(flags *clientFlags) *cobra.Command {
	var policy api.Policy
	cmd := &cobra.Command{
		Use:     "set TYPE",
		Short:   "Replace a type's policy; this moves no entity",
		Example: "  tenure policy set netconf --strategy least-loaded --delay 2s",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			policy.Type = args[0]
			set, err := c.SetPolicy(ctx, policy)
			if err != nil {
				return err
			}
			return reportPolicies(p, set, set)
		}),
	}
	cmd.Flags().StringVar((*string)(&policy.Strategy), "strategy", string(api.StrategyFirst),
		"choose the candidate that came first, or the least-loaded; or name a strategy that every member embeds")
	cmd.Flags().DurationVar((*time.Duration)(&policy.Delay), "delay", 0, "let candidates gather this long before an entity's first owner is chosen")
	cmd.Flags().DurationVar((*time.Duration)(&policy.RebalanceAfter), "rebalance-after", 0,
		"rebalance once the type's pool has changed, and then been stable this long (default never)")
	return cmd
}

func reportPolicies[T any](p *printer, value T, policies ...api.Policy) error {
	var rows [][]string
	for _, policy := range policies {
		rebalanceAfter := "never"
		if policy.RebalanceAfter != 0 {
			rebalanceAfter = policy.RebalanceAfter.String()
		}
		rows = append(rows, []string{policy.Type, string(policy.Strategy), policy.Delay.String(), rebalanceAfter})
	}
	return reportTable(p, value, "TYPE\tSTRATEGY\tDELAY\tREBALANCE AFTER", rows)
}
