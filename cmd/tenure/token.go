package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newTokenCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("token", "Create, list and revoke API tokens",
		newTokenCreateCommand(flags),
		newTokenListCommand(flags),
		newTokenRevokeCommand(flags),
	)
}

func newTokenCreateCommand(flags *clientFlags) *cobra.Command {
	var scope api.Scope
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a token, and print its secret",
		Long: `Create a token, and print its secret, which nothing shows again.

Each flag may be repeated. What a token may write, it may read. One with no scope
can read only the status, the members and the metrics. The flags' variables are
TENURE_SCOPE_READ, TENURE_SCOPE_WRITE and so on.`,
		Example: "  tenure token create billing --write /billing/ --read /shared/ --write-type invoice",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			created, err := c.CreateToken(ctx, api.TokenRequest{Name: args[0], Scope: scope})
			if err != nil {
				return err
			}
			p.notef("Keep the secret of %s: nothing shows it again.", created.Name)
			return report(p, created, created.Secret)
		}),
	}
	set := cmd.Flags()
	set.StringArrayVar(&scope.Read, "read", nil, "let it read the keys under this `PREFIX/`")
	set.StringArrayVar(&scope.Write, "write", nil, "let it write the keys under this `PREFIX/`")
	set.StringArrayVar(&scope.ReadTypes, "read-type", nil, "let it read the entities of this `TYPE`, or with '*' of all")
	set.StringArrayVar(&scope.WriteTypes, "write-type", nil, "let it change the entities of this `TYPE`, or with '*' of all, and open workers")
	// A stray TENURE_WRITE must not widen a token.
	for name, variable := range map[string]string{"read": "READ", "write": "WRITE", "read-type": "READ_TYPE", "write-type": "WRITE_TYPE"} {
		cobra.CheckErr(set.SetAnnotation(name, ownVariable, []string{"TENURE_SCOPE_" + variable}))
	}
	return cmd
}

func newTokenListCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tokens and their scopes",
		Example: "  tenure token list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			list, err := c.Tokens(ctx)
			if err != nil {
				return err
			}
			join := func(all []string) string { return orDash(strings.Join(all, ",")) }
			var rows [][]string
			for _, t := range list.Tokens {
				rows = append(rows, []string{t.Name, join(t.Read), join(t.Write), join(t.ReadTypes), join(t.WriteTypes), t.Time.Format(timeLayout)})
			}
			return reportTable(p, list, "NAME\tREAD\tWRITE\tREAD TYPES\tWRITE TYPES\tCREATED", rows)
		}),
	}
}

func newTokenRevokeCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token, and end its watches",
		Example: "  tenure token revoke billing",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.RevokeToken(ctx, args[0]); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The token %s is revoked.", args[0]))
		}),
	}
}
