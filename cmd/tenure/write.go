package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
)

func newPutCommand(flags *clientFlags) *cobra.Command {
	var write writeFlags
	cmd := &cobra.Command{
		Use:   "put KEY [VALUE|-]",
		Short: "Write a key",
		Long:  "Write a key. Without a value, or with -, the value is stdin, byte for byte.",
		Example: `  tenure put /app/greeting hello
  tenure put /app/logo < logo.png
  tenure put /app/greeting hi --if-revision 1
  tenure put /app/banner closed --ttl 10m
  tenure put /app/offset -- -5`,
		Args: arguments(1, 2),
	}
	write.addIdempotencyKey(cmd.Flags())
	write.addMessage(cmd.Flags())
	write.addIfRevision(cmd.Flags())
	cmd.Flags().BoolVar(&write.ifAbsent, "if-absent", false, "fail if the key exists")
	cmd.Flags().StringVar(&write.lease, "lease", "", "delete the key when the lease with this `ID` ends")
	ttl := cmd.Flags().Duration("ttl", 0, "delete the key after this `time`, unless it is written again")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		key, err := keyArgument(args[0])
		if err != nil {
			return err
		}
		value := []byte(argumentOr(args, 1, "-"))
		if string(value) == "-" {
			if value, err = readInput(cmd, p, "-", readValue); err != nil {
				return err
			}
		}
		options := write.options()
		if cmd.Flags().Changed("ttl") {
			options = append(options, client.WithTTL(*ttl))
		}
		revision, err := c.Put(ctx, key, value, options...)
		if err != nil {
			return err
		}
		return report(p, api.WriteResult{Revision: revision}, fmt.Sprintf("revision %d", revision))
	})
	return cmd
}

func readValue(r io.Reader) ([]byte, error) {
	value, err := io.ReadAll(io.LimitReader(r, api.MaxValueBytes+1))
	if len(value) > api.MaxValueBytes {
		return nil, api.ErrTooLarge.Errorf("the value is longer than the limit of %d bytes; split it over several keys", api.MaxValueBytes)
	}
	return value, err
}

// keyArgument refuses an empty argument, which would stand for the key or prefix "/".
func keyArgument(arg string) (string, error) {
	if arg == "" {
		return "", errors.New("the key is empty; is a shell variable unset?")
	}
	return api.ParseKey(arg)
}

func newDelCommand(flags *clientFlags) *cobra.Command {
	var (
		write                       writeFlags
		prefix, all, dryRun, forget bool
	)
	cmd := &cobra.Command{
		Use:   "del KEY",
		Short: "Delete a key, or every key under a prefix",
		Example: `  tenure del /app/greeting
  tenure del --prefix /app/ --dry-run
  tenure del /app/leaked-password --forget`,
		Args: arguments(1, 1),
	}
	write.addIdempotencyKey(cmd.Flags())
	write.addMessage(cmd.Flags())
	write.addIfRevision(cmd.Flags())
	cmd.Flags().BoolVar(&prefix, "prefix", false, "take KEY as a prefix, which must end in a slash (TENURE_DEL_PREFIX)")
	cobra.CheckErr(cmd.Flags().SetAnnotation("prefix", ownVariable, []string{"TENURE_DEL_PREFIX"}))
	cmd.Flags().BoolVar(&all, "all", false, "allow the prefix /, which is the whole store")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the keys that would be deleted, and delete nothing")
	cmd.Flags().BoolVar(&forget, "forget", false, "erase the history too, so that it cannot be rolled back")
	cmd.MarkFlagsMutuallyExclusive("prefix", "if-revision")
	cmd.MarkFlagsMutuallyExclusive("forget", "if-revision")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		key, err := keyArgument(args[0])
		if err != nil {
			return err
		}
		opts := write.options()
		if dryRun {
			opts = append(opts, client.DryRun())
		}
		if forget {
			opts = append(opts, client.Forget())
		}
		var result api.DeleteResult
		switch {
		case !prefix:
			result, err = c.Delete(ctx, key, opts...)
		case key != "/":
			result, err = c.DeletePrefix(ctx, key, opts...)
		case all:
			result, err = c.DeleteAll(ctx, opts...)
		default:
			err = errors.New("the prefix / is the whole store; add --all to delete it")
		}
		if err != nil {
			return err
		}
		if !prefix && result.Deleted == 0 && strings.HasSuffix(key, "/") {
			p.notef("There is no key %s. To delete the keys under it, add --prefix.", key)
		}
		if dryRun {
			return previewDelete(ctx, c, p, key, prefix, result)
		}
		if forget {
			p.notef("The history is erased. Copies may remain in the Raft log, Kafka, mirrors and backups, so change a secret that has leaked.")
		}
		return report(p, result, fmt.Sprintf("deleted %s at revision %d", countKeys(result.Deleted), result.Revision))
	})
	return cmd
}

