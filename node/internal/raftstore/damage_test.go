package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/datadir"
)

// newFilledFixture has a vote, a snapshot, and a log that needs a branch page.
func newFilledFixture(t *testing.T) *fixture {
	f := newFixture(t)
	check(f.Log.StoreLogs(entries(1, 1, 20, 200)))
	f.snapshot(Position{1, 10}, []byte("state"))
	check(f.Log.DeleteRange(1, 8))
	check(f.Stable.SetUint64([]byte("LastVoteTerm"), 7))
	check(f.Log.StoreLogs(entries(7, 21, 40, 200)))
	return f
}

// content returns everything that raft can learn from the store.
func (f *fixture) content() (string, error) {
	state, err := f.readSnapshot()
	if err != nil {
		return "", err
	}
	meta := must(f.Snapshots.List())[0]
	all := fmt.Sprint(f.span(), string(state), meta.Index, meta.Term, meta.Size, meta.Configuration, must(f.Stable.GetUint64([]byte("LastVoteTerm"))))
	for index := f.span()[0]; index <= f.span()[1]; index++ {
		var entry raft.Log
		check(f.Log.GetLog(index, &entry))
		all += fmt.Sprintf("%d %d %d %s", entry.Index, entry.Term, entry.Type, entry.Data)
	}
	return all, nil
}

// noticed reports whether reopening finds damage. If not, nothing may have changed.
func (f *fixture) noticed(t *testing.T, want, what string) bool {
	t.Helper()
	defer f.close()
	var got string
	err := f.reopen()
	if err == nil {
		got, err = f.content()
	}
	if !errors.Is(err, datadir.ErrDamaged) && got != want {
		t.Errorf("%s: the content changed or was lost, and the error is %v", what, err)
	}
	return err != nil
}

func TestAFlippedBitIsNoticedOrHarmless(t *testing.T) {
	t.Parallel()
	f := newFilledFixture(t)
	want := must(f.content())
	f.close()
	random := rand.New(rand.NewPCG(3, 4))
	for _, path := range append(must(filepath.Glob(f.dir.SnapshotPath()+"/*/*")), f.dir.LogPath()) {
		sound, noticed := must(os.ReadFile(path)), 0
		for at := range sound {
			// Of the log, try the start of each page in use, where its structure is.
			inPage := at % os.Getpagesize()
			if path == f.dir.LogPath() && (inPage >= 32 && random.IntN(400) > 0 || sound[at-inPage+8] == 0) {
				continue
			}
			spoilt := slices.Clone(sound)
			spoilt[at] ^= 1 << random.IntN(8)
			check(os.WriteFile(path, spoilt, 0o600))
			if f.noticed(t, want, fmt.Sprintf("byte %d of %s", at, filepath.Base(path))) {
				noticed++
			}
		}
		check(os.WriteFile(path, sound, 0o600))
		if noticed == 0 {
			t.Errorf("no flip in %s was noticed", path)
		}
	}
}

func TestLostDataIsNoticed(t *testing.T) {
	t.Parallel()
	rewriteLog := func(change func([]byte) []byte) func(*fixture) {
		return func(f *fixture) {
			check(os.WriteFile(f.dir.LogPath(), change(must(os.ReadFile(f.dir.LogPath()))), 0o600))
		}
	}
	lose := func(from, to uint64) func(*fixture) {
		return func(f *fixture) {
			bolt := must(openBolt(f.dir.LogPath(), false))
			check(bolt.DeleteRange(from, to))
			bolt.Close()
		}
	}
	page := os.Getpagesize()
	for name, spoil := range map[string]func(*fixture){
		"an empty log":     rewriteLog(func([]byte) []byte { return nil }),
		"a short log":      rewriteLog(func(b []byte) []byte { return b[:3*page] }),
		"garbage":          rewriteLog(func(b []byte) []byte { return bytes.Repeat([]byte("x"), len(b)) }),
		"the first meta":   rewriteLog(func(b []byte) []byte { clear(b[:page]); return b }),
		"the second meta":  rewriteLog(func(b []byte) []byte { clear(b[page : 2*page]); return b }),
		"a changed vote":   rewriteLog(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("VoteTerm"), []byte("VoteTern")) }),
		"a changed entry":  rewriteLog(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("entry-30"), []byte("entry-31")) }),
		"a missing entry":  lose(pieceKey(30, 0), pieceKey(30, 0)),
		"a missing prefix": lose(0, pieceKey(11, 0)),
		"a missing piece":  lose(pieceKey(41, 1), pieceKey(41, 1)),
		"a missing end":    lose(pieceKey(41, 2), pieceKey(41, 2)),
		"a stray record": func(f *fixture) {
			bolt := must(openBolt(f.dir.LogPath(), false))
			check(bolt.StoreLog(&raft.Log{Index: 1}))
			bolt.Close()
		},
		"no snapshot": func(f *fixture) { check(os.RemoveAll(f.dir.SnapshotPath())) },
	} {
		f := newFilledFixture(t)
		check(f.Log.StoreLogs(entries(7, 41, 41, 2*pieceBytes)))
		f.close()
		spoil(f)
		if err := f.reopen(); !errors.Is(err, datadir.ErrDamaged) {
			t.Errorf("%s: Open = %v", name, err)
		}
	}
}

func TestAFileCutShortWhileOpenIsAnErrorNotACrash(t *testing.T) {
	t.Parallel()
	f := newFilledFixture(t)
	f.Log.window.at(30).cached = nil
	check(os.Truncate(f.dir.LogPath(), int64(2*os.Getpagesize())))
	err := f.Log.GetLog(30, new(raft.Log))
	if !errors.Is(err, datadir.ErrDamaged) || errors.Is(err, raft.ErrLogNotFound) || len(f.failures) != 1 {
		t.Errorf("GetLog = %v, failures = %v", err, f.failures)
	}
}

func FuzzCheckBoltFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "raft.db")
	bolt := must(openBolt(path, false))
	check(bolt.StoreLogs(entries(1, 1, 30, 200)))
	check(bolt.Close())
	sound := must(os.ReadFile(path))
	f.Add(uint16(4*os.Getpagesize()+10), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		spoilt := slices.Clone(sound)
		copy(spoilt[int(at)%len(spoilt):], patch)
		check(os.WriteFile(path, spoilt, 0o600))
		if checkBoltFile(path) != nil {
			return
		}
		bolt, err := openBolt(path, false) // panics on much that the check must catch
		if err != nil {
			t.Fatal(err)
		}
		bolt.Close()
	})
}
