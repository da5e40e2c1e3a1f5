package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/textfile"
)

func newRuleCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("rule", "Hold a prefix to a schema or to key patterns, or mark it secret",
		newRuleSetCommand(flags),
		newRuleListCommand(flags),
		newRuleRemoveCommand(flags),
	)
}

func newRuleSetCommand(flags *clientFlags) *cobra.Command {
	var (
		write      writeFlags
		change     api.Rule
		schemaFile string
	)
	cmd := &cobra.Command{
		Use:   "set PREFIX/",
		Short: "Set or change the rule of a prefix",
		Long: `Set or change the rule of a prefix. From then on a write that breaks it is refused
whole. The keys that break it already are listed, and stay as they are.

A part of the rule that no flag names stays as it was. To drop a part, give
--schema "", --key-pattern "" or --secret=false.`,
		Example: `  tenure rule set /app/routes/ --schema route.schema.json
  tenure rule set /traefik/ --key-pattern 'http/routers/[^/]+/(rule|service)' --key-pattern 'http/services/.+'
  tenure rule set /app/passwords/ --secret`,
		Args: arguments(1, 1),
	}
	write.addMessage(cmd.Flags())
	cmd.Flags().StringVar(&schemaFile, "schema", "", "the `FILE` with a JSON Schema that each value must satisfy, or - for stdin")
	cmd.Flags().StringArrayVar(&change.KeyPatterns, "key-pattern", nil, "a `REGEXP` for all of a key after the prefix; if it is given several times, any may match")
	cmd.Flags().BoolVar(&change.Secret, "secret", false, "mask the values in apply, diff, history and the console")
	cmd.MarkFlagsOneRequired("schema", "key-pattern", "secret")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
		if schemaFile != "" {
			if change.Schema, err = readInput(cmd, p, schemaFile, readSchema); err != nil {
				return err
			}
		}
		rule, err := currentRule(ctx, c, args[0])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("schema") {
			rule.Schema = change.Schema
		}
		if cmd.Flags().Changed("key-pattern") {
			rule.KeyPatterns = slices.DeleteFunc(change.KeyPatterns, func(pattern string) bool { return pattern == "" })
		}
		if cmd.Flags().Changed("secret") {
			rule.Secret = change.Secret
		}
		result, err := c.SetRule(ctx, rule, write.options()...)
		if err != nil {
			return err
		}
		return report(p, result, describeRuleResult(rule.Prefix, result))
	})
	return cmd
}

// currentRule returns the rule of a prefix, or an empty one.
func currentRule(ctx context.Context, c *client.Client, arg string) (api.Rule, error) {
	prefix, err := api.ParseFolder(arg)
	if err != nil {
		return api.Rule{}, err
	}
	list, err := c.Rules(ctx)
	if i := slices.IndexFunc(list.Rules, func(r api.Rule) bool { return r.Prefix == prefix }); i >= 0 {
		return list.Rules[i], nil
	}
	return api.Rule{Prefix: prefix}, err
}

func readSchema(r io.Reader) (json.RawMessage, error) {
	const most = 16 * api.MaxSchemaBytes // with its spaces
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(r), most+1))
	if err != nil {
		return nil, err
	}
	if len(text) > most {
		return nil, api.ErrTooLarge.Errorf("the schema is over the limit of %d bytes", api.MaxSchemaBytes)
	}
	var schema json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &schema)); ok {
		return nil, fmt.Errorf("line %d: a schema must be JSON: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	return schema, nil
}

func describeRuleResult(prefix string, result api.RuleResult) string {
	lines := []string{fmt.Sprintf("set the rule of %s at revision %d", escapeLine(prefix), result.Revision)}
	if result.Broken > 0 {
		lines = append(lines, fmt.Sprintf("it is already broken by %s:", countKeys(result.Broken)))
	}
	for _, v := range result.Violations {
		lines = append(lines, escapeLine(fmt.Sprintf("  %s: %s", v.Key, v.Reason)))
	}
	if unlisted := result.Broken - len(result.Violations); unlisted > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", unlisted))
	}
	if result.Unchecked > 0 {
		lines = append(lines, fmt.Sprintf("there was no time to check %s; set it again with a longer --timeout", countKeys(result.Unchecked)))
	}
	return strings.Join(lines, "\n")
}

func newRuleListCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the rules; with --json, their schemas too",
		Example: "  tenure rule list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			list, err := c.Rules(ctx)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, rule := range list.Rules {
				rows = append(rows, []string{
					rule.Prefix, fmt.Sprint(rule.Secret), byteSize(len(rule.Schema)).orDash(), orDash(strings.Join(rule.KeyPatterns, "  ")),
				})
			}
			return reportTable(p, list, "PREFIX\tSECRET\tSCHEMA\tKEY PATTERNS", rows)
		}),
	}
}

func newRuleRemoveCommand(flags *clientFlags) *cobra.Command {
	var write writeFlags
	cmd := &cobra.Command{
		Use:     "remove PREFIX/",
		Short:   "Remove the rule of a prefix",
		Example: "  tenure rule remove /app/routes/",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.RemoveRule(ctx, args[0], write.options()...); err != nil {
				return err
			}
			return reportDone(p, "Removed the rule.")
		}),
	}
	write.addMessage(cmd.Flags())
	return cmd
}
