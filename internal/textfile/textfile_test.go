package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, content string) (string, error) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := Read(path)
	return string(text), err
}

func TestEverySavingReadsAlike(t *testing.T) {
	for _, content := range []string{"aé\n", "\xef\xbb\xbfaé\n", "\xff\xfea\x00\xe9\x00\n\x00", "\xfe\xff\x00a\x00\xe9\x00\n"} {
		if got, err := read(t, content); got != "aé\n" || err != nil {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}

func TestALongFileIsRefused(t *testing.T) {
	if _, err := read(t, strings.Repeat("x", maxBytes+1)); err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("got %v", err)
	}
}
