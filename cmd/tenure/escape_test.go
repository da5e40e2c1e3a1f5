package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tenure/tenure/api"
)

func TestEscapes(t *testing.T) {
	const hostile = "é\uFFFD\x1b[2J\u009b\u202e\xff\r\n\t"
	for _, tc := range []struct{ got, want string }{
		{escapeLine(hostile), "é\uFFFD" + `\x1b[2J\u009b\u202e\xff\r\n\t`},
		{escapeText(hostile), "é\uFFFD" + `\x1b[2J\u009b\u202e\xff\r` + "\n\t"},
		{showValue([]byte(`{"a":"\n"}`)), `{"a":"\n"}`},
		{showValue([]byte(`""`)), `"\"\""`},
		{showValue([]byte("a ")), `"a "`},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}

func TestJSONKeepsItsMeaningOnATerminalHoweverItIsCut(t *testing.T) {
	const text = "é😀\x1b\x7f\u009b\u202e"
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	check(t, err)
	defer file.Close()
	encoded, err := json.Marshal(text)
	check(t, err)
	screen := &terminal{file: file}
	for piece := range slices.Chunk(encoded, 1) {
		_, err := screen.Write(piece)
		check(t, err)
	}
	shown, err := os.ReadFile(file.Name())
	check(t, err)
	if want := `"é😀\u001b\u007f\u009b\u202e"`; string(shown) != want {
		t.Errorf("got %s, want %s", shown, want)
	}
}

func TestNoCommandLetsControlCharactersReachATerminal(t *testing.T) {
	// Keys and ids can hold the first, which reverses the text after it. Values can hold all.
	const reverse, controls = "\u202e", "\u202e\x1b\u009b\a"
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	t.Cleanup(broker.Close)
	n, dir := openNode(t, broker.ListenAddrs()...), t.TempDir()
	env := []string{"TENURE_ENDPOINTS=" + n.Endpoint(), "KAFKA_BROKERS=" + broker.ListenAddrs()[0]}
	for name, content := range map[string]string{
		"map.json":  `{"/new\u202e":"\u001b"}`,
		"txn.json":  `{"then":[{"op":"get","key":"/k\u202e"}]}`,
		"dump.json": `[{"key":"flagged\u202e","flags":1,"value":""}]`,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	revision, err := n.Client().Put(t.Context(), "/k"+reverse, []byte(controls))
	check(t, err)
	_, err = n.Client().CreateToken(t.Context(), api.TokenRequest{Name: "app", Scope: api.Scope{Read: []string{"/k" + reverse + "/"}}})
	check(t, err)
	await(t, func() bool {
		status, err := n.Client().Status(t.Context())
		return err == nil && status.Kafka.PublishedRevision >= revision
	})
	before := fmt.Sprint(revision - 1)

	// These print no text that a user chose.
	tried := []string{"version", "keygen", "help", "completion bash", "completion zsh", "completion fish", "member list", "worker list", "kafka status", "kafka takeover", "run-guard"}
	// Each of these must show ~, which stands for reverse, in its result or its error.
	for _, line := range []string{
		"get /k~", "ls --values", "history /k~", "diff --from " + before, "rollback / --dry-run --to " + before,
		"watch --initial --count 1", "tail --until-end", "export", "txn txn.json", "apply map.json", "import dump.json",
		"put /k~ v --if-absent", "del /absent~/", "mirror --out ~ --cache ~",
		"policy set t~", "policy get t~", "policy list", "entity register t~/e~ n1", "entity get t~/e~", "entity list",
		"watch --entity-type t~ --initial --count 1", "entity transfer t~/e~ ~", "entity withdraw t~/e~ n1", "entity declare ~",
		"pool join t~ n1", "pool get t~/", "pool leave t~ n1", "entity delete t~/e~", "rebalance t~", "drain ~", "undrain ~", "run ~ -- true",
		"member leave ~", "member remove ~", "worker get ~", "worker remove ~",
		"token create ~", "token list", "token revoke ~",
		"kafka route set /k~/ other", "kafka route list", "kafka route remove /k~",
		"rule set /r~/ --key-pattern ~", "rule list", "audit", "rule remove /r~", "gateways forget ~",
		"backup ~", "restore ~/absent --dry-run", "recover --data-dir absent~", "settings --quota-bytes ~",
		"status --endpoints ~:~", "serve --name ~", "dev --port ~",
	} {
		args := strings.Fields(strings.ReplaceAll(line, "~", reverse))
		cmd, _, err := newRootCommand().Find(args)
		check(t, err)
		tried = append(tried, strings.TrimPrefix(cmd.CommandPath(), "tenure "))
		var shown string
		for _, asJSON := range []string{"TENURE_JSON=false", "TENURE_JSON=true"} {
			shown += openScreen(t, dir, append(env, asJSON), "tenure", args...).all()
		}
		if strings.ContainsAny(shown, controls) || !strings.Contains(shown, `\u202e`) {
			t.Errorf("tenure %s showed %+q", line, shown)
		}
	}
	for _, cmd := range allCommands(newRootCommand()) {
		if name := strings.TrimPrefix(cmd.CommandPath(), "tenure "); !cmd.HasSubCommands() && !slices.Contains(tried, name) {
			t.Errorf("add a line for %q to this test", name)
		}
	}
}
