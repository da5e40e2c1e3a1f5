package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Open(path, "n1")
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// joined returns the closed directory of a node that may have voted.
func joined(t *testing.T) string {
	d := open(t, t.TempDir())
	check(t, d.SetCluster("c1"))
	check(t, os.WriteFile(d.LogPath(), nil, 0o600))
	check(t, d.RequireLog())
	check(t, d.Close())
	return d.Path()
}

func TestTheIdentityLastsUntilTheDirectoryIsEmptied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "dir")
	first := open(t, path)
	if len(first.ID()) != 32 || first.Cluster() != "" {
		t.Errorf("a new directory has id %q and cluster %q", first.ID(), first.Cluster())
	}
	check(t, first.SetCluster("c1"))
	check(t, first.Close())

	again := open(t, path) // with no log yet, as after a crash at this point
	check(t, again.SetCluster("c1"))
	if again.SetCluster("c2") == nil || again.ID() != first.ID() || again.Cluster() != "c1" {
		t.Errorf("reopened with id %q and cluster %q", again.ID(), again.Cluster())
	}
	check(t, again.Close())

	check(t, os.RemoveAll(path))
	if open(t, path).ID() == first.ID() {
		t.Error("a wiped node kept its id")
	}
}

func TestLeftoversDoNotMakeADirectoryForeign(t *testing.T) {
	path := t.TempDir()
	for _, name := range []string{"lost+found", ".keep", lockFile, identityFile + tempSuffix} {
		check(t, os.WriteFile(filepath.Join(path, name), []byte("x"), 0o600))
	}
	open(t, path)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	const howToReplace = "stop it, empty the data directory, and start it again with --join"
	write := func(name string, content []byte) func(string) {
		return func(path string) { check(t, os.WriteFile(filepath.Join(path, name), content, 0o600)) }
	}
	remove := func(name string) func(string) {
		return func(path string) { check(t, os.Remove(filepath.Join(path, name))) }
	}
	for name, test := range map[string]struct {
		spoil func(path string)
		want  string
	}{
		"locked":         {func(path string) { open(t, path) }, "locked by a running node"},
		"another node's": {write(identityFile, identity{Format: format, Name: "n2"}.encode()), `belongs to the node "n2"`},
		"newer":          {write(identityFile, identity{Format: format + 1}.encode()), "run a newer release"},
		"empty identity": {write(identityFile, nil), howToReplace},
		"no identity":    {remove(identityFile), howToReplace},
		"no log":         {remove(logFile), howToReplace},
	} {
		path := joined(t)
		test.spoil(path)
		_, err := Open(path, "n1")
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, ErrDamaged) != (test.want == howToReplace) {
			t.Errorf("%s: Open = %v, want an error with %q", name, err, test.want)
		}
	}
}

func TestAForeignDirectoryIsLeftAlone(t *testing.T) {
	path := t.TempDir()
	check(t, os.WriteFile(filepath.Join(path, "thesis.tex"), nil, 0o600))
	_, err := Open(path, "n1")
	if entries, _ := os.ReadDir(path); err == nil || !strings.Contains(err.Error(), "thesis.tex") || len(entries) != 1 {
		t.Errorf("Open = %v, and the directory holds %v", err, entries)
	}
}

func TestEveryFlippedBitOfTheIdentityIsNoticed(t *testing.T) {
	text := identity{Format: format, Name: "n1", ID: "1234", Cluster: "c1", HasLog: true}.encode()
	for bit := range 8 * len(text) {
		text[bit/8] ^= 1 << (bit % 8)
		if i, err := decodeIdentity(text); err == nil {
			t.Errorf("bit %d: read as %+v", bit, i)
		}
		text[bit/8] ^= 1 << (bit % 8)
	}
}
