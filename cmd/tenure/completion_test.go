package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
)

// clusterToComplete returns the endpoint of a node that has something of every kind.
func clusterToComplete(t *testing.T) string {
	n := openNode(t)
	c, ctx := n.Client(), t.Context()
	ops := []api.Op{api.Put("/app/greeting", []byte("hello")), api.Put("/app/db/host", nil), api.Put("/app/$(false)", nil), api.Put("/zone", nil)}
	for i := range maxCompletions + completionPage + 1 {
		ops = append(ops, api.Put(fmt.Sprintf("/many/%04d", i), nil))
	}
	for some := range slices.Chunk(ops, 1000) {
		_, err := c.Txn(ctx, api.Txn{Then: some})
		check(t, err)
	}
	check(t, c.Declare(ctx, "device", "d1", "d10", "e1", "rack/7"))
	check(t, c.Declare(ctx, "job", "backup"))
	_, err := c.SetPolicy(ctx, api.Policy{Type: "shard", Strategy: api.StrategyFirst})
	check(t, err)
	_, err = c.OpenLease(ctx, api.WorkerRequest{Name: "w1"})
	check(t, err)
	_, err = c.CreateToken(ctx, api.TokenRequest{Name: "billing"})
	check(t, err)
	return n.Endpoint()
}

func TestCompletionsComeFromTheCluster(t *testing.T) {
	endpoint := clusterToComplete(t)
	t.Setenv("TENURE_ENDPOINTS", endpoint)
	t.Setenv("TENURE_TIMEOUT", "1m")
	offers := func(line string) []string {
		var out strings.Builder
		root := newRootCommand()
		root.SetArgs(strings.Split(cobra.ShellCompNoDescRequestCmd+" "+line, " "))
		root.SetOut(&out)
		root.SetErr(io.Discard)
		check(t, root.ExecuteContext(t.Context()))
		return strings.Fields(out.String())
	}
	// The last word is the directive: 4 for no files, 6 for no space either, and 0 for files.
	for line, want := range map[string]string{
		"get ":                           "/app/ /many/ /zone :6",
		"get /app/":                      "/app/db/ /app/greeting :6",
		"get /app/greeting":              "/app/greeting :4",
		"put /zone ":                     ":4",
		"tail --prefix /a":               "/app/ :6",
		"entity get ":                    "device/ job/ :6",
		"entity get j":                   "job/ :6",
		"entity get device/":             "device/d1 device/d10 device/e1 device/rack/ :6",
		"entity get device/d1":           "device/d10 device/d1 :4",
		"entity transfer job/backup ":    "n1 w1 :4",
		"rebalance ":                     "device job shard :4",
		"member leave ":                  "n1 :4",
		"token revoke ":                  "billing :4",
		"policy set job --strategy ":     "first least-loaded :4",
		"import ":                        ":0",
		"get --endpoints ::malformed /a": ":4",
	} {
		if got := strings.Join(offers(line), " "); got != want {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
	if got := offers("get /many/"); len(got) > maxCompletions+completionPage || !slices.Contains(got, "/many/") {
		t.Errorf("of too many keys, %d are offered, ending in %q", len(got), got[len(got)-2:])
	}
	t.Setenv("TENURE_ENDPOINTS", "::malformed")
	if got := offers("get --endpoints " + endpoint + " /z"); got[0] != "/zone" {
		t.Errorf("the flag does not outrank the environment: %q", got)
	}
}

func TestEveryArgumentHasACompletion(t *testing.T) {
	for _, cmd := range allCommands(newRootCommand()) {
		_, rest, _ := strings.Cut(cmd.Use, " ")
		if rest != "" && rest[0] != '-' && !cmd.Hidden && cmd.ValidArgsFunction == nil {
			t.Errorf("addCompletions leaves out %s", cmd.CommandPath())
		}
	}
}

func TestTabCompletesInAShell(t *testing.T) {
	const bashCompletion = "/usr/share/bash-completion/bash_completion"
	env := []string{"TENURE_ENDPOINTS=" + clusterToComplete(t), "PS1=ready>"}
	for _, shell := range []struct{ name, flag, needs, setUp string }{
		{"bash", "--norc", bashCompletion, "source " + bashCompletion},
		{"zsh", "--no-rcs", "/", "autoload compinit; compinit -u -D"},
	} {
		t.Run(shell.name, func(t *testing.T) {
			_, noShell := exec.LookPath(shell.name)
			_, noPackage := os.Stat(shell.needs)
			if err := cmp.Or(noShell, noPackage); err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			dir := t.TempDir()
			check(t, os.WriteFile(filepath.Join(dir, "wanted.yaml"), []byte("/zone: eu"), 0o600))
			s := openScreen(t, dir, env, shell.name, shell.flag, "-i")
			s.until("ready>")
			for _, step := range [][2]string{
				{shell.setUp + "; source <(tenure completion " + shell.name + "); echo $((6*7))", "42"},
				{"tenure ge\t/a\tg\t--js\t", `"value":"hello"`},
				{"tenure enti\tget j\t\t", "unowned"},
				{"tenure apply --dry\twan\t", "1 key would change"},
			} {
				s.press(step[0] + "\n")
				s.until(step[1])
				s.until("ready>")
			}
		})
	}
}
