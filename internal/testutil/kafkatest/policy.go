package kafkatest

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

//go:embed Policy.java
var policySource []byte

// StartWithPolicy starts a broker for this test alone that, as managed services
// do, lets no topic have the named settings. It skips the test where there would be a stand-in.
func StartWithPolicy(t testing.TB, refused ...string) *Broker {
	t.Helper()
	in, err := install(t.Context(), newestVersion)
	if err != nil {
		checkOpened(t, nil, err)
	}
	dir := t.TempDir()
	source, path := filepath.Join(dir, "Policy.java"), filepath.Join(in.jars(), "*")+string(os.PathListSeparator)+dir
	if err := os.WriteFile(source, policySource, 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "javac", "-proc:none", "-cp", path, source).CombinedOutput(); err != nil {
		t.Fatalf("compile the policy: %v\n%s", err, out)
	}
	return start(t, Config{jvm: []string{"-cp", path}, Properties: []string{
		"create.topic.policy.class.name=Policy", "alter.config.policy.class.name=Policy", "refused.settings=" + strings.Join(refused, ","),
	}})
}
