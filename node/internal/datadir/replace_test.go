package datadir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOpenFinishesAReplacementThatWasCutShort(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	create := func(path, name, cluster string) {
		d, err := Open(path, name)
		must(err)
		must(d.SetCluster(cluster))
		must(os.WriteFile(d.LogPath(), []byte(cluster), 0o600))
		must(os.WriteFile(d.SnapshotPath(), []byte(cluster), 0o600))
		must(d.Close())
	}
	var moves [][2]string
	for _, name := range []string{logFile, snapshotDir, identityFile} {
		moves = append(moves, [2]string{name, filepath.Join(formerDir, name)}, [2]string{filepath.Join(incomingDir, name), name})
	}
	for done := range len(moves) + 1 {
		path := t.TempDir()
		create(path, "n1", "old")
		create(filepath.Join(path, incomingDir), "", "new")
		must(os.Mkdir(filepath.Join(path, formerDir), 0o700))
		for _, m := range moves[:done] {
			must(os.Rename(filepath.Join(path, m[0]), filepath.Join(path, m[1])))
		}
		for dir, want := range []struct{ name, cluster string }{{"any", "new"}, {"n1", "old"}} {
			d, err := Open(filepath.Join(path, []string{"", formerDir}[dir]), want.name)
			must(err)
			log, _ := os.ReadFile(d.LogPath())
			snapshot, _ := os.ReadFile(d.SnapshotPath())
			if d.Cluster() != want.cluster || string(log) != want.cluster || string(snapshot) != want.cluster {
				t.Errorf("after %d moves: identity %q, log %q, snapshot %q; want %q", done, d.Cluster(), log, snapshot, want.cluster)
			}
			must(d.Close())
		}
		if _, err := Open(path, "another"); err == nil {
			t.Error("the directory took a second name")
		}
	}
}
