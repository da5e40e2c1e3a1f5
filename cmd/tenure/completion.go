package main

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
)

func newCompletionCommand() *cobra.Command {
	shell := func(name, needs, example string, write func(*cobra.Command, io.Writer) error) *cobra.Command {
		return &cobra.Command{
			Use:     name,
			Short:   "Print the completion script for " + name + needs,
			Example: example,
			Args:    arguments(0, 0),
			RunE:    func(cmd *cobra.Command, _ []string) error { return write(cmd.Root(), cmd.OutOrStdout()) },
		}
	}
	return newParentCommand("completion", "Have a shell complete commands, flags, and the cluster's keys and names",
		shell("bash", ", which needs the package bash-completion", "  source <(tenure completion bash)",
			func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) }),
		shell("zsh", ", which needs compinit to have run", "  source <(tenure completion zsh)", (*cobra.Command).GenZshCompletion),
		shell("fish", "", "  tenure completion fish | source",
			func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) }),
	)
}

// completionTimeout is how long a shell waits for the cluster, unless --timeout is given.
const completionTimeout = 2 * time.Second

// addCompletions says what can stand in each place of every command line.
func addCompletions(root *cobra.Command, flags *clientFlags) {
	var (
		key      = flags.completeFrom(findKeys)
		entity   = flags.completeFrom(findEntities)
		typ      = flags.completeFrom(findTypes)
		member   = flags.completeFrom(findMembers)
		worker   = flags.completeFrom(findWorkers)
		holder   = flags.completeFrom(findMembers, findWorkers)
		file     = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
		dir      = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		anything = cobra.NoFileCompletions
	)
	oneOf := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	byCommand := map[string][]cobra.CompletionFunc{
		"put": {key}, "get": {key}, "ls": {key}, "del": {key}, "watch": {key},
		"history": {key}, "diff": {key}, "rollback": {key}, "export": {key}, "rule set": {key}, "rule remove": {key},
		"txn": {file}, "import": {file}, "apply": {file}, "backup": {file}, "restore": {file},
		"member leave": {member}, "member remove": {member}, "worker get": {worker}, "worker remove": {worker},
		"entity list": {typ}, "entity get": {entity}, "entity delete": {entity}, "entity declare": {entity},
		"entity register": {entity, holder}, "entity withdraw": {entity, holder}, "entity transfer": {entity, holder},
		"policy get": {typ}, "policy set": {typ}, "pool get": {typ}, "pool join": {typ, holder}, "pool leave": {typ, holder},
		"drain": {holder}, "undrain": {holder}, "rebalance": {typ}, "run": {entity, file},
		"token create": {anything}, "token revoke": {flags.completeFrom(findTokens)},
		"kafka route set": {key}, "kafka route remove": {flags.completeFrom(findRoutes)},
		"gateways forget": {flags.completeFrom(findGateways)},
	}
	byFlag := map[string]cobra.CompletionFunc{
		"prefix": key, "as": key, "under": key, "read": key, "write": key, "entity-type": typ, "read-type": typ, "write-type": typ, "owner": holder,
		"schema": file, "data-dir": dir, "file": file, "out": file, "cache": file, "status-file": file,
		"token-file": file, "secret-file": file, "admin-token-file": file, "tls-ca": file, "tls-cert": file, "tls-key": file,
		"kafka-tls-ca": file, "kafka-tls-cert": file, "kafka-tls-key": file, "kafka-sasl-password-file": file,
		"kafka-oauth-ca": file, "kafka-oauth-client-secret-file": file, "kafka-oauth-token-file": file,
		"strategy":             oneOf(string(api.StrategyFirst), string(api.StrategyLeastLoaded)),
		"format":               oneOf("yaml", "json", "properties", "env"),
		"log-level":            oneOf("debug", "info", "warn", "error"),
		"kafka-sasl-mechanism": oneOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
	}

	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, cmd := range allCommands(root) {
		if places, ok := byCommand[strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")]; ok {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if strings.HasSuffix(cmd.Use, "...") { // The last argument may be repeated.
					return places[min(len(args), len(places)-1)](cmd, args, typed)
				}
				if len(args) >= len(places) {
					return anything(cmd, args, typed)
				}
				return places[len(args)](cmd, args, typed)
			}
		}
		for name, complete := range byFlag {
			if cmd.LocalFlags().Lookup(name) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
			}
		}
	}
}

// plainWord matches what no shell gives a meaning to. Nothing else is offered:
// bash inserts the common start of several words unquoted, and evaluates the
// line at the next Tab, so a key could run a command.
var plainWord = regexp.MustCompile(`^[\pL\pN/][\pL\pN\pM_/.,:@%+=-]*$`)

// completeFrom offers what the finders find. A cluster that does not answer offers nothing.
func (f *clientFlags) completeFrom(finders ...finder) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if flagsFromEnvironment(cmd.Flags()) != nil {
			return nil, directive
		}
		if !cmd.Flags().Changed("timeout") {
			f.timeout = completionTimeout
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		c, err := f.connect()
		if err != nil {
			return nil, directive
		}
		defer c.Close()
		for _, find := range finders {
			found, _ := find(ctx, c, typed) // A token may list one kind and not another.
			words = append(words, found...)
		}
		words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) || !plainWord.MatchString(word) })
		if slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, "/") }) {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return words, directive
	}
}
