package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newGetCommand(flags *clientFlags) *cobra.Command {
	var read readFlags
	cmd := &cobra.Command{
		Use:   "get KEY",
		Short: "Print a key's value",
		Long: `Print a key's value: byte for byte into a pipe or a file, and with control
characters escaped on a terminal. With --json it comes with its revision.`,
		Example: `  tenure get /app/greeting
  tenure get /app/logo > logo.png
  tenure get /app/greeting --revision 1 --json`,
		Args: arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			key, err := keyArgument(args[0])
			if err != nil {
				return err
			}
			opts, err := read.optionsAt(ctx, c, key, "")
			if err != nil {
				return err
			}
			item, err := c.Get(ctx, key, opts...)
			switch {
			case err != nil:
				return err
			case p.json:
				return printJSON(p, item)
			case p.onTerminal():
				return p.linef("%s", strings.TrimSuffix(string(item.Value), "\n"))
			}
			_, err = p.stdout.Write(item.Value)
			return err
		}),
	}
	read.addStale(cmd.Flags())
	read.addRevision(cmd.Flags())
	return cmd
}

func newLsCommand(flags *clientFlags) *cobra.Command {
	var (
		read   readFlags
		values bool
	)
	cmd := &cobra.Command{
		Use:   "ls [PREFIX]",
		Short: "List the keys that start with a prefix",
		Long:  "List all keys that start with a prefix, one a line, as they were at one revision.",
		Example: `  tenure ls /app/
  tenure ls /app/ --values`,
		Args: arguments(0, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			prefix := argumentOr(args, 0, "/")
			opts, err := read.optionsAt(ctx, c, "", prefix)
			if err != nil {
				return err
			}
			if p.json {
				list, err := listWhole(ctx, c, prefix, opts)
				if err != nil {
					return err
				}
				return printJSON(p, list)
			}
			for item, err := range c.Items(ctx, prefix, opts...) {
				if err != nil {
					return err
				}
				line := item.Key
				if values {
					line += " = " + showValue(item.Value)
				}
				if err := p.linef("%s", line); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	read.addStale(cmd.Flags())
	read.addRevision(cmd.Flags())
	cmd.Flags().BoolVar(&values, "values", false, "print each key's value too")
	return cmd
}

// listWhole joins the pages of a listing into one.
func listWhole(ctx context.Context, c *client.Client, prefix string, opts []client.ReadOption) (api.List, error) {
	whole, err := c.List(ctx, prefix, client.Page{}, opts...)
	opts = append(opts, client.AtRevision(whole.Revision))
	for err == nil && whole.More {
		var next api.List
		next, err = c.List(ctx, prefix, client.Page{After: whole.Items[len(whole.Items)-1].Key}, opts...)
		whole.Items, whole.More = append(whole.Items, next.Items...), next.More
	}
	return whole, err
}
