package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// The release's manual and examples are built against today's packages, in a module of their own.
func TestTheReleasedGoExamplesStillRun(t *testing.T) {
	tier.Slow(t)
	release, dir := released.Source(t), t.TempDir()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	defer broker.Close()

	// The blocks are changed only to keep off the default ports, and to fill in their ellipses.
	edit := strings.NewReplacer(
		`"127.0.0.1:7420"`, "endpoint", `"http://127.0.0.1:7420"`, "endpoint", `"127.0.0.1:9092"`, "broker",
		`DataDir:`, `HTTPAddr: anyPort, RaftAddr: anyPort, GossipAddr: anyPort, DataDir:`,
		"Items(ctx, \"/app/\") { … }", "Items(ctx, \"/app/\") { expect(t, item.Key, err, `/app/greeting`) }",
		"{ … }", "{ return events, err }",
	)
	pages, err := filepath.Glob(filepath.Join(release, "docs", "*.md"))
	check(t, err)
	blocks := map[string][]string{}
	for _, path := range append(pages, filepath.Join(release, "README.md")) {
		page, err := Read(path)
		check(t, err)
		for _, block := range page.Blocks {
			if name := filepath.Base(path); block.Language == "go" {
				blocks[name] = append(blocks[name], edit.Replace(block.Text))
			}
		}
	}
	next := func(page string) (block string) {
		block, blocks[page] = blocks[page][0], blocks[page][1:]
		return block
	}
	program, err := template.New("released.go.tmpl").Funcs(template.FuncMap{"next": next, "split": strings.Split}).ParseFiles("testdata/released.go.tmpl")
	check(t, err)
	var source strings.Builder
	check(t, program.Execute(&source, broker.ListenAddrs()[0]))
	for page, left := range blocks {
		if len(left) > 0 {
			t.Errorf("%d blocks of %s are not in the program", len(left), page)
		}
	}
	check(t, os.WriteFile(filepath.Join(dir, "manual_test.go"), []byte(source.String()), 0o600))

	check(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(release, "examples"))))
	check(t, os.Remove(filepath.Join(dir, "examples", "netconf", "netconf_test.go"))) // It uses the release's internal packages.
	for _, name := range []string{"client/example_test.go", "client/worker_example_test.go", "node/candidate_example_test.go"} {
		example, err := os.ReadFile(filepath.Join(release, name))
		check(t, err)
		check(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), example, 0o600))
	}
	out := goInModule(t, dir, "test", "-vet=off", "-v", "-timeout=5m", "./...")
	for _, ran := range []string{"TestManual", "ExampleClient_Txn", "ExampleWorker_RegisterCandidate", "ExampleNode_RegisterCandidate"} {
		if !strings.Contains(out, "--- PASS: "+ran) {
			t.Errorf("%s did not run:\n%s", ran, out)
		}
	}
}
