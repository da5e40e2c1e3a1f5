package credential

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnUnusableFileLeavesTheLastValueInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const first, second = "the-first-admin-token", "the-second-admin-token"
		path := write(t, filepath.Join(t.TempDir(), "tokens"), "# a comment\r\n"+first+"\r\n")
		file, err := LoadAdminTokens("--admin-token-file", path)
		if err != nil {
			t.Fatal(err)
		}
		go file.Follow(t.Context(), slog.New(slog.DiscardHandler), nil)
		for _, step := range []struct {
			content, inUse string
			sound          bool
		}{{"", first, false}, {"hunter2", first, false}, {second, second, true}} {
			write(t, path, step.content)
			time.Sleep(3 * pollInterval)
			synctest.Wait()
			err := file.Err()
			if !slices.Equal(file.Value(), AdminTokens{sha256.Sum256([]byte(step.inUse))}) || (err == nil) != step.sound {
				t.Errorf("after %q: %q is not the one in use, or the error is wrong: %v", step.content, step.inUse, err)
			}
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error holds the token: %v", err)
			}
		}
	})
}

// Nodes of different versions must derive the same keys.
func TestTheKeysOfASecretNeverChange(t *testing.T) {
	file, err := LoadClusterKeys(write(t, filepath.Join(t.TempDir(), "secret"), strings.Repeat("A", 43)+"=\n"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "[edae2528b56987d98e77e33ffe0329395e09891406d21925dd5154e8c819f935] [3978f0a3794e4e8be534caadd4d2dd304440906558287cfa55748831947a9a26]"
	if got := fmt.Sprintf("%x %x", file.Value().Gossip, file.Value().TLS); got != want {
		t.Errorf("got %s", got)
	}
}
