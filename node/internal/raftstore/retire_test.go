package raftstore

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAnOldSnapshotShrinksOnlyIfNobodyHasIt(t *testing.T) {
	t.Parallel()
	state := bytes.Repeat([]byte("x"), syncEvery+1)
	for name, c := range map[string]struct {
		keep    func(f *fixture, path string)
		shrinks bool
	}{
		"nobody":             {func(*fixture, string) {}, true},
		"a reader that left": {func(f *fixture, _ string) { must(f.readSnapshot()) }, true},
		"a hard link":        {func(_ *fixture, path string) { check(os.Link(path, filepath.Join(t.TempDir(), "copy"))) }, false},
		"a reader": {func(f *fixture, _ string) {
			_, open, err := f.Snapshots.Open(must(f.Snapshots.List())[0].ID)
			check(err)
			t.Cleanup(func() {
				defer open.Close()
				if !bytes.Equal(must(io.ReadAll(open)), state) {
					t.Error("the snapshot changed under its reader")
				}
			})
		}, false},
	} {
		f := newFixture(t)
		f.snapshot(Position{1, 1}, state)
		path := must(filepath.Glob(filepath.Join(f.dir.SnapshotPath(), "*", stateFile)))[0]
		old := must(os.Open(path))
		c.keep(f, path)
		f.snapshot(Position{1, 2}, []byte("new"))
		if shrank := must(old.Stat()).Size() < syncEvery; shrank != c.shrinks || string(must(f.readSnapshot())) != "new" {
			t.Errorf("with %s: shrank = %v", name, shrank)
		}
		old.Close()
	}
}
