package dump

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// readTree reads a directory that it makes of files, and of links, whose content is "-> TARGET".
func readTree(t *testing.T, files map[string]string) (map[string]string, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "tree")
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	config, _ := NewConfig(ConfigOptions{Under: "/app/"})
	if err := config.ReadDirectory(dir); err != nil {
		return nil, err
	}
	items, err := config.Items()
	return contents(items), err
}

func TestEachFileOfADirectoryIsAKey(t *testing.T) {
	got, err := readTree(t, map[string]string{
		"a/b.yaml": "\uFEFFc: d\r\n", "empty": "", "binary": "\xff\x00", ".git/config": "x", "a/.b.yaml.swp": "x",
		// This is how Kubernetes mounts a ConfigMap.
		"..2030/mounted": "1", "..2030/sub/deep": "2", "..data": "-> ..2030", "mounted": "-> ..data/mounted", "sub": "-> ..data/sub",
	})
	want := map[string]string{"/app/a/b.yaml": "\uFEFFc: d\r\n", "/app/empty": "", "/app/binary": "\xff\x00", "/app/mounted": "1", "/app/sub/deep": "2"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestDirectoriesThatAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"holds no files":    {".gitkeep": ""},
		"big is longer":     {"big": oversized()},
		"control character": {"a\tb": ""},
		"path escapes":      {"../outside": "x", "link": "-> ../outside"},
		"no such file":      {"link": "-> gone"},
		"too many levels":   {"loop": "-> ."},
	} {
		_, err := readTree(t, files)
		wantError(t, err, want)
	}
}