// previewDelete lists the keys that a dry run counted.
func previewDelete(ctx context.Context, c *client.Client, p *printer, key string, isPrefix bool, result api.DeleteResult) error {
	keys := []string{}
	if isPrefix {
		for item, err := range c.Items(ctx, key, client.AtRevision(result.Revision)) {
			if err != nil {
				return err
			}
			keys = append(keys, item.Key)
		}
	} else if result.Deleted > 0 {
		keys = append(keys, key)
	}
	if p.json {
		return printJSON(p, struct {
			api.DeleteResult
			Keys []string `json:"keys"`
		}{result, keys})
	}
	for _, key := range keys {
		if err := p.linef("- %s", escapeLine(key)); err != nil {
			return err
		}
	}
	p.notef("Dry run: %s would be deleted.", countKeys(result.Deleted))
	return nil
}

func newTxnCommand(flags *clientFlags) *cobra.Command {
	var (
		write  writeFlags
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "txn [FILE|-]",
		Short: "Apply a transaction, given as JSON",
		Long: `Apply a transaction, given as JSON in a file or on stdin.

If every condition under "if" holds, the operations under "then" are applied as
one revision. Otherwise those under "else" are, and without an "else" it fails.

Conditions:  {"key","revision"}  {"key","value"}  {"key","exists"}
             {"entity_type","entity_id","fencing_token"}
Operations:  {"op":"put","key","value"}  {"op":"delete","key"}  {"op":"get","key"}`,
		Example: `  echo '{"if":[{"key":"/app/lock","exists":false}],
         "then":[{"op":"put","key":"/app/lock","value":"me"}],
         "else":[{"op":"get","key":"/app/lock"}]}' | tenure txn`,
		Args: arguments(0, 1),
	}
	write.addIdempotencyKey(cmd.Flags())
	write.addMessage(cmd.Flags())
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the result or the refusal that it would get, and change nothing")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		txn, err := readInput(cmd, p, argumentOr(args, 0, "-"), dump.ReadTxn)
		if err != nil {
			return err
		}
		opts, verb := write.options(), "applied"
		if dryRun {
			opts, verb = append(opts, client.DryRun()), "would apply"
		}
		result, err := c.Txn(ctx, txn, opts...)
		if err != nil {
			return err
		}
		return report(p, result, describeTxn(verb, result))
	})
	return cmd
}

func describeTxn(verb string, result api.TxnResult) string {
	branch := "else"
	if result.Succeeded {
		branch = "then"
	}
	lines := []string{fmt.Sprintf("%s %q at revision %d", verb, branch, result.Revision)}
	for _, op := range result.Results {
		line := fmt.Sprintf("%s %s", op.Kind, escapeLine(op.Key))
		switch {
		case op.Kind != api.OpPut && !op.Found:
			line += " (absent)"
		case op.Kind == api.OpGet:
			line += " = " + showValue(op.Value)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
