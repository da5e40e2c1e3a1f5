package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"

	// With these, go test runs this again when they change, and has fetched all that they need.
	_ "github.com/tenure/tenure/client/mirror"
	_ "github.com/tenure/tenure/node"
)

const (
	root   = "../../.."
	module = "github.com/tenure/tenure"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// app is a user's package, with room for the README's code.
const app = `package app

import (
	"context"

	"%[1]s/api"
	_ "%[1]s/client"
	_ "%[1]s/client/mirror"
	"%[1]s/node"
)

var manage func(context.Context, uint64) error
`

func TestAnotherModuleCompilesTheREADMEsGo(t *testing.T) {
	readme, err := Read(filepath.Join(root, "README.md"))
	check(t, err)
	source := fmt.Sprintf(app, module) // Without any code its imports are unused, and it fails.
	for _, block := range readme.Blocks {
		if block.Language == "go" {
			source += "\nfunc _(ctx context.Context) error {\n" + block.Text + "}\n"
		}
	}
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "app.go"), []byte(source), 0o600))
	goInModule(t, dir, "build")
}

// goInModule makes a directory a module that requires this one, and runs a go command in it.
func goInModule(t *testing.T, dir, command string, args ...string) string {
	t.Helper()
	// Our requirements stand in for those of "go mod tidy", which would need the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		check(t, err)
		if directive := regexp.MustCompile(`(?m)^(replace|exclude)\b`).Find(content); directive != nil {
			t.Fatalf("%s has a %s directive, which no other module inherits and which go install refuses", name, directive)
		}
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	clone, err := filepath.Abs(root)
	check(t, err)
	run := []string{command}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		run = append(run, "-race") // as the other tests have compiled the packages
	}
	var out []byte
	for _, args := range [][]string{
		{"mod", "edit", "-module", "example.com/app", "-require", module + "@v0.0.0", "-replace", module + "=" + clone},
		append(run, args...),
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return string(out)
}
